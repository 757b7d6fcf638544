"""Result pages saved from netkeiba."""

from jockey_env.lazy import exports

_MODULES = {"import_netkeiba": "importing"}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
