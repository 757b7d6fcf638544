"""A study's report: its page, figures and tables."""

from jockey_env.lazy import exports

_MODULES = {"write_report": "page"}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
