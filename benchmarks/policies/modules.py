"""Imports a user's module from the folder of the study at hand, whichever studies this process has run before."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from jockey_env.errors import InputError
from jockey_env.lazy import load


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Modules may lie in `folder` or in the current one. Afterwards they are forgotten.

    The next study may have modules of the same names, and these may have been edited by then.
    """
    places, before = dict.fromkeys([folder.resolve(), Path.cwd()]), set(sys.modules)
    added = [str(place) for place in places if str(place) not in sys.path]
    sys.path += added
    try:
        yield
    finally:
        sys.path[:] = [each for each in sys.path if each not in added]
        for module in set(sys.modules) - before:
            if any(_lies_in(place, module) for place in places):
                del sys.modules[module]


def object_named(name: str, folder: Path) -> Any:
    """What `module:object` names. Call it while `importing_from` the folder."""
    module, _, attribute = name.partition(":")
    if module.endswith(".py"):
        raise InputError(f"name the module without .py, as in {Path(module).stem}:{attribute}")
    try:
        found = load(name)
    except InputError:
        raise
    except (ImportError, AttributeError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(f"cannot load {attribute!r} from the module {module!r}: {error}") from error
    if folder.resolve() != Path.cwd():
        _require_unshadowed(folder, module.partition(".")[0])
    return found


def file_of(module: str) -> Path:
    """The empty path, unless the module has been imported from a file."""
    return Path(getattr(sys.modules.get(module), "__file__", None) or "")


def _lies_in(folder: Path, module: str) -> bool:
    """Only source files count, since a compiled module cannot be imported twice."""
    top, file = module.partition(".")[0], file_of(module)
    inside = file == folder / f"{top}.py" or file.is_relative_to(folder / top)
    return inside and file.suffix == ".py" and top not in ("jockey_env", "__main__")


def _require_unshadowed(folder: Path, top: str) -> None:
    beside, found = PathFinder.find_spec(top, [str(folder)]), file_of(top)
    if top != "jockey_env" and beside and beside.origin and not (found.is_file() and found.samefile(beside.origin)):
        raise InputError(f"{beside.origin} is hidden by the module {found if found.name else top}: rename one of them")
