"""The score of a forecast, over any leading batch axes."""

from dataclasses import dataclass

import numpy as np

from jockey_env.archive.view import Outcome
from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.protocol.forecast import Delivery, Forecast
from jockey_env.protocol.rules import Tariff

_PLACES = np.arange(3)
_MANY = 1500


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
    starters = outcome.starters.astype(float)
    winners = starters * (outcome.finish == 1)
    n = np.vecdot(starters, starters)
    divisor = np.maximum(n, 1)
    on_a_winner = total(forecast.probabilities, winners) / np.maximum(np.vecdot(winners, winners), 1)
    gain = log_gain(on_a_winner, total(forecast.probabilities, starters), n, tariff.smoothing)
    placed = finish_of_best_ranked(forecast.ranking, outcome, n)
    hit = (placed[0] == 1).astype(float)
    top3 = np.add.reduce((placed >= 1) & (placed <= 3), dtype=float) / np.minimum(divisor, 3)
    scored = np.greater(n, 0, out=np.empty(gain.shape, bool))
    earns_hit = (forecast.delivery == Delivery.predictor.value) & scored
    revenue = tariff.log_gain * gain + tariff.hit * np.where(earns_hit, hit - 1 / divisor, 0.0)
    return Scores(scored, gain, hit, top3, revenue)


def log_gain(probability: Floats, mass: Floats, n: Floats | Ints, smoothing: float) -> Floats:
    """ln(n * smoothed probability), once the starters' `mass` is renormalised. With no mass left it is uniform's: 0."""
    excess = np.divide(n * probability - mass, mass, out=np.zeros(probability.shape), where=mass > 0)
    # A flat forecast misses 1 / n by a rounding error, and must score exactly 0.
    excess[np.abs(excess) < 1e-13] = 0
    return np.log1p((1 - smoothing) * excess)


def finish_of_best_ranked(ranking: Floats, outcome: Outcome, n: Floats) -> Ints:
    """(3, ..., R): where the three best-ranked starters finished, 0 without a placing or if there are too few."""
    left = ranking + np.where(outcome.starters, 0.0, -np.inf)
    best = np.empty((3, *left.shape[:-1]), np.intp)
    (_take_best_across_races if best.size > _MANY else _take_best)(left, best)
    return of_pick(outcome.finish, best) * (n > _PLACES.reshape(3, *[1] * (best.ndim - 1)))


def _take_best(left: Floats, best: Ints) -> None:
    """Each row of `best` gets the slots of the highest scores left. Ties go to the first."""
    first = _first_slots(left)
    for slots in best:
        left.put(first + left.argmax(axis=-1, out=slots), -np.inf)


def _take_best_across_races(left: Floats, best: Ints) -> None:
    """The same for a large batch, where one `argmax` for each short race would take twice as long."""
    by_slot = np.ascontiguousarray(left.reshape(-1, left.shape[-1]).T)
    count, races = by_slot.shape
    from_the_end = np.arange(count, 0, -1, dtype=np.uint8)[:, None]
    for slots in best.reshape(len(best), races):
        slots[:] = count - ((by_slot == by_slot.max(axis=0)).view(np.uint8) * from_the_end).max(axis=0)
        by_slot.put(slots * races + np.arange(races), -np.inf)


def of_pick(values: np.ndarray, pick: Ints) -> np.ndarray:
    """Each race's value for one runner."""
    return values.take(_first_slots(values) + pick)


def total(values: Floats, among: Bools | Floats) -> Floats:
    """Each race's sum over some of its runners."""
    return np.einsum("...n,...n->...", values, among.astype(float, copy=False))


def _first_slots(values: np.ndarray) -> Ints:
    """Where each race begins in the flattened values. This is several times faster than `take_along_axis`."""
    return np.arange(0, values.size, values.shape[-1]).reshape(values.shape[:-1])
