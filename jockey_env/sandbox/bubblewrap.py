"""For kernels without Landlock: the helper starts in a mount namespace that holds only what it may read."""

import os
import shutil
import sys
from pathlib import Path

from jockey_env.sandbox import interpreter
from jockey_env.sandbox.job import Unconfined

_SYSTEM = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache")


def command(workspace: Path, settings: dict[str, object]) -> list[str]:
    if not (bwrap := shutil.which("bwrap")):
        raise Unconfined("bubblewrap is not installed")
    # The helper loads from a copy in the workspace, which is cleared before any job, so this package stays outside.
    copy = workspace / "boot"
    shutil.copytree(Path(__file__).parent, copy, dirs_exist_ok=True)
    _, *options = interpreter.command("helper", "main", settings, folder=copy)
    python = os.path.realpath(sys.executable)

    arguments = ["--unshare-net", "--unshare-ipc", "--unshare-uts", "--dev-bind", os.devnull, os.devnull]
    shown: list[Path] = []
    for path in (*map(Path, _SYSTEM), Path(python).parents[1] / "lib", Path(python)):
        if path.is_symlink():
            arguments += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists() and not any(path.is_relative_to(folder) for folder in shown):
            arguments += ["--ro-bind", str(path), str(path)]
            shown.append(path)
    hidden = _installed_packages(shown)
    arguments += [word for folder in hidden for word in ("--tmpfs", str(folder))]
    for path in interpreter.readable():
        if not any(map(path.is_relative_to, shown)) or any(map(path.is_relative_to, hidden)):
            arguments += ["--ro-bind", str(path), str(path)]
    arguments += ["--bind", str(workspace), str(workspace), "--chdir", str(workspace)]
    arguments += [word for folder in (*hidden, "/") for word in ("--remount-ro", str(folder))]
    return [bwrap, *arguments, python, *options]


def _installed_packages(shown: list[Path]) -> list[Path]:
    """System library folders may hold any Python's packages, this one among them."""
    found = {each.resolve() for folder in shown if folder.is_dir() for each in folder.glob("python*/*-packages")}
    return sorted(each for each in found if any(map(each.is_relative_to, shown)))
