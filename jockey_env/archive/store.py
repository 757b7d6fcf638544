"""An archive on disk, opened. It holds the future too, so everything that a policy sees goes through a `View`."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jockey_env.archive import codes
from jockey_env.archive.catalogue import GROUPS, Catalogue, Group
from jockey_env.archive.cells import Speller
from jockey_env.archive.manifest import MANIFEST, Manifest, checksum, damaged
from jockey_env.archive.pseudonyms import BITS, CARD_BITS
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
        scheduled = np.bincount(self.days.searchsorted(self.index.race_day[self.index.pages]), minlength=len(self.days))
        self.race_days = self.days[scheduled > 0]
        """The days that an episode can run on."""
        # Lists, with an item for each of `days`, since a view looks up single values.
        self.day_races: list[int] = [*first.tolist(), len(self.index.race_day)]
        self.day_scheduled: list[int] = scheduled.tolist()
        self.card_gates: list[int] = self.clock.card_gate(self.days).tolist()
        self.result_gates: list[int] = self.clock.result_gate(self.days).tolist()
        self.review_gates: list[int] = self.clock.review_gate(self.days).tolist()
        self._slots_filled = np.tri(self.shape[1] + 1, self.shape[1], -1, bool)

    def __reduce__(self) -> tuple[Any, ...]:
        return open_archive, (self.path,)

    @property
    def label(self) -> str:
        """One line for the head of any table of results."""
        source = self.manifest.source
        return f"{source.name}{' (simulated data)' * source.simulated}, {self.manifest.standard_fields} of 97 fields"

    @cached_property
    def reviewed_at_card(self) -> Ints:
        """For each race, how many had been reviewed when its card was published."""
        of_days = np.take(self.day_races, np.searchsorted(self.review_gates, self.card_gates, "right"))
        return of_days.repeat(np.diff(self.day_races))

    @cached_property
    def short_identities(self) -> Floats:
        """The leading bits of `identities`, NaN for an unknown one, and last one more NaN."""
        identities = np.append(self.index.identities, 0)
        return np.where(identities, identities >> (BITS - CARD_BITS), np.nan).astype(np.float32)

    def speller(self, group: Group) -> Speller:
        if group not in self._spellers:
            self._spellers[group] = Speller(self.catalogue.groups[group], self.held[group], self.index.identities)
        return self._spellers[group]

    def races_on(self, day: int) -> Ints:
        """The scheduled races of a race day, by post time."""
        place = self.days.searchsorted(day)
        return np.arange(self.day_races[place], self.day_races[place] + self.day_scheduled[place])

    def slots(self, races: Ints) -> tuple[Ints, Bools]:
        """The rows of one day's races, and the (R, N) mask of the slots that they fill."""
        bounds = self.index.race_rows[races[0] : races[-1] + 2] if len(races) else np.zeros(1, np.int64)
        sizes = np.zeros(self.shape[0], np.intp)
        sizes[: len(races)] = bounds[1:] - bounds[:-1]
        return np.arange(bounds[0], bounds[-1]), self._slots_filled.take(sizes, axis=0)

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
