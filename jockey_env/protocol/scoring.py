"""The score of a forecast, over any leading batch axes."""

from dataclasses import dataclass

import numpy as np

from jockey_env.archive.view import Outcome
from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.protocol.forecast import Delivery, Forecast
from jockey_env.protocol.rules import Tariff


@dataclass(frozen=True)
class Scores:
    """Each is (..., R), and 0 for a race that is not scored: padding, or a race that was cancelled."""

    scored: Bools
    log_gain: Floats
    hit: Floats
    top3: Floats
    revenue: Floats

    def mean(self, values: Floats) -> Floats:
        """Over the day's scored races; 0 if there are none."""
        return values.sum(axis=-1) / np.maximum(self.scored.sum(axis=-1), 1)


def score(forecast: Forecast, outcome: Outcome, tariff: Tariff) -> Scores:
    starters, winners = outcome.starters, outcome.starters & (outcome.finish == 1)
    n = starters.sum(axis=-1)
    divisor = np.maximum(n, 1)
    on_a_winner = total(forecast.probabilities, winners) / np.maximum(winners.sum(axis=-1), 1)
    gain = log_gain(on_a_winner, total(forecast.probabilities, starters), n, tariff.smoothing)
    placed = finish_of_best_ranked(forecast.ranking, outcome, 3)
    hit = (placed[0] == 1).astype(float)
    top3 = ((placed >= 1) & (placed <= 3)).sum(axis=0) / np.minimum(divisor, 3)
    earns_hit = (forecast.delivery == Delivery.predictor.value) & (n > 0)
    revenue = tariff.log_gain * gain + tariff.hit * np.where(earns_hit, hit - 1 / divisor, 0)
    return Scores(np.broadcast_to(n > 0, gain.shape), gain, hit, top3, revenue)


def log_gain(probability: Floats, mass: Floats, n: Ints, smoothing: float) -> Floats:
    """ln(n * smoothed probability), once the starters' `mass` is renormalised. With no mass left it is uniform's: 0."""
    excess = np.divide(n * probability, mass, out=np.ones(probability.shape), where=mass > 0) - 1
    # A flat forecast misses 1 / n by a rounding error, and must score exactly 0.
    return np.log1p((1 - smoothing) * np.where(np.abs(excess) < 1e-13, 0, excess))


def finish_of_best_ranked(ranking: Floats, outcome: Outcome, count: int) -> Ints:
    """(count, ..., R): where the best-ranked starters finished, 0 without a placing or if there are too few."""
    left = ranking + np.where(outcome.starters, 0, -np.inf)
    finishes = np.zeros((count, *left.shape[:-1]), np.int64)
    for place in range(count):
        best = left.argmax(axis=-1)
        slots = _slots(left, best)
        finishes[place] = of_pick(outcome.finish, best) * (left.take(slots) > -np.inf)
        left.put(slots, -np.inf)
    return finishes


def of_pick(values: np.ndarray, pick: Ints) -> np.ndarray:
    """Each race's value for one runner."""
    return values.take(_slots(values, pick))


def total(values: Floats, among: Bools) -> Floats:
    """Each race's sum over some of its runners."""
    return np.einsum("...n,...n->...", values, among.astype(float))


def _slots(values: np.ndarray, pick: Ints) -> Ints:
    """Where each race's pick lies in the flattened values. This is several times faster than `take_along_axis`."""
    return np.arange(0, values.size, values.shape[-1]).reshape(values.shape[:-1]) + pick
