"""Features read from views: of the past races once, to train on, and then of each day as it comes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jockey_env.archive.catalogue import Field
from jockey_env.archive.view import View
from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.baselines.features import features
from jockey_env.baselines.formbook import Formbook
from jockey_env.baselines.logit import Races
from jockey_env.baselines.racedays import Day, race_days

MEMORY_DAYS = 1500
"""The age at which a training race counts for 1 / e of the newest."""
SAMPLE_DAYS = 60


@dataclass(frozen=True)
class Sheet:
    """The features of one day's declared runners, as they stood at its card gate."""

    day_index: int
    names: list[str]
    values: Floats
    """(features, runners)"""
    race: Ints
    ran: Bools
    won: Bools
    """Like `ran`, all false for a day that has not been run."""

    @cached_property
    def races(self) -> Races:
        return Races(self.race)


class Reader:
    """Follows an episode's views. Each day's work is that day's, however long the past."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self.fields = fields
        self._book = Formbook(fields)
        self._latest: Sheet | None = None

    def has_passed(self, view: View) -> bool:
        return self._latest is not None and self._latest.day_index > int(view.day_index(view.today[0]))

    def read(self, days: list[Day]) -> Iterator[Sheet]:
        for day, form in self._book.follow(days):
            names, values = features(form, self.fields)
            ran, won = (label[day["scheduled"]] for label in (day.ran, day["finish"] == 1))
            self._latest = Sheet(day.index, names, values, form.card.race, ran, won)
            yield self._latest

    def coming(self, view: View) -> Sheet:
        """The sheet of the view's coming day, which the reader must not have passed."""
        if self._latest is None or self._latest.day_index < view.day_index(view.today[0]):
            reviewed = self._book.reviewed
            for _ in self.read(race_days(view, None if reviewed is None else reviewed + 1)):
                pass
        assert self._latest is not None
        return self._latest


class Examples:
    """The starters of the `last` decided races on some sheets, or of all of them."""

    def __init__(self, sheets: Sequence[Sheet], last: int | None) -> None:
        decided = np.concatenate([np.empty(0, int), *(np.unique(sheet.race[sheet.ran]) for sheet in sheets)])
        first = decided[-(last or 0) :].min(initial=np.iinfo(int).max)
        chosen = ((sheet, sheet.ran & (sheet.race >= first)) for sheet in sheets)
        self.parts = [(sheet, rows) for sheet, rows in chosen if rows.any()]

    @cached_property
    def y(self) -> Floats:
        return np.concatenate([sheet.won[rows] for sheet, rows in self.parts]).astype(float)

    @cached_property
    def groups(self) -> Ints:
        return np.concatenate([sheet.race[rows] for sheet, rows in self.parts])

    @cached_property
    def counts(self) -> Floats:
        """How much each row's race counts for: 1 on average, and less the older it is."""
        day = np.concatenate([np.full(rows.sum(), sheet.day_index) for sheet, rows in self.parts])
        counts = np.exp((day - day[-1]) / MEMORY_DAYS)
        return counts / counts.mean()

    def sample(self) -> Floats:
        """(features, runners) of evenly spaced days, the latest among them."""
        return np.hstack(
            [sheet.values[:, rows] for sheet, rows in self.parts[:: -(1 + len(self.parts) // SAMPLE_DAYS)]]
        )

    def matrix(self, columns: Callable[[Sheet], Floats]) -> Floats:
        """The examples' rows of a matrix that is made for each whole sheet, just as it is for a forecast."""
        matrix, end = np.empty((len(self.y), columns(self.parts[0][0]).shape[1]), np.float32), 0
        for sheet, rows in self.parts:
            matrix[end : (end := end + rows.sum())] = columns(sheet)[rows]
        return matrix
