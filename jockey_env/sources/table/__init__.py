"""Tables of results, read through a mapping."""

from jockey_env.lazy import exports

_MODULES = {"from_frame": "importing", "import_table": "importing"}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
