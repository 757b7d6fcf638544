"""Which race days an episode runs on."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import numpy as np

from jockey_env.archive.clock import date_of, day_of
from jockey_env.archive.store import Archive
from jockey_env.errors import InputError

Date = str | dt.date | np.datetime64
Start = Date | Sequence[Date] | None
DEFAULT_START = dt.date(2024, 1, 6)


class Windows:
    """The windows of `days` race days that `start` allows."""

    def __init__(self, archive: Archive, start: Start, days: int) -> None:
        self._race_days, self.days = archive.race_days, days
        if not (count := len(self._race_days)):
            raise InputError(f"the archive {archive.path} has results but no cards, so there is nothing to forecast")
        self._extent = f"the archive has {count} race days, from {self._date(0)} to {self._date(-1)}"
        if isinstance(days, bool) or not isinstance(days, int | np.integer) or not 1 <= days <= count:
            raise InputError(f"days must be a whole number from 1 to {count}, not {days!r}: {self._extent}")
        if start is None:
            first = int(self._race_days.searchsorted(day_of(DEFAULT_START)))
            has_default = first + days <= count and self._date(first) == DEFAULT_START
            self._first = self._last = first if has_default else count - days
        elif isinstance(start, list | tuple):
            self._first, self._last = self._between(start)
        else:
            self._first = self._last = self._from(as_date(start))

    def draw(self, seed: int) -> tuple[int, ...]:
        first = self._first
        if self._last > first:
            first = int(np.random.default_rng(seed).integers(first, self._last, endpoint=True))
        return tuple(self._race_days[first : first + self.days].tolist())

    def _from(self, date: dt.date) -> int:
        first = int(self._race_days.searchsorted(day_of(date)))
        # A date in the week before the first race day, such as New Year's Day, plainly means that day.
        if day_of(date) < self._race_days[0] - 7 or first + self.days > len(self._race_days):
            raise InputError(f"no window of {self.days} race days starts on {date}: {self._extent}")
        return first

    def _between(self, pair: Sequence[Date]) -> tuple[int, int]:
        if len(pair) != 2:
            raise InputError(f"start must be a date or a pair of dates, not {pair!r}")
        begin, end = map(as_date, pair)
        first = int(self._race_days.searchsorted(day_of(begin)))
        last = int(self._race_days.searchsorted(day_of(end), "right")) - self.days
        if last < first:
            raise InputError(f"no window of {self.days} race days fits between {begin} and {end}: {self._extent}")
        return first, last

    def _date(self, place: int) -> dt.date:
        return date_of(self._race_days[place])


def as_date(given: Any) -> dt.date:
    try:
        return dt.datetime.fromisoformat(str(given).strip()).date()
    except ValueError:
        raise InputError(f"{given!r} is not a date: write it as YYYY-MM-DD") from None


def episode_seed(seed: int | None, generator: np.random.Generator) -> int:
    """The seed given to `reset`, or else the next from the environment's generator."""
    return int(generator.integers(2**63)) if seed is None else seed % 2**63
