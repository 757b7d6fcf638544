"""Odds, dividends and a simulated world's truth. Only settlement, external references and analysis import this."""

from functools import lru_cache

import numpy as np

from jockey_env.archive.store import Archive, mapped
from jockey_env.arrays import Floats
from jockey_env.errors import InputError


@lru_cache(maxsize=32)
def withheld(archive: Archive, name: str) -> Floats:
    """One of `manifest.WITHHELD` for every row of the archive, NaN where unknown."""
    if name not in archive.manifest.withheld:
        raise InputError(f"the archive {archive.path} has no {name.replace('_', ' ')}")
    return mapped(archive.path / "withheld" / f"{name}.npy")


def withheld_on(archive: Archive, name: str, day: int) -> Floats:
    """The same for one race day, as (R, N), with 0 for padding and unknowns."""
    rows, filled = archive.slots(archive.races_on(day))
    values = np.zeros(archive.shape)
    values[filled] = np.nan_to_num(withheld(archive, name)[rows])
    return values
