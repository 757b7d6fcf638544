"""From a `data` argument to an open archive."""

import os

from jockey_env.archive.store import Archive, open_archive
from jockey_env.errors import InputError

Data = Archive | str | os.PathLike[str] | None


def locate(data: Data) -> Archive:
    if data is None:
        raise InputError("name an archive with `data`")
    return data if isinstance(data, Archive) else open_archive(data)
