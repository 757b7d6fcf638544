"""Imports a user's module from the folder of the study at hand, whichever studies this process has run before."""

import importlib
import sys
from importlib.machinery import PathFinder
from pathlib import Path

from jockey_env.errors import InputError

_added: set[Path] = set()
"""The folders that were put on `sys.path` here."""
_brought: set[str] = set()
"""The user's modules that were first imported for a policy."""


def import_from(folder: Path, module: str) -> None:
    """The module may lie in `folder`, in the current one, or among the installed packages."""
    folder, current = folder.resolve(), Path.cwd()
    for earlier in _added - {folder, current}:
        _forget(earlier)
    for place in (folder, current):
        if str(place) not in sys.path:
            sys.path.append(str(place))
            _added.add(place)
    before = set(sys.modules)
    importlib.import_module(module)
    _brought.update(name for name in set(sys.modules) - before if _lies_in(folder, name) or _lies_in(current, name))
    if folder != current:
        _require_unshadowed(folder, module.partition(".")[0])


def forget_imports() -> None:
    """What a policy learnt in one trajectory must not reach the next through a module beside it."""
    while _brought:
        sys.modules.pop(_brought.pop(), None)


def _forget(folder: Path) -> None:
    """Its modules' names are free again, since the next study's may be the same."""
    _added.remove(folder)
    sys.path[:] = [each for each in sys.path if each != str(folder)]
    for name in list(sys.modules):
        if _lies_in(folder, name):
            del sys.modules[name]


def _lies_in(folder: Path, module: str) -> bool:
    """Only source files count, since a compiled module cannot be imported twice."""
    top, file = module.partition(".")[0], Path(getattr(sys.modules[module], "__file__", None) or "")
    inside = file == folder / f"{top}.py" or file.is_relative_to(folder / top)
    return inside and file.suffix == ".py" and top not in ("jockey_env", "__main__")


def _require_unshadowed(folder: Path, top: str) -> None:
    beside, found = PathFinder.find_spec(top, [str(folder)]), getattr(sys.modules[top], "__file__", None)
    if top != "jockey_env" and beside and beside.origin and not (found and Path(found).samefile(beside.origin)):
        raise InputError(f"{beside.origin} is hidden by the module {found or top}: rename one of them")
