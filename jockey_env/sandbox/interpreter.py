"""How to start a clean interpreter, and which of its files a program may read."""

import importlib.util
import os
import sys
import sysconfig
from pathlib import Path

# The libraries that programs are promised, and those that they need in turn.
LIBRARIES = (
    *("numpy", "scipy", "pandas", "sklearn", "orjson"),
    *("joblib", "threadpoolctl", "cloudpickle", "narwhals", "dateutil", "six", "pytz", "tzdata"),
)
_BUNDLED = ("numpy.libs", "scipy.libs", "pandas.libs", "scikit_learn.libs")
_BOOT = """
import importlib.machinery, sys, types

class Libraries:
    def find_spec(name, path, target=None):
        return importlib.machinery.PathFinder.find_spec(name, {path!r}) if name in {names!r} else None

sys.meta_path.append(Libraries)
sys.modules["_sandbox"] = types.ModuleType("_sandbox")
sys.modules["_sandbox"].__path__ = [{folder!r}]
from _sandbox.{module} import {function}
{function}(*{arguments!r})
"""


def command(module: str, function: str, *arguments: object, folder: Path = Path(__file__).parent) -> list[str]:
    """Calls a function of this folder, or of a copy, in an interpreter that can import only the named libraries.

    So a program finds the same modules on every machine, and pandas does without pyarrow, whose threads a fork loses.
    """
    path = list(dict.fromkeys(str(library.parent) for library in _libraries()))
    boot = _BOOT.format(
        path=path, names=LIBRARIES, folder=str(folder), module=module, function=function, arguments=arguments
    )
    return [sys.executable, "-S", "-P", "-B", "-X", "utf8", "-c", boot]


def environment() -> dict[str, str]:
    """One thread and one hash order, and none of the user's variables but those that an interpreter needs to run."""
    single = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
    needed = ("SYSTEMROOT", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    return {
        **dict.fromkeys(single, "1"),
        "JOBLIB_MULTIPROCESSING": "0",
        "PYTHONHASHSEED": "0",
        # One heap, in place of arenas scattered between libraries, can be given huge pages and so forks faster.
        "PYTHONMALLOC": "malloc",
        **{name: os.environ[name] for name in needed if name in os.environ},
    }


def readable() -> list[Path]:
    """The standard library and the named libraries. Never all of site-packages, where this package may lie."""
    bases = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    standard = {Path(sysconfig.get_path(name, vars=bases)) for name in ("stdlib", "platstdlib")}
    modules = [each for folder in standard for each in folder.iterdir() if not each.name.endswith("-packages")]
    libraries = _libraries()
    bundled = {library.parent / name for library in libraries for name in _BUNDLED}
    return [path for path in (*modules, *libraries, *bundled) if path.exists()]


def _libraries() -> list[Path]:
    found = (importlib.util.find_spec(name) for name in LIBRARIES)
    origins = [Path(spec.origin) for spec in found if spec and spec.origin]
    return [origin.parent if origin.stem == "__init__" else origin for origin in origins]
