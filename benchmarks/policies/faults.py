"""Tells a user's own code, and its exceptions, from ours and from libraries."""

import sys
import traceback
from pathlib import Path


def own_fault(error: BaseException) -> str | None:
    """The error on one line, with the last place in the user's code that it passed. None if it passed no such place."""
    places = [
        f"{Path(frame.f_code.co_filename).name}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _is_own(frame.f_globals.get("__name__", ""), frame.f_globals.get("__file__"))
    ]
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]} ({places[-1]})" if places else None


def is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def is_ours_or_pythons(module: str) -> bool:
    top = module.partition(".")[0]
    return top == "jockey_env" or top in sys.stdlib_module_names


def _is_own(module: str, file: str | None) -> bool:
    return file is not None and not is_ours_or_pythons(module) and not is_installed(Path(file))
