"""Public names that load on first use, so that importing a package costs nothing."""

import importlib
from collections.abc import Callable
from typing import Any


def load(path: str) -> Any:
    """The object at `module:name`."""
    module, _, name = path.partition(":")
    return getattr(importlib.import_module(module), name)


def exports(package: str, modules: dict[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, given the module of each name."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return load(f"{package}.{modules[name]}:{name}")

    return find
