"""Each horse's ability, followed by a Kalman filter. Variances are in units of one run's luck."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jockey_env.archive.codes import DIRT, JUMPS, TURF
from jockey_env.arrays import Floats, Ints
from jockey_env.baselines.logit import Races
from jockey_env.baselines.tallies import with_room

# An ability has six parts: class, present form, liking for turf, dirt and jumps, and stamina.
CLASS, FORM, SURFACES, STAMINA = 0, 1, slice(2, 5), 5
FIRST_VARIANCE = np.array([1.4, 0.3, 0.3, 0.3, 6, 3])
FORM_DAYS = 90
YEARLY_VARIANCE = 0.43
NEWCOMER_DEFICIT = 0.5
BAD_RUN = -0.7


@dataclass(frozen=True)
class Belief:
    """About some horses, on the day of a race."""

    runs: Floats
    mean: Floats
    """(horses, parts, measures)"""
    covariance: Floats
    """(horses, parts, parts)"""
    needs: Floats
    """(horses, parts): how much each part counts in the race."""

    @cached_property
    def rating(self) -> Floats:
        """(horses, measures), NaN before a first run."""
        return np.where(self.runs[:, None] > 0, (self.needs[:, None] @ self.mean)[:, 0], np.nan)

    @cached_property
    def leverage(self) -> Floats:
        return np.einsum("hij,hj->hi", self.covariance, self.needs)

    @cached_property
    def variance(self) -> Floats:
        return np.einsum("hi,hi->h", self.leverage, self.needs)


class Ratings:
    """A run shows the horse's ability less the field's strength, plus luck. One filter serves several measures."""

    def __init__(self, measures: int) -> None:
        parts = len(FIRST_VARIANCE)
        self._mean, self._covariance = np.zeros((0, parts, measures)), np.zeros((0, parts, parts))
        self._last_day, self._runs = np.zeros(0), np.zeros(0)

    def believe(self, horses: Ints, day: int, surface: Floats, distance: Floats) -> Belief:
        self._make_room(int(horses.max()) + 1)
        runs, mean, covariance = self._runs[horses], self._mean[horses], self._covariance[horses]
        days = np.where(runs > 0, day - self._last_day[horses], 0)
        form_kept = np.exp(-days / FORM_DAYS)[:, None]
        mean[:, FORM] *= form_kept
        covariance[:, FORM] *= form_kept
        covariance[:, :, FORM] *= form_kept
        covariance[:, FORM, FORM] += FIRST_VARIANCE[FORM] * (1 - form_kept[:, 0] ** 2)
        # Lightly raced horses change fastest.
        covariance[:, CLASS, CLASS] += YEARLY_VARIANCE * days / 365 * (1 + 10 / (3 + runs))
        covariance[runs == 0] = np.diag(FIRST_VARIANCE)
        needs = np.ones(mean.shape[:2])
        needs[:, SURFACES] = surface[:, None] == [TURF, DIRT, JUMPS]
        needs[:, STAMINA] = np.log(np.where((distance > 0) & (surface != JUMPS), distance / 1600, 1))
        return Belief(runs, mean, covariance, needs)

    def update(self, horses: Ints, day: int, belief: Belief, races: Races, shown: Floats) -> tuple[Floats, Floats]:
        """Learn from what runs showed, (horses, measures), NaN where unmeasured. Gives strengths and surprises."""
        new, known, spread = belief.runs[:, None] == 0, ~np.isnan(shown), belief.variance[:, None] + 1
        # A newcomer is taken to be somewhat worse than the rated horses that it is entered against.
        guess = new * races.total(np.where(new, 0, belief.rating - NEWCOMER_DEFICIT)) / (races.total(1.0 * ~new) + 0.5)
        implied = np.where(known, np.where(new, guess, belief.rating) - shown, 0)
        strength = races.total(implied / spread) / np.maximum(races.total(known / spread), 1e-9)
        surprise = known * (strength - implied)
        # A very bad run mostly means that something went wrong.
        surprise = np.maximum(surprise, BAD_RUN + (surprise - BAD_RUN) / 6)
        gain = known.any(axis=1, keepdims=True) * belief.leverage / spread
        mean = belief.mean + gain[:, :, None] * surprise[:, None]
        # Horses improve over their first few runs, and then slowly decline.
        mean[:, CLASS] += guess + 0.17 / (1 + belief.runs[:, None]) - 0.03
        self._mean[horses] = mean
        self._covariance[horses] = belief.covariance - gain[:, :, None] * belief.leverage[:, None]
        self._last_day[horses], self._runs[horses] = day, belief.runs + 1
        return np.where(known, strength, np.nan), np.where(known, surprise, np.nan)

    def _make_room(self, horses: int) -> None:
        self._mean, self._covariance = with_room(self._mean, horses), with_room(self._covariance, horses)
        self._last_day, self._runs = with_room(self._last_day, horses), with_room(self._runs, horses)
