"""The race days that a vector environment's episodes have in common, each read once."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from jockey_env.archive.cards import Columns, Observation
from jockey_env.archive.store import Archive
from jockey_env.archive.view import Outcome, View
from jockey_env.arrays import Bools, Ints
from jockey_env.protocol.batch import on_days

OVER = np.iinfo(np.int64).min
"""In place of the coming day, once an episode has ended."""
KEPT_BYTES = 64 << 20
_BYTES_A_CELL = 5


@dataclass(frozen=True)
class Races:
    """A day's races as its card gate shows them."""

    ids: list[str]
    pseudonyms: Ints
    runners: Bools


class RaceDays:
    """Each method takes one calendar day, or one for each environment. All is read through a view at its own gate."""

    def __init__(self, archive: Archive, layout: Columns) -> None:
        self._archive, self._layout = archive, layout
        slots = archive.shape[0] * archive.shape[1]
        self._cards = lru_cache(max(1, KEPT_BYTES // (slots * len(layout.names) * _BYTES_A_CELL)))(self._read_cards)
        self._races, self._outcome = lru_cache(1024)(self._read_races), lru_cache(1024)(self._read_outcome)

    def __reduce__(self) -> tuple[object, ...]:
        return RaceDays, (self._archive, self._layout)

    def observation(self, days: Ints, shared: bool) -> Observation:
        """If `shared` and the days are all one, read-only views of a single observation. Otherwise new arrays."""
        cards = {day: self._cards(day) for day in set(days.tolist())}
        first = cards[days[0]]
        if shared and len(cards) == 1:
            return {name: np.broadcast_to(values, (len(days), *values.shape)) for name, values in first.items()}
        return {name: np.array([cards[day][name] for day in days.tolist()]) for name in first}

    def race_ids(self, days: Ints) -> np.ndarray:
        return np.fromiter((self._races(day).ids.copy() for day in days.tolist()), object, len(days))

    def pseudonyms(self, days: int | Ints) -> Ints:
        return on_days(lambda day: self._races(day).pseudonyms, days)

    def runners(self, days: int | Ints) -> Bools:
        return on_days(lambda day: self._races(day).runners, days)

    def outcome(self, days: int | Ints) -> Outcome:
        finish = on_days(lambda day: self._outcome(day).finish, days)
        return Outcome(finish, on_days(lambda day: self._outcome(day).starters, days))

    def _read_cards(self, day: int) -> Observation:
        observation = self._layout.observation(self._at_card_gate(day))
        for values in observation.values():
            values.flags.writeable = False
        return observation

    def _read_races(self, day: int) -> Races:
        view = self._at_card_gate(day)
        pseudonyms = np.zeros(view.shape[0], np.int64)
        pseudonyms[: len(view.today)] = view.race_pseudonyms(view.today)
        return Races(view.race_ids(view.today), pseudonyms, view.slots(view.today)[1])

    def _read_outcome(self, day: int) -> Outcome:
        archive = self._archive
        return View(archive, archive.clock.result_gate(day), day).outcome(archive.races_on(day))

    def _at_card_gate(self, day: int) -> View:
        archive = self._archive
        if day == OVER:
            # No card is out at a result gate, whichever day's it is.
            last = int(archive.days[-1])
            return View(archive, archive.clock.result_gate(last), last, self._layout)
        return View(archive, archive.clock.card_gate(day), day, self._layout)
