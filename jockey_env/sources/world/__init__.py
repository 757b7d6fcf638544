"""The simulated world."""

from jockey_env.lazy import exports

_MODULES = {"make_world": "making"}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
