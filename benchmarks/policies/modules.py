"""Imports a user's module from the folder of the study at hand, whichever studies this process has run before."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.metadata import Distribution
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from jockey_env.benchmarks.policies.faults import is_installed, is_ours_or_pythons, own_fault
from jockey_env.errors import InputError
from jockey_env.lazy import load

_SHARED = {"__main__", "gymnasium"}
"""A script cannot be imported twice, and Gymnasium's classes must be the ones that we hold."""


@contextmanager
def importing_from(folder: Path, name: str = "") -> Iterator[None]:
    """Modules may lie in `folder` or in the current one. They are imported anew, and afterwards forgotten.

    So what runs is what the files say now, even where a notebook or an earlier study imported them before an edit. That
    holds too for the module of `name`, a `module:object`, and for those beside it, unless they are installed.
    """
    searched = dict.fromkeys([folder.resolve(), Path.cwd()])
    added = [str(place) for place in searched if str(place) not in sys.path]
    places = {place for place in (*searched, root_of(name.partition(":")[0])) if place and not is_installed(place)}
    own = _OwnModules(places)
    earlier = own.forget()
    sys.path += added
    sys.meta_path.insert(sys.meta_path.index(PathFinder), own)
    invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = [each for each in sys.path if each not in added]
        sys.meta_path.remove(own)
        own.forget()
        sys.modules.update(earlier)


def object_named(name: str, folder: Path) -> Any:
    """What `module:object` names. Call it while `importing_from` the folder."""
    module, _, attribute = name.partition(":")
    if module.endswith(".py"):
        raise InputError(f"name the module without .py, as in {Path(module).stem}:{attribute}")
    if module == "__main__":
        raise InputError("a script or notebook cannot be imported anew: move the policy into a module")
    try:
        found = load(name)
    except InputError:
        raise
    except (ImportError, AttributeError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(
            f"cannot load {attribute!r} from the module {module!r}: {own_fault(error) or error}"
        ) from error
    if folder.resolve() != Path.cwd():
        _require_unshadowed(folder, module.partition(".")[0])
    return found


def file_of(module: str) -> Path:
    """The empty path, unless the module has been imported from a file."""
    return Path(getattr(sys.modules.get(module), "__file__", None) or "")


def root_of(module: str, file: Path | None = None) -> Path | None:
    """The folder that a module is imported from, unless it is compiled, ours or Python's own."""
    file = file or file_of(module)
    if is_ours_or_pythons(module) or file.suffix != ".py":
        return None
    return file.parents[min(module.count(".") + (file.stem == "__init__"), len(file.parents) - 1)]


class _OwnModules:
    """The user's source files in some folders, without what `pip install --target` may have put among them."""

    def __init__(self, places: set[Path]) -> None:
        paths = [path for place in places for path in place.glob("*")]
        installed = (
            file for path in paths if path.suffix == ".dist-info" for file in Distribution.at(path).files or ()
        )
        names = {path.name for path in paths} - {file.parts[0] for file in installed}
        self._places, self._tops = places, {name.removesuffix(".py") for name in names} - _SHARED

    def find_spec(self, module: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(module, path) if module.partition(".")[0] in self._tops else None
        if not (spec and spec.origin and self._holds(module, Path(spec.origin))):
            return None
        spec.loader = _Uncached(module, spec.origin)
        return spec

    def forget(self) -> dict[str, ModuleType]:
        """A package without an `__init__.py` goes too, or it would hand its old modules out as attributes."""
        found = {module for module in list(sys.modules) if self._holds(module, None)}
        packages = {module.rsplit(".", up)[0] for module in found for up in range(module.count(".") + 1)}
        found |= {each for each in packages if each in sys.modules and not file_of(each).name}
        return {module: sys.modules.pop(module) for module in found}

    def _holds(self, module: str, file: Path | None) -> bool:
        return module.partition(".")[0] in self._tops and root_of(module, file) in self._places


class _Uncached(SourceFileLoader):
    """Cached bytecode passes for a file that was rewritten within the same second, at the same size."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _require_unshadowed(folder: Path, top: str) -> None:
    beside, found = PathFinder.find_spec(top, [str(folder)]), file_of(top)
    if top != "jockey_env" and beside and beside.origin and not (found.is_file() and found.samefile(beside.origin)):
        raise InputError(f"{beside.origin} is hidden by the module {found if found.name else top}: rename one of them")
