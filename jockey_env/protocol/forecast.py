"""Sealed forecasts, as arrays with any leading batch axes, and the ways to make them."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from jockey_env.arrays import Bools, Floats, Ints


class Delivery(IntEnum):
    """How a race's forecast came about. 0 is padding."""

    predictor = 1
    silent_uniform = 2
    explicit_uniform = 3
    no_strategy = 4
    execution_fallback = 5


DELIVERY_NAMES = np.array(["", *(each.name for each in Delivery)], object)


@dataclass(frozen=True)
class Forecast:
    probabilities: Floats
    """(..., R, N), as sealed. All 0 in a race where only a ranking was given."""
    ranking: Floats
    """(..., R, N) scores. The highest is best, and ties go to the lower runner number."""
    delivery: Ints
    """(..., R)."""


def from_weights(weights: Floats, runners: Bools, lots: Floats) -> Forecast:
    """Non-negative weights, normalised within each race. A flat race is uniform, and ranked by its `lots`."""
    weights = np.where(runners, weights, 0.0)
    flat = _flat(weights, runners)
    # Dividing by the largest first keeps the sum finite. In a batch, new arrays cost more than the arithmetic.
    shares = weights / np.where(flat, 1, weights.max(axis=-1, keepdims=True))
    np.copyto(shares, runners, where=flat)
    shares /= np.maximum(shares.sum(axis=-1, keepdims=True), 1)
    np.copyto(weights, lots, where=flat)
    return Forecast(shares, weights, _delivery(flat, runners))


def from_scores(scores: Floats, runners: Bools, lots: Floats) -> Forecast:
    """A ranking alone."""
    flat = _flat(scores, runners)
    return Forecast(np.zeros(scores.shape), np.where(flat, lots, scores), _delivery(flat, runners))


def may_need_lots(values: Floats, runners: Bools) -> bool:
    """False only if no race is flat, judged by each race's first two runners."""
    return bool(((values[..., 0] == values[..., 1]) & runners[..., 0]).any())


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


def _flat(values: Floats, runners: Bools) -> Bools:
    return ~((values != values[..., :1]) & runners).any(axis=-1, keepdims=True)


def _delivery(flat: Bools, runners: Bools) -> Ints:
    return (np.where(flat[..., 0], Delivery.silent_uniform.value, Delivery.predictor.value) * runners[..., 0]).astype(
        np.int8
    )
