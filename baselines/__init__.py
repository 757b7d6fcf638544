"""The conditional logit, and the ladder of references to compare a policy with."""

from jockey_env.lazy import exports

_MODULES = {
    "ConditionalLogit": "estimator",
    "External": "external",
    "Offline": "offline",
    "Reference": "ladder",
    "Strategy": "programs",
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
