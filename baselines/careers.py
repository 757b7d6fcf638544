"""Each horse's latest runs, and the totals of all of them."""

from collections.abc import Sequence

import numpy as np

from jockey_env.archive.codes import DIRT, JUMPS, TURF
from jockey_env.arrays import Floats, Ints
from jockey_env.baselines.racedays import Named
from jockey_env.baselines.tallies import Register, with_room

STARTS = 10
TOTALS = ("starts", "wins", "top3", "turf", "dirt", "jumps")


class Careers:
    """A table with a row for each run, whose facts are written as they come out. Row 0 stands for no run."""

    def __init__(self, facts: Sequence[str]) -> None:
        self._columns = {name: place for place, name in enumerate(facts)}
        self._table = np.full((1, len(facts)), np.nan, np.float32)
        self._rows = 1
        self._horses = Register()
        self._latest = np.zeros((0, STARTS), np.int32)
        self._totals = np.zeros((0, len(TOTALS)), np.float32)

    def find(self, horse_ids: Ints) -> Ints:
        horses = self._horses.places(horse_ids)
        self._latest = with_room(self._latest, len(self._horses))
        self._totals = with_room(self._totals, len(self._horses))
        return horses

    def add(self, horses: Ints, finish: Floats, surface: Floats) -> Ints:
        """Give each horse a new run. Returns the rows of their latest runs, newest first."""
        runs = self._rows + np.arange(len(horses))
        self._rows += len(horses)
        self._table = with_room(self._table, self._rows, np.nan)
        self._latest[horses] = np.column_stack([runs, self._latest[horses, :-1]])
        on = surface[:, None] == [TURF, DIRT, JUMPS]
        self._totals[horses] += np.column_stack([np.ones(len(horses)), finish == 1, finish <= 3, on])
        return self._latest[horses]

    def write(self, runs: Ints, facts: Named) -> None:
        self._table[runs[:, None], [self._columns[name] for name in facts]] = np.column_stack([*facts.values()])

    def fact(self, name: str, runs: Ints) -> Floats:
        return self._table[runs, self._columns[name]]

    def past(self, horses: Ints) -> Named:
        """Each fact as (STARTS, horses), newest first."""
        facts = self._table.take(self._latest[horses].T, axis=0).transpose(2, 0, 1)
        return dict(zip(self._columns, np.ascontiguousarray(facts), strict=True))

    def totals(self, horses: Ints) -> Named:
        return dict(zip(TOTALS, self._totals[horses].T, strict=True))
