"""The race days of a vector environment's episodes, side by side."""

from dataclasses import dataclass

import numpy as np

from jockey_env.archive.cards import Columns, Observation
from jockey_env.archive.days import cards_of, outcome_of, races_of
from jockey_env.archive.store import Archive
from jockey_env.archive.view import Outcome
from jockey_env.arrays import Bools, Ints
from jockey_env.protocol.batch import on_days


@dataclass(frozen=True)
class RaceDays:
    """Each method takes one calendar day, or one for each environment."""

    archive: Archive
    layout: Columns

    def observation(self, days: Ints, shared: bool) -> Observation:
        """If `shared` and the days are all one, read-only views of a single observation. Otherwise new arrays."""
        cards = {day: cards_of(self.archive, self.layout).shared(day) for day in set(days.tolist())}
        first = cards[days[0]]
        if shared and len(cards) == 1:
            return {name: np.broadcast_to(values, (len(days), *values.shape)) for name, values in first.items()}
        return {name: np.array([cards[day][name] for day in days.tolist()]) for name in first}

    def race_ids(self, days: Ints) -> np.ndarray:
        ids = {day: races_of(self.archive, day).ids for day in set(days.tolist())}
        return np.fromiter(map(list, map(ids.__getitem__, days.tolist())), object, len(days))

    def pseudonyms(self, days: int | Ints) -> Ints:
        return on_days(lambda day: races_of(self.archive, day).pseudonyms, days)

    def runners(self, days: int | Ints) -> Bools:
        return on_days(lambda day: races_of(self.archive, day).runners, days)

    def outcome(self, days: int | Ints) -> Outcome:
        finish = on_days(lambda day: outcome_of(self.archive, day).finish, days)
        return Outcome(finish, on_days(lambda day: outcome_of(self.archive, day).starters, days))
