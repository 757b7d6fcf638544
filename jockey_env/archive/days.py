"""Race days as arrays, each read once through a view at its own gate. Episodes meet the same days again and again.

What is kept here is shared, so its arrays are read-only.
"""

from collections.abc import Callable, Iterable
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
    runners: Bools
    numbers: Ints


@lru_cache(KEPT_DAYS)
def races_of(archive: Archive, day: int) -> Races:
    view = _at_card_gate(archive, day)
    rows, runners = view.slots(view.today)
    pseudonyms, numbers = np.zeros(len(runners), np.int64), np.zeros(runners.shape, np.int8)
    pseudonyms[: len(view.today)], numbers[runners] = view.race_pseudonyms(view.today), view.numbers(rows)
    _freeze([pseudonyms, runners, numbers])
    return Races(tuple(view.race_ids(view.today)), pseudonyms, runners, numbers)


@lru_cache(KEPT_DAYS)
def outcome_of(archive: Archive, day: int) -> Outcome:
    outcome = View(archive, archive.clock.result_gate(day), day).outcome(archive.races_on(day))
    _freeze(vars(outcome).values())
    return outcome


def cards_of(archive: Archive, columns: Columns, day: int) -> Observation:
    return _reader(archive, columns)(day)


@lru_cache(2)
def _reader(archive: Archive, columns: Columns) -> Callable[[int], Observation]:
    bytes_a_day = archive.shape[0] * archive.shape[1] * len(columns.names) * _BYTES_A_CELL
    return lru_cache(max(1, KEPT_BYTES // bytes_a_day))(partial(_read_cards, archive, columns))


def _read_cards(archive: Archive, columns: Columns, day: int) -> Observation:
    observation = columns.observation(_at_card_gate(archive, day))
    _freeze(observation.values())
    return observation


def _at_card_gate(archive: Archive, day: int) -> View:
    if day == OVER:
        # No card is out at a result gate, whichever day's it is.
        last = int(archive.days[-1])
        return View(archive, archive.clock.result_gate(last), last)
    return View(archive, archive.clock.card_gate(day), day)


def _freeze(arrays: Iterable[np.ndarray]) -> None:
    for array in arrays:
        array.flags.writeable = False
