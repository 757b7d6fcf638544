"""Race days as arrays, each read once through a view at its own gate. Episodes meet the same days again and again.

What is kept here is shared, so its arrays are read-only.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from jockey_env.archive.cards import Columns, Observation
from jockey_env.archive.store import Archive
from jockey_env.archive.view import Outcome, View
from jockey_env.arrays import Bools, Ints

OVER = np.iinfo(np.int64).min
"""In place of the coming day, once an episode has ended."""
KEPT_BYTES = 64 << 20
KEPT_DAYS = 1024
_BYTES_A_CELL = 5


@dataclass(frozen=True)
class Races:
    """A day's races as its card gate shows them."""

    ids: tuple[str, ...]
    pseudonyms: Ints
    rows: Ints
    runners: Bools
    numbers: Ints


@lru_cache(KEPT_DAYS)
def races_of(archive: Archive, day: int) -> Races:
    view = _at_card_gate(archive, day)
    rows, runners = view.slots_today
    pseudonyms, numbers = np.zeros(len(runners), np.int64), np.zeros(runners.shape, np.int8)
    pseudonyms[: len(view.today)], numbers[runners] = view.race_pseudonyms(view.today), view.numbers(rows)
    _freeze([pseudonyms, rows, runners, numbers])
    return Races(tuple(view.race_ids(view.today)), pseudonyms, rows, runners, numbers)


@lru_cache(KEPT_DAYS)
def outcome_of(archive: Archive, day: int) -> Outcome:
    races = races_of(archive, day)
    outcome = View(archive, archive.clock.result_gate(day), day).outcome(races.rows, races.runners)
    _freeze(vars(outcome).values())
    return outcome


class Cards:
    """Each day's observation."""

    def __init__(self, archive: Archive, columns: Columns) -> None:
        self._read = partial(_read_cards, archive, columns)
        bytes_a_day = archive.shape[0] * archive.shape[1] * len(columns.names) * _BYTES_A_CELL
        self.shared = lru_cache(max(1, KEPT_BYTES // bytes_a_day))(partial(_read_cards, archive, columns, shared=True))
        self._met: set[int] = set()

    def own(self, day: int) -> Observation:
        """Arrays for the caller to keep. A day is kept once it is met again, so a single pass takes no memory."""
        if day in self._met:
            return {name: values.copy() for name, values in self.shared(day).items()}
        self._met.add(day)
        return self._read(day)


cards_of = lru_cache(2)(Cards)


def _read_cards(archive: Archive, columns: Columns, day: int, shared: bool = False) -> Observation:
    observation = columns.observation(_at_card_gate(archive, day))
    if shared:
        _freeze(observation.values())
    return observation


@lru_cache(1)
def _at_card_gate(archive: Archive, day: int) -> View:
    if day == OVER:
        # No card is out at a result gate, whichever day's it is.
        last = int(archive.days[-1])
        return View(archive, archive.clock.result_gate(last), last)
    return View(archive, archive.clock.card_gate(day), day)


def _freeze(arrays: Iterable[np.ndarray]) -> None:
    for array in arrays:
        array.setflags(write=False)
