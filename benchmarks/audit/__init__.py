"""Proof that a study's figures follow from its records and its archive."""

from jockey_env.lazy import exports

_MODULES = {"audit": "checks"}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
