"""A source's table of entries, checked and put in the archive's order."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jockey_env.archive import codes
from jockey_env.archive.catalogue import IDENTITIES, Catalogue
from jockey_env.archive.clock import Clock, date_of, minute_of
from jockey_env.archive.manifest import WITHHELD
from jockey_env.archive.store import started
from jockey_env.arrays import Bools, Floats
from jockey_env.errors import InputError

REQUIRED = ("race_id", "date", "number", "horse_id", "finish")
OPTIONAL = ("post_minute", "race_number", "has_card", "announced_cancelled")
MIN_RUNNERS = 3
MAX_RUNNERS = 99
"""Runner numbers have two digits."""


class Entries:
    """The columns of a table that has a row for each entry, sorted so that the table's own order leaves no trace."""

    def __init__(self, table: pd.DataFrame, catalogue: Catalogue, clock: Clock) -> None:
        _check_columns(table, catalogue)
        self._table = table
        self._order = np.arange(len(table))
        day = table["date"].to_numpy("datetime64[D]").astype(np.int64)
        name, names = pd.factorize(table["race_id"], sort=True)
        # A postponed race may keep its id, so a race is an id on a day.
        _, sample, race = np.unique(day * len(names) + name, return_index=True, return_inverse=True)
        has_card = self.numbers("has_card") != 0
        scheduled = has_card[sample] & (np.bincount(race) >= MIN_RUNNERS)
        keys = [self.numbers(column)[sample] for column in ("race_number", "venue", "post_minute")]
        race_order = np.lexsort([*keys, ~scheduled, day[sample]])
        place = np.argsort(race_order)[race]
        self._order = np.lexsort([pd.factorize(table["horse_id"], sort=True)[0], self.numbers("number"), place])

        self.race = place[self._order]
        self.day = day[self._order]
        self.has_card = has_card[self._order]
        self.race_rows = np.searchsorted(self.race, np.arange(len(sample) + 1))
        self.first = self.race_rows[:-1]
        self.scheduled = scheduled[race_order]
        self.race_names = np.asarray(names, object)[name[self._order][self.first]]
        self.finish = self.numbers("finish")
        self.abnormal = self.numbers("abnormal")
        self.abnormal[np.isnan(self.abnormal) & ~np.isnan(self.finish)] = codes.FINISHED
        self.decided = np.logical_or.reduceat(self.finish == 1, self.first)
        self._check_rows(catalogue, clock)

    def __contains__(self, column: str) -> bool:
        return column in self._table

    def numbers(self, column: str) -> Floats:
        """A column as floats, all NaN if the table lacks it."""
        if column not in self._table:
            return np.full(len(self._order), np.nan)
        try:
            return self._table[column].to_numpy(float, na_value=np.nan)[self._order]
        except (TypeError, ValueError) as error:
            raise InputError(f"the column {column} must hold numbers: {error}") from error

    def names(self, column: str) -> tuple[NDArray[Any], list[Any]]:
        """A column of identities as codes, -1 for unknown, and the name of each code."""
        if column not in self._table:
            return np.full(len(self._order), -1), []
        code, names = pd.factorize(self._table[column], sort=True)
        return code[self._order], names.tolist()

    def _check_rows(self, catalogue: Catalogue, clock: Clock) -> None:
        if self.has_card.any() and not self.scheduled.any():
            raise InputError(f"no race has a card with {MIN_RUNNERS} runners or more, so there is nothing to forecast")
        number, on_schedule = self.numbers("number"), self.scheduled[self.race]
        self._refuse(~np.isin(number, np.arange(MAX_RUNNERS + 1)), f"a runner number outside 1 to {MAX_RUNNERS}")
        repeated = np.append(False, (np.diff(self.race) == 0) & (np.diff(number) == 0))
        self._refuse(on_schedule & repeated, "two runners with one number")
        horse = self.names("horse_id")[0]
        self._refuse(pd.Index(self.race * len(horse) + horse).duplicated(), "one horse under two numbers")
        placed = ~np.isnan(self.finish)
        self._refuse(placed & ((self.finish < 1) | (self.finish % 1 != 0)), "a finish that is not a rank from 1")
        self._refuse(placed & ~started(self.abnormal), "a finishing position for a non-starter")
        self._refuse(
            self.numbers("post_minute") >= minute_of(clock.result),
            f"a post time at or after the result gate ({clock.result:%H:%M}); set a later gate in the clock",
        )
        shared = [each.key for each in catalogue.groups["race"] if each.kind != "identity"]
        for column in filter(self.__contains__, [*shared, "post_minute", "race_number", "has_card"]):
            values = self.numbers(column)
            of_race = values[self.first][self.race]
            self._refuse((values != of_race) & ~(np.isnan(values) & np.isnan(of_race)), f"two values of {column}")

    def _refuse(self, wrong: Bools, what: str) -> None:
        if wrong.any():
            row = wrong.argmax()
            race = f"race {self.race_names[self.race[row]]} on {date_of(self.day[row])}"
            raise InputError(f"{race} has {what} (runner {self.numbers('number')[row]:g})")


def _check_columns(table: pd.DataFrame, catalogue: Catalogue) -> None:
    if lacking := [column for column in REQUIRED if column not in table]:
        raise InputError(f"the table lacks {', '.join(lacking)}")
    reserved = {*REQUIRED, *OPTIONAL, *IDENTITIES, *WITHHELD} - {"finish"}
    if taken := [name for name in reserved if name in catalogue]:
        raise InputError(f"{taken[0]} cannot be the name of a field")
    if unknown := [str(column) for column in table if column not in reserved and column not in catalogue]:
        raise InputError(f"the table has columns that are not fields: {', '.join(unknown)}")
    if table.empty:
        raise InputError("the table has no rows")
    for column in REQUIRED[:-1]:
        if table[column].isna().any():
            raise InputError(f"{table[column].isna().sum()} rows have no {column}")
