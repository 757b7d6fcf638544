"""The simulated world's meetings: where and when they are held, and their weather and ground."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from jockey_env.archive.clock import day_of
from jockey_env.sources.world.draws import Table, Values, blurred, drift, graded, happens, known

LAST_DAY = dt.date(2024, 6, 30)
RACES_A_MEETING = 12
# A month's eastern, western and provincial venue, from January.
_VENUES = (
    *((6, 8, 10), (5, 8, 10), (6, 9, 7), (6, 9, 3), (5, 8, 4), (5, 9, 2)),
    *((3, 7, 2), (4, 10, 1), (6, 9, 1), (5, 8, 4), (5, 8, 3), (6, 9, 7)),
)
# The month of each three-day weekend, and which of its Mondays ends it.
_HOLIDAYS = {(1, 2), (9, 3), (10, 2)}
_ABANDONED = 0.004


@dataclass(frozen=True)
class Week:
    """A weekend's racing."""

    saturday: dt.date
    circuits: int
    """How many venues are open on each of its days."""
    meetings: range

    @property
    def day(self) -> int:
        return day_of(self.saturday)


class Calendar:
    """Every week of the `years` before `LAST_DAY`. The arrays have a value for each meeting: one venue on one day."""

    def __init__(self, rng: Generator, years: int) -> None:
        self.weeks: list[Week] = []
        meetings: list[tuple[int, ...]] = []
        for weeks_left in range(weeks_in(years), 0, -1):
            saturday = LAST_DAY + dt.timedelta(days=6 - 7 * weeks_left)
            days, venues = _fixtures(saturday)
            first = len(meetings)
            meetings += [
                (day_of(saturday) + day, venue, circuit, saturday.month, (saturday.day - 1) // 7 * 2 + day + 1)
                for day in range(days)
                for circuit, venue in enumerate(venues)
            ]
            self.weeks.append(Week(saturday, len(venues), range(first, len(meetings))))
        self.day, self.venue, self.circuit, month, meeting_day = np.array(meetings).T

        rain = rng.standard_normal(len(month)) + 0.25 * np.isin(month, (6, 7, 9))
        self.turf_going, self.dirt_going = _goings(rain)
        wear = blurred(rng, meeting_day / 4 + 0.2 * rain, 0.3)
        quarter = (self.day - self.day[0]) // 91
        self.inside_bias: Values = drift(rng, quarter[-1] + 1, 11, 0.93)[quarter, self.venue] + 1.5 - wear
        """How much a low number helps. It wanders from year to year at each venue, and fades as the rail wears."""
        abandoned = happens(rng, np.where(rain > 1, 5 * _ABANDONED, 0))
        self.races_run = np.where(abandoned, rng.integers(1, RACES_A_MEETING, len(rain)), RACES_A_MEETING)
        self.card = _forecast(rng, rain, month) | _turf(rng, self.venue, month, meeting_day, wear)


def weeks_in(years: int) -> int:
    """How many Saturdays the last `years` have. `LAST_DAY` is a Sunday."""
    return ((LAST_DAY - LAST_DAY.replace(year=LAST_DAY.year - years)).days + 5) // 7


def _fixtures(saturday: dt.date) -> tuple[int, tuple[int, ...]]:
    """How many days a weekend has, and its venues."""
    monday = saturday + dt.timedelta(days=2)
    holiday = (monday.month, (monday.day + 6) // 7) in _HOLIDAYS
    quiet = holiday or saturday.month == 9 or (saturday.day <= 7 and saturday.month not in (2, 8))
    return 2 + holiday, _VENUES[saturday.month - 1][: 3 - quiet]


def _goings(rain: Values) -> tuple[Values, Values]:
    return graded(rain, 0.75, 1.45, 2.1), graded(rain, 0.3, 0.95, 1.5)


def _forecast(rng: Generator, rain: Values, month: Values) -> Table:
    expected = blurred(rng, 0.8 * rain, 0.4)
    turf, dirt = _goings(expected)
    weather = graded(blurred(rng, expected, 0.4), 0.3, 1.2, 1.6)
    freezing = np.isin(month, (1, 2)) & (rng.random(len(month)) < 0.4)
    return {
        "rainfall": known(rng.random(len(rain)) < 0.97, np.round(np.maximum(0, blurred(rng, 8 + 18 * expected, 8)))),
        "forecast_weather": weather + 2 * (freezing & (weather > 2)),
        "forecast_turf_going": turf,
        "forecast_dirt_going": dirt,
        "antifreeze": freezing,
    }


def _turf(rng: Generator, venue: Values, month: Values, meeting_day: Values, wear: Values) -> Table:
    summer = np.isin(month, (7, 8, 9))
    return {
        "meeting_day": meeting_day,
        "course_variant": np.select([meeting_day <= 4, meeting_day <= 8], [1, 4], 5),
        "grass_type": np.select([venue <= 2, summer], [2, 1], 3),
        "grass_height": np.round(blurred(rng, 11.0 + 2 * summer, 1)),
        "rolling": rng.random(len(venue)) < 0.15,
        "turf_inner": graded(wear, 1, 1.8),
        "turf_middle": graded(wear, 1.5, 2.4),
        "turf_outer": graded(wear, 2.2, 3),
    }
