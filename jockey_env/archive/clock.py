"""The three gates. A day counts from 1970-01-01, and a moment is minutes from its midnight, in local time."""

import datetime as dt
from typing import SupportsInt, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from jockey_env.arrays import Ints

Days = TypeVar("Days", int, Ints)
MINUTES_A_DAY = 24 * 60
_EPOCH = dt.date(1970, 1, 1)


def day_of(date: dt.date) -> int:
    return date.toordinal() - _EPOCH.toordinal()


def date_of(day: SupportsInt) -> dt.date:
    return _EPOCH + dt.timedelta(days=int(day))


def minute_of(time: dt.time) -> int:
    return 60 * time.hour + time.minute


class Clock(BaseModel):
    """When a jurisdiction publishes a race day's card, result and review. The defaults are Japan's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    utc_offset_hours: float = 9
    card: dt.time = dt.time(21, 0)
    """On the evening before."""
    result: dt.time = dt.time(20, 30)
    """On the day."""
    review: dt.time = dt.time(18, 0)
    review_weekday: int = Field(default=3, ge=0, le=6)
    """The first such weekday strictly after the day; Monday is 0."""

    def card_gate(self, day: Days) -> Days:
        # Where results come out later than cards, the card waits: a day's feedback must precede the next forecasts.
        return (day - 1) * MINUTES_A_DAY + max(minute_of(self.card), minute_of(self.result) + 1)

    def result_gate(self, day: Days) -> Days:
        return day * MINUTES_A_DAY + minute_of(self.result)

    def review_gate(self, day: Days) -> Days:
        wait = (self.review_weekday - _EPOCH.weekday() - day - 1) % 7 + 1
        return (day + wait) * MINUTES_A_DAY + minute_of(self.review)
