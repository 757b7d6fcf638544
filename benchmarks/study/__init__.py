"""Studies: their settings, their plan, their workers and their folder."""

from jockey_env.lazy import exports

_MODULES = {"Folder": "folder", "run_study": "running"}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
