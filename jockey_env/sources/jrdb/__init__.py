"""JRDB's fixed-width files."""

from jockey_env.lazy import exports

_MODULES = {"import_jrdb": "importing"}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
