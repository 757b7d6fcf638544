"""Sealed forecasts, as arrays with any leading batch axes, and the ways to make them."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.record.events import Sealed


class Delivery(IntEnum):
    """How a race's forecast came about. 0 is padding."""

    predictor = 1
    silent_uniform = 2
    explicit_uniform = 3
    no_strategy = 4
    execution_fallback = 5


DELIVERY_NAMES = np.array(["", *(each.name for each in Delivery)], object)
_BY_FLATNESS = np.array([Delivery.predictor, Delivery.silent_uniform], np.int8)


@dataclass(frozen=True)
class Forecast:
    probabilities: Floats
    """(..., R, N), as sealed. All 0 in a race where only a ranking was given."""
    ranking: Floats
    """(..., R, N) scores. The highest is best, and ties go to the lower runner number."""
    delivery: Ints
    """(..., R)."""

    @classmethod
    def of(cls, sealed: Sealed) -> "Forecast":
        return cls(sealed.probabilities, sealed.ranking, sealed.delivery)


def from_weights(weights: Floats, runners: Bools, lots: Floats) -> Forecast:
    """Non-negative weights, normalised within each race. A flat race is uniform, and ranked by its `lots`."""
    weights, flat = weights * runners.astype(float), _flat(weights, runners)
    _replace(weights, flat, runners)
    mass = np.einsum("...n->...", weights)
    if np.count_nonzero(vast := np.isinf(mass)):
        weights[vast] *= 2.0**-8
        mass = np.einsum("...n->...", weights)
    probabilities = weights / np.where(mass > 0, mass, 1)[..., None]
    _replace(weights, flat, lots)
    return Forecast(probabilities, weights, _delivery(flat, runners))


def from_scores(scores: Floats, runners: Bools, lots: Floats) -> Forecast:
    """A ranking alone."""
    ranking, flat = scores.copy(), _flat(scores, runners)
    _replace(ranking, flat, lots)
    return Forecast(np.broadcast_to(0.0, scores.shape), ranking, _delivery(flat, runners))


def order_of(ranking: Floats, runners: Bools) -> Ints:
    """(..., R, N): each race's slots, best first and padding last."""
    return np.argsort(-np.where(runners, ranking, -np.inf), axis=-1, kind="stable")


def alike(first: Forecast, second: Forecast, runners: Bools) -> bool:
    """Whether they differ only in their last digits, whatever the scale of their scores."""
    same_order = (order_of(first.ranking, runners) == order_of(second.ranking, runners)).all(axis=-1)
    # Halved, so that no difference overflows.
    ours, theirs = (np.where(runners, each.ranking, each.ranking[..., :1]) / 2 for each in (first, second))
    rounding = 1e-5 * np.minimum(np.abs(ours), np.ptp(ours, axis=-1, keepdims=True))
    near_tie = (np.abs(ours - theirs) <= rounding).all(axis=-1)
    return bool((same_order | near_tie).all()) and np.allclose(first.probabilities, second.probabilities)


def may_need_lots(values: Floats, runners: Bools) -> bool:
    """False only if no race is flat, judged by each race's first two runners."""
    return bool(np.count_nonzero(_begins_flat(values, runners)))


def seeds(seed: int | Ints, races: Ints, count: int) -> Ints:
    """(..., R, count) unsigned 64-bit numbers that depend only on the episode's seed and each race's pseudonym."""
    episode = _mixed(np.asarray(seed, np.uint64)[..., None, None])
    return _mixed(_mixed(episode ^ races.astype(np.uint64)[..., None]) + np.arange(count, dtype=np.uint64))


def draw_lots(seed: int | Ints, races: Ints, runners: int) -> Floats:
    """The seeded ranking of each race, for a forecast that has none."""
    return (seeds(seed, races, runners) >> np.uint64(11)) / 2.0**53


def _mixed(state: np.ndarray) -> Ints:
    """SplitMix64's output function."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def _begins_flat(values: Floats, runners: Bools) -> Bools:
    return (values[..., 0] == values[..., 1]) & runners[..., 0]


def _flat(values: Floats, runners: Bools) -> Bools:
    """(..., R). Most races are settled by their first two runners, so only the rest are looked through."""
    if np.count_nonzero(flat := _begins_flat(values, runners)):
        rest = values[flat]
        flat[flat] = ~((rest != rest[:, :1]) & np.broadcast_to(runners, values.shape)[flat]).any(axis=-1)
    return flat


def _replace(values: Floats, races: Bools, others: np.ndarray) -> None:
    if np.count_nonzero(races):
        np.copyto(values, others, where=races[..., None])


def _delivery(flat: Bools, runners: Bools) -> Ints:
    return _BY_FLATNESS.take(flat) * runners[..., 0]
