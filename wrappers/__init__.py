"""Frozen pairing, settlement and the ledger. Each reads only the record, so they work in any order."""

from jockey_env.lazy import exports

_MODULES = {
    "FlatSettlement": "settlement",
    "Flatten": "flatten",
    "FrozenPair": "frozen",
    "KellySettlement": "settlement",
    "Ledger": "ledger",
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
