"""A sweep's tuning and test periods."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

from jockey_env.archive.clock import date_of, day_of
from jockey_env.archive.store import Archive
from jockey_env.arrays import Ints
from jockey_env.envs.windows import Date, Windows, as_date
from jockey_env.errors import InputError

Dates = Sequence[Date]
TEST_DAYS = 10
TUNING_DAYS = 50


@dataclass(frozen=True)
class Period:
    name: str
    start: dt.date
    end: dt.date
    days: int


def periods(archive: Archive, tune: Dates | None, test: Dates | None) -> tuple[Period, Period]:
    if test is None:
        later = _period("test", Windows(archive, None, min(TEST_DAYS, len(archive.race_days))).draw(0))
    else:
        later = _between("test", archive, test)
    if tune is None:
        before = archive.race_days[archive.race_days < day_of(later.start)]
        if not len(before):
            raise InputError(f"no race day is left to tune on before {later.start}: start the test period later")
        # On a short archive, half of the earlier days are left to train on.
        return _period("tune", before[max(len(before) // 2, len(before) - TUNING_DAYS) :]), later
    earlier = _between("tune", archive, tune)
    if earlier.end >= later.start:
        raise InputError(
            f"tuning ends on {earlier.end} and the test starts on {later.start}, "
            "so the choice would see the test's future: end the tuning period earlier"
        )
    return earlier, later


def _between(name: str, archive: Archive, dates: Dates) -> Period:
    if not isinstance(dates, list | tuple) or len(dates) != 2:
        raise InputError(f"{name} must be a pair of dates, (from, to), not {dates!r}")
    (begin, end), days = map(as_date, dates), archive.race_days
    within = days[(days >= day_of(begin)) & (days <= day_of(end))]
    if not len(within):
        extent = f"the archive runs from {date_of(days[0])} to {date_of(days[-1])}"
        raise InputError(f"the {name} period, {begin} to {end}, has no race day: {extent}")
    return _period(name, within)


def _period(name: str, days: Ints | Sequence[int]) -> Period:
    return Period(name, date_of(days[0]), date_of(days[-1]), len(days))
