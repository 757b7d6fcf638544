"""An archive on disk, opened. It holds the future too, so everything that a policy sees goes through a `View`."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jockey_env.archive import codes
from jockey_env.archive.catalogue import GROUPS, Catalogue, Group
from jockey_env.archive.cells import Speller
from jockey_env.archive.manifest import MANIFEST, Manifest, checksum, damaged
from jockey_env.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Index:
    """How races and entries hang together. Each attribute is one `.npy` file.

    Races run by day, scheduled ones first, then by post time. Entries run by race, then by runner number. So whatever
    has been published at any moment is a prefix of both. An entry's place is its *row*.
    """

    race_id: Ints
    race_day: Ints
    race_rows: Ints
    """Where each race's rows begin, and last, where they all end."""
    race_decided: Bools
    """Whether the race has a winner."""
    races_by_id: Ints
    pages: Ints
    """The scheduled races by day, venue and race number."""
    entry_race: Ints
    entry_number: Ints
    entry_ids: Ints
    """The pseudonyms of horse, jockey and trainer."""
    entry_cancelled: Bools
    careers: Ints
    """The rows of decided races by horse, then by day."""
    career_span: Ints
    """For each row, the slice of `careers` that holds the horse's starts on earlier days."""
    identities: Ints
    """The pseudonyms that identity fields point into."""


class Archive:
    """An immutable folder of memory-mapped arrays. Get one from `open_archive`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = Manifest.read(path)
        self._verify()
        self.clock = self.manifest.source.clock
        self.catalogue = Catalogue(self.manifest.source.own_fields)
        self.shape = (self.manifest.max_races, self.manifest.max_runners)
        self.index = Index(**{each.name: mapped(path / f"{each.name}.npy") for each in fields(Index)})
        self.values = {group: mapped(path / f"{group}.npy") for group in GROUPS}
        held = set(self.manifest.fields)
        self.held = {
            group: np.flatnonzero([each.key in held for each in members])
            for group, members in self.catalogue.groups.items()
        }
        """For each group, which of its fields the stored columns are."""
        gates = [self.catalogue.groups["start"][place].gate for place in self.held["start"]]
        self.review_columns = np.flatnonzero([gate == "review" for gate in gates])
        self._spellers: dict[Group, Speller] = {}

        self.days, first = np.unique(self.index.race_day, return_index=True)
        """Every day with a race, scheduled or not."""
        self.day_races = np.append(first, len(self.index.race_day))
        scheduled_on = np.searchsorted(self.days, self.index.race_day[self.index.pages])
        self.day_scheduled = np.bincount(scheduled_on, minlength=len(self.days))
        self.race_days = self.days[self.day_scheduled > 0]
        """The days that an episode can run on."""
        self.card_gates = self.clock.card_gate(self.days)
        self.result_gates = self.clock.result_gate(self.days)
        self.review_gates = self.clock.review_gate(self.days)

    def __reduce__(self) -> tuple[Any, ...]:
        return open_archive, (self.path,)

    @property
    def label(self) -> str:
        """One line for the head of any table of results."""
        source = self.manifest.source
        return f"{source.name}{' (simulated data)' * source.simulated}, {self.manifest.standard_fields} of 97 fields"

    def speller(self, group: Group) -> Speller:
        if group not in self._spellers:
            self._spellers[group] = Speller(self.catalogue.groups[group], self.held[group], self.index.identities)
        return self._spellers[group]

    def races_on(self, day: int) -> Ints:
        """The scheduled races of a race day, by post time."""
        place = self.days.searchsorted(day)
        return np.arange(self.day_races[place], self.day_races[place] + self.day_scheduled[place])

    def slots(self, races: Ints) -> tuple[Ints, Bools]:
        """The rows of at most R races, and the (R, N) mask of the slots that they fill."""
        rows = self.index.race_rows[races, None] + np.arange(self.shape[1])
        filled = np.zeros(self.shape, bool)
        np.less(rows, self.index.race_rows[races + 1, None], out=filled[: len(races)])
        return rows[filled[: len(races)]], filled

    def _verify(self) -> None:
        files = [self.path / name for name in self.manifest.checksums]
        for file in files:
            if not file.is_file():
                raise damaged(self.path, f"{file.name} is missing")
        with ThreadPoolExecutor(4) as pool:
            for file, found, wanted in zip(
                files, pool.map(checksum, files), self.manifest.checksums.values(), strict=True
            ):
                if found != wanted:
                    raise damaged(self.path, f"{file.name} fails its checksum")


def open_archive(path: str | os.PathLike[str]) -> Archive:
    """The archive at `path`, verified. A process opens it once, unless its files change."""
    folder = Path(path).expanduser().resolve()
    files = sorted(folder.rglob("*.npy")) if (folder / MANIFEST).is_file() else []
    states = (file.stat() for file in [*files, folder / MANIFEST] if file.is_file())
    return _opened(
        folder, tuple((state.st_ino, state.st_size, state.st_ctime_ns, state.st_mtime_ns) for state in states)
    )


@lru_cache(maxsize=8)
def _opened(folder: Path, _state: object) -> Archive:
    return Archive(folder)


def mapped(file: Path) -> NDArray[Any]:
    # The plain array shares the map's memory, and indexes several times faster than `np.memmap`.
    return np.asarray(np.load(file, mmap_mode="r"))


def rows_between(first: Ints, end: Ints) -> Ints:
    """The ranges `first[i]:end[i]`, joined."""
    sizes = end - first
    return np.repeat(first - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())


def started(abnormal: Floats) -> Bools:
    """Who left the gate. A faller did; a scratched or excluded runner, or one with no result, did not."""
    return (abnormal == codes.FINISHED) | (abnormal > codes.EXCLUDED)
