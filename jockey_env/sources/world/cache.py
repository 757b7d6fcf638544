"""The built-in world, made on first use and kept in the user's cache folder."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from jockey_env.archive.manifest import FORMAT_VERSION
from jockey_env.archive.store import Archive, open_archive
from jockey_env.errors import InputError
from jockey_env.sources.world.making import VERSION, make_world


def cache_folder() -> Path:
    return Path(os.environ.get("JOCKEYBENCH_CACHE") or user_cache_path("jockeybench")).expanduser().resolve()


def cached_world_path() -> Path:
    return cache_folder() / f"world-v{VERSION}-format{FORMAT_VERSION}"


def built_in_world() -> Archive:
    """The cached world. One that is missing or damaged is made, by one process, while any others wait."""
    folder = cached_world_path()
    try:
        # A sound world needs no lock, so a read-only cache will do. One being replaced may vanish as it is read.
        with suppress(InputError, OSError):
            return open_archive(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            with suppress(InputError):
                return open_archive(folder)
            _clear(folder)
            return make_world(folder)
    except OSError as error:
        raise InputError(
            f"cannot keep the built-in world in {folder.parent} ({error.strerror}): "
            "set JOCKEYBENCH_CACHE to a folder that you can write to"
        ) from error


def _clear(folder: Path) -> None:
    """Remove a damaged world, and the drafts of runs that were killed. Only the lock's holder may."""
    for each in [folder, *folder.parent.glob(f".{folder.name}.*.partial")]:
        if each.is_dir() and not each.is_symlink():
            shutil.rmtree(each)
        else:
            each.unlink(missing_ok=True)
