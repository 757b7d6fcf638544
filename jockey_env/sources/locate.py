"""From a `data` argument to an open archive."""

import os

from jockey_env.archive.store import Archive, open_archive

Data = Archive | str | os.PathLike[str] | None


def locate(data: Data) -> Archive:
    """`None` stands for the built-in world."""
    if data is None:
        from jockey_env.sources.world.cache import built_in_world

        return built_in_world()
    return data if isinstance(data, Archive) else open_archive(data)
