"""Race days of several environments at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jockey_env.archive.view import Outcome
from jockey_env.arrays import Bools, Ints
from jockey_env.protocol.forecast import Forecast
from jockey_env.protocol.scoring import Scores


@dataclass(frozen=True)
class Batch:
    """One race day for each of B environments, once it has been run. What they all share has no batch axis."""

    envs: Ints
    """(B,): which environments."""
    number: Ints
    """(B,): the day's place in each one's episode, from 0."""
    calendar_day: int | Ints
    runners: Bools
    forecast: Forecast
    outcome: Outcome
    scores: Scores


def on_days(read: Callable[[int], np.ndarray], days: int | Ints) -> np.ndarray:
    """The array of one day, or those of several, stacked. Each day is read once."""
    if not isinstance(days, np.ndarray):
        return read(days)
    read_once = {day: read(day) for day in set(days.tolist())}
    return np.array([read_once[day] for day in days.tolist()])
