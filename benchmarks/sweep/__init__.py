"""Sweeps of an array policy's settings."""

from jockey_env.lazy import exports

_MODULES = {"STUDY": "search", "figure": "plot", "sweep": "search"}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
