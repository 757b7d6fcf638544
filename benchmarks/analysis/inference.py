"""Intervals, tests and power for a quantity measured race by race. NaN stands for "not available"."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import optimize, special

from jockey_env.arrays import Floats, Ints
from jockey_env.errors import InputError

LEVEL = 0.05
NEGLIGIBLE = 1e-12
"""A standard error below this is rounding, and no evidence of anything."""


@dataclass(frozen=True)
class Estimate:
    """A mean over races. `low`, `high` and `p` count the luck of the races; the wide ones also that of the runs."""

    mean: float = math.nan
    se: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    wide_low: float = math.nan
    wide_high: float = math.nan
    wide_p: float = math.nan
    days: int = 0
    repeats: int = 0


@dataclass(frozen=True)
class _Spread:
    """The variance of a mean, and the degrees of freedom of that estimate."""

    variance: float
    freedom: float

    def __add__(self, other: "_Spread") -> "_Spread":
        total = self.variance + other.variance
        return _Spread(total, total**2 / (self.variance**2 / self.freedom + other.variance**2 / other.freedom))

    @property
    def margin(self) -> float:
        return float(special.stdtrit(self.freedom, 1 - LEVEL / 2) * math.sqrt(self.variance))

    def p(self, mean: float) -> float:
        return float(2 * special.stdtr(self.freedom, -abs(mean) / math.sqrt(self.variance))) if self.variance else 0.0


def estimate(races: pd.DataFrame, column: str) -> Estimate:
    """The mean of a column, from a row for each race and repeat. Rows where it is NaN do not count.

    `races` also has `date` and `race_id`, and may have `repeat` and `window`. Repeats are averaged race by race.
    """
    if missing := [name for name in (column, "date", "race_id") if name not in races]:
        raise InputError(f"the table of races lacks the column {missing[0]!r}")
    values = races[column].to_numpy(float)
    known = ~np.isnan(values)
    if not known.any():
        return Estimate()
    day, race, window, repeat = (_codes(races, name, known) for name in ("date", "race_id", "window", "repeat"))
    values, race = values[known], _joint(window, _joint(day, race))
    weights = 1 / np.bincount(race)[race] / (race.max() + 1)
    mean, days, repeats = float(weights @ values), int(day.max() + 1), int(repeat.max() + 1)
    by_day = _by_day(weights * (values - mean), day)
    if by_day is None:
        return Estimate(mean, days=days, repeats=repeats)
    by_run = _by_run(weights * (values - (np.bincount(race, values) / np.bincount(race))[race]), window, repeat)
    # Satterthwaite's sum alone is far too hopeful when a few repeats agree by chance, so neither part may be undercut.
    spreads = () if by_run is None else (by_day, by_run, by_day + by_run)
    wide = max((each.margin for each in spreads), default=math.nan)
    return Estimate(
        mean,
        math.sqrt(by_day.variance),
        *(mean - by_day.margin, mean + by_day.margin, by_day.p(mean)),
        *(mean - wide, mean + wide, max((each.p(mean) for each in spreads), default=math.nan)),
        days,
        repeats,
    )


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjusted p-values. A NaN counts in the family as 1, and stays NaN."""
    given = np.asarray(p_values, float)
    p = np.nan_to_num(given, nan=1.0)
    order, adjusted = p.argsort(), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return np.where(np.isnan(given), np.nan, adjusted)


def days_needed(difference: float, day_sd: float, power: float = 0.8, level: float = LEVEL) -> float:
    """The fewest race days on which a two-sided t-test finds `difference`, when a day's mean has the SD `day_sd`."""
    if not (0 < abs(difference) < math.inf and 0 < level < power < 1):
        raise InputError(f"power needs a difference other than 0, and 0 < level < power < 1, not {difference}, {power}")
    if not day_sd > NEGLIGIBLE:
        return math.nan
    effect = abs(difference) / day_sd

    def shortfall(days: float) -> float:
        critical, shift = special.stdtrit(days - 1, 1 - level / 2), effect * math.sqrt(days)
        # SciPy gives NaN for a tail that is too small to compute.
        below, far_below = np.nan_to_num(special.nctdtr(days - 1, shift, [critical, -critical]))
        return float(power - (1 - below + far_below))

    if shortfall(2) <= 0:
        return 2
    normal = ((special.ndtri(1 - level / 2) + special.ndtri(power)) / effect) ** 2
    return math.ceil(optimize.brentq(shortfall, 2, 2 * normal + 100))


def _by_day(residuals: Floats, day: Ints) -> _Spread | None:
    sums = np.bincount(day, residuals)
    if (days := len(sums)) < 2 or math.sqrt(sums @ sums) < NEGLIGIBLE:
        return None
    return _Spread(float(sums @ sums) * days / (days - 1), days - 1)


def _by_run(residuals: Floats, window: Ints, repeat: Ints) -> _Spread | None:
    """A repeat is one cluster through all windows, because its runs share a seed."""
    ran = np.zeros((window.max() + 1, repeat.max() + 1), bool)
    ran[window, repeat] = True
    runs = ran.sum(axis=1)
    if runs.min() < 2:
        return None
    sums = np.bincount(repeat, residuals * np.sqrt(runs / (runs - 1))[window])
    return _Spread(float(sums @ sums), int(runs.min()) - 1)


def _codes(races: pd.DataFrame, name: str, rows: np.ndarray) -> Ints:
    return pd.factorize(races[name].array[rows])[0] if name in races else np.zeros(rows.sum(), int)


def _joint(first: Ints, second: Ints) -> Ints:
    return pd.factorize(first * (second.max() + 1) + second)[0]
