"""A view's entries, cut into race days."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jockey_env.archive import codes
from jockey_env.archive.store import started
from jockey_env.archive.view import View
from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.baselines.logit import Races

Named = dict[str, Floats]


@dataclass(frozen=True)
class Day:
    """Entries of one day. `day["draw"]` is a column of `View.entries`: NaN where unknown, or 0 for an identity."""

    index: int
    reviewed: int
    """How many races had been reviewed when the day's card came out."""
    race: Ints
    """Each entry's race, counted from the archive's first."""
    columns: dict[str, NDArray]
    card_columns: dict[str, NDArray]
    first_row: int

    def __getitem__(self, key: str) -> NDArray:
        return self.columns[key][self.first_row : self.first_row + len(self.race)]

    def __len__(self) -> int:
        return len(self.race)

    @cached_property
    def races(self) -> Races:
        return Races(self.race)

    @cached_property
    def card(self) -> "Day":
        """The day at its card gate: no start field, and only the scheduled races, which come first."""
        return replace(self, race=self.race[self["scheduled"]], columns=self.card_columns)

    @cached_property
    def ran(self) -> Bools:
        """The starters of races that were not cancelled."""
        return started(self["abnormal"]) & (~self["scheduled"] | (self.races.total(self["finish"] == 1) > 0))


def race_days(view: View, since: int | None = None) -> list[Day]:
    """The days from the `day_index` `since`. In these, a `condition` is a class level."""
    table = view.entries(since)
    if table.empty:
        return []
    columns = {str(name): _array(column) for name, column in table.items() if name != "race_id"}
    for condition, grade in (("condition", "grade"), ("start_condition", "start_grade")):
        if view.catalogue[condition].codes == codes.CONDITION:
            columns[condition] = _class_level(columns[condition], columns[grade])
    later = {field.key for field in view.catalogue if field.gate != "card"}
    on_card = {key: column for key, column in columns.items() if key not in later}
    index = columns["day_index"]
    race = view.races_before(int(index[0])) + table["race_id"].cat.codes.to_numpy(np.int64)
    days = Races(index)
    return [
        Day(int(index[first]), int(reviewed), race[first : first + size], columns, on_card, int(first))
        for first, size, reviewed in zip(days.first, days.sizes, view.reviewed_at_card(race[days.first]), strict=True)
    ]


def _array(column: pd.Series) -> NDArray:
    return column.to_numpy(np.int64, na_value=0) if isinstance(column.dtype, pd.Int64Dtype) else column.to_numpy()


def _class_level(condition: Floats, grade: Floats) -> Floats:
    """The wins that a race allows its runners, 4 for an open race, and up to 5.5 for a G1."""
    level = np.searchsorted([3, 5, 10, 16], condition) + np.where(grade <= 3, 2 - grade / 2, 0)
    return np.where(np.isnan(condition), np.nan, level)
