import gc
from contextlib import contextmanager


@contextmanager
def no_collector():
    """Inside, only what is in no reference cycle is freed."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
