"""Imports a user's module from the folder of the study at hand, whichever studies this process has run before."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from jockey_env.errors import InputError
from jockey_env.lazy import load


@contextmanager
def importing_from(folder: Path, name: str = "") -> Iterator[None]:
    """Modules may lie in `folder` or in the current one. They are imported anew, and afterwards forgotten.

    So what runs is what the files say now, even where a notebook or an earlier study imported them before an edit. That
    holds too for the module of `name`, a `module:object`, and for those beside it, unless they are installed.
    """
    searched = dict.fromkeys([folder.resolve(), Path.cwd()])
    added = [str(place) for place in searched if str(place) not in sys.path]
    places = {place for place in (*searched, root_of(name.partition(":")[0])) if place and not _holds_libraries(place)}
    earlier = _forget(places)
    sys.path += added
    invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = [each for each in sys.path if each not in added]
        _forget(places)
        sys.modules.update(earlier)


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


def root_of(module: str) -> Path | None:
    """The folder that a module was imported from, unless it is compiled, ours or Python's own."""
    top, file = module.partition(".")[0], file_of(module)
    if top == "jockey_env" or top in sys.stdlib_module_names or file.suffix != ".py":
        return None
    return file.parents[min(module.count(".") + (file.stem == "__init__"), len(file.parents) - 1)]


def is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _holds_libraries(folder: Path) -> bool:
    return is_installed(folder) or any(folder.glob("*.dist-info"))


def _forget(places: set[Path]) -> dict[str, ModuleType]:
    """Only source files count, since a compiled module cannot be imported twice. A script cannot either."""
    tops = {path.name.removesuffix(".py") for place in places for path in place.glob("*")} - {"__main__"}
    found = [module for module in list(sys.modules) if module.partition(".")[0] in tops and root_of(module) in places]
    return {module: sys.modules.pop(module) for module in found}


def _require_unshadowed(folder: Path, top: str) -> None:
    beside, found = PathFinder.find_spec(top, [str(folder)]), file_of(top)
    if top != "jockey_env" and beside and beside.origin and not (found.is_file() and found.samefile(beside.origin)):
        raise InputError(f"{beside.origin} is hidden by the module {found if found.name else top}: rename one of them")
