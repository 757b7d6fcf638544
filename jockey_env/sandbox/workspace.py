"""The one flat folder that programs run in."""

import os
import re
import shutil
import sys
import time
from pathlib import Path

from jockey_env.sandbox.interpreter import LIBRARIES
from jockey_env.sandbox.job import Fault, Files

MAX_FILES = 64
BYTECODE = "__pycache__"
_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)


def check(files: Files, most_bytes: int) -> None:
    for name in files:
        if not _NAME.fullmatch(name) or name == BYTECODE:
            raise Fault(f"{name[:100]!a} is not a plain file name: use letters, digits, _ . - and no folders")
        if name.endswith(".py") and (module := name[:-3]) in {*sys.stdlib_module_names, *LIBRARIES}:
            raise Fault(f"{name} could not be imported, since {module} is a library's name: rename it")
    _check_size([len(content) for content in files.values()], most_bytes)


def lay_out(folder: Path, files: Files) -> None:
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    for name, content in files.items():
        (folder / name).write_bytes(content)


def holds(folder: Path, files: Files) -> bool:
    """Whether the files are still there. Temporary folders get cleaned, and a run may last for days."""
    return all(os.access(f"{folder}{os.sep}{name}", os.F_OK) for name in files)


def stop_access_times(folder: Path) -> None:
    """Linux leaves alone an access time that lies ahead, so one execution's reading leaves no mark for the next."""
    now = time.time()
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (now + 1e8, path.stat().st_mtime))


def watch(folder: Path, most_bytes: int) -> None:
    """Stop a running program that fills the folder. It may briefly hold more than it can keep."""
    try:
        sizes = [entry.lstat().st_size for entry in folder.iterdir()]
    except FileNotFoundError:
        return
    if len(sizes) > 4 * MAX_FILES or sum(sizes) > 4 * most_bytes:
        _check_size(sizes, most_bytes)


def collect(folder: Path, most_bytes: int) -> Files:
    """What a program left, following no link."""
    paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.is_symlink())
    _check_size([path.stat().st_size for path in paths], most_bytes)
    for path in paths:
        path.chmod(0o600)
    files = {path.name: path.read_bytes() for path in paths}
    check(files, most_bytes)
    return files


def _check_size(sizes: list[int], most_bytes: int) -> None:
    if len(sizes) > MAX_FILES or sum(sizes) > most_bytes:
        raise Fault(f"the workspace may hold at most {MAX_FILES} files and {most_bytes:,} bytes")
