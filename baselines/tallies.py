"""Running records by jockey, course or any other key. An update costs the same however much they hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jockey_env.arrays import Floats, Ints

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_FREE, _CLAIMED = -1, -2


def with_room(array: NDArray, rows: int, fill: float = 0) -> NDArray:
    """The array, at least doubled if it is shorter than `rows`."""
    if rows <= len(array):
        return array
    grown = np.full((max(rows, 2 * len(array)), *array.shape[1:]), fill, array.dtype)
    grown[: len(array)] = array
    return grown


def key_of(*parts: NDArray) -> Ints:
    """A 64-bit hash of each combination of identities and values. Unknown is a value like any other."""
    key = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        bits = part if part.dtype == np.int64 else np.fmax(part, -np.inf, dtype=float)
        key = (key ^ bits.view(np.uint64)) * _MIXER + _MIXER
        key ^= key >> np.uint64(29)
    return key.view(np.int64)


class Register:
    """Gives each key a lasting place, from 0: a hash table that looks up a whole array at once, unlike a dict."""

    def __init__(self) -> None:
        self._size = 0
        self._keys, self._places = np.zeros(2, np.int64), np.full(2, _FREE)

    def __len__(self) -> int:
        return self._size

    def places(self, keys: Ints) -> Ints:
        if 4 * (self._size + len(keys)) > len(self._keys):
            self._grow(4 * (self._size + len(keys)))
        slots = self._claim(keys)
        new = np.unique(slots[self._places[slots] == _CLAIMED])
        self._places[new] = self._size + np.arange(len(new))
        self._size += len(new)
        return self._places[slots]

    def _claim(self, keys: Ints) -> Ints:
        """Each key's slot, by linear probing."""
        last = len(self._keys) - 1
        slots = ((keys.view(np.uint64) * _MIXER) >> np.uint64(64 - last.bit_length())).astype(np.intp)
        seeking = np.arange(len(keys))
        while seeking.size:
            free = seeking[self._places[slots[seeking]] == _FREE]
            self._keys[slots[free]], self._places[slots[free]] = keys[free], _CLAIMED
            seeking = seeking[self._keys[slots[seeking]] != keys[seeking]]
            slots[seeking] = (slots[seeking] + 1) & last
        return slots

    def _grow(self, slots: int) -> None:
        used = self._places != _FREE
        keys, places, room = self._keys[used], self._places[used], 1 << slots.bit_length()
        self._keys, self._places = np.zeros(room, np.int64), np.full(room, _FREE)
        self._places[self._claim(keys)] = places


@dataclass(frozen=True)
class Record:
    """How runners that share some facts have done."""

    by: tuple[str, ...]
    memory_days: float = 1000
    """The time in which a run fades to 1 / e."""
    prior_runs: float = 100
    """How many runs that measured 0 the record begins with."""


class Tallies:
    """Several records, each with the means of the same measures."""

    def __init__(self, records: Sequence[Record], measures: int) -> None:
        self._records = records
        self._memory_days = np.array([each.memory_days for each in records], float)
        self._prior_runs = np.array([each.prior_runs for each in records], float)
        self._register = Register()
        self._sums = np.zeros((0, 1 + measures))
        """The runs, then each measure's sum."""
        self._as_of = np.zeros(0)

    def places(self, fact: Callable[[str], NDArray]) -> Ints:
        """Where each runner's records are kept: (runners, records)."""
        keys = np.column_stack([key_of(*map(fact, each.by)) + salt for salt, each in enumerate(self._records)])
        places = self._register.places(keys.ravel()).reshape(keys.shape)
        self._sums = with_room(self._sums, len(self._register))
        self._as_of = with_room(self._as_of, len(self._register), -np.inf)
        return places

    def read(self, places: Ints, day: int) -> Floats:
        """The runs, then each measure's mean: (records, 1 + measures, runners)."""
        table = np.ascontiguousarray(self._faded(places, day).transpose(1, 2, 0))
        table[:, 1:] /= table[:, :1] + self._prior_runs[:, None, None]
        return table

    def add(self, places: Ints, day: int, measures: Sequence[Floats]) -> None:
        """Count a run for each runner whose measures are all known."""
        values = np.column_stack([np.ones(len(places)), *measures])
        known = ~np.isnan(values).any(axis=1)
        places, values = places[known], values[known]
        self._sums[places] = self._faded(places, day)
        self._as_of[places] = day
        for sums, each in zip(self._sums.T, values.T, strict=True):
            np.add.at(sums, places.ravel(), np.repeat(each, len(self._records)))

    def _faded(self, places: Ints, day: int) -> Floats:
        return self._sums.take(places, axis=0) * np.exp((self._as_of[places] - day) / self._memory_days)[..., None]


class Par:
    """The usual value of a time, among runs that share some facts."""

    def __init__(self, *by: str) -> None:
        self._tallies = Tallies([Record(by, prior_runs=1e-9)], measures=1)

    def compare(self, fact: Callable[[str], NDArray], day: int, times: Floats) -> Floats:
        """How much quicker than par the times are, NaN until there is a par. They then count towards it."""
        places = self._tallies.places(fact)
        runs, par = self._tallies.read(places, day)[0]
        self._tallies.add(places, day, [times])
        return np.where(runs > 20, par - times, np.nan)
