"""Random draws and race-by-race arithmetic, which all parts of the simulated world use."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from jockey_env.arrays import Bools, Floats, Ints

Values = NDArray[Any]
Table = dict[str, Values]
"""Columns for the archive's writer, a row an entry."""


class Races:
    """Entries that lie race after race in flat arrays."""

    def __init__(self, sizes: Ints) -> None:
        self.count = len(sizes)
        self.first = sizes.cumsum() - sizes
        self.race = np.repeat(np.arange(self.count), sizes)
        self.size = sizes[self.race]
        self.slot = np.arange(len(self.race)) - self.first[self.race]

    def total(self, values: Values) -> Values:
        return np.bincount(self.race, values)[self.race]

    def centred(self, values: Values) -> Values:
        return values - self.total(values) / self.size

    def best(self, values: Values) -> Values:
        return np.maximum.reduceat(values, self.first)[self.race]

    def shares(self, weights: Values) -> Values:
        """Weights that sum to 1 in each race, or to 0 in a race that has none."""
        total = self.total(weights)
        return weights / np.where(total > 0, total, 1)

    def order(self, values: Values) -> Ints:
        """The rows, race after race, each race's lowest value first."""
        return np.lexsort([values, self.race.astype(np.int16)])

    def rank(self, values: Values) -> Ints:
        """0 for the lowest value of a race."""
        rank = np.empty_like(self.slot)
        rank[self.order(values)] = self.slot
        return rank


def pick(rng: Generator, weights: Mapping[int, float], size: int) -> Ints:
    """Keys, drawn in proportion to their weights."""
    steps = np.cumsum(list(weights.values()))
    return np.array(list(weights))[steps.searchsorted(steps[-1] * rng.random(size))]


def happens(rng: Generator, chance: Values) -> Bools:
    return rng.random(len(chance)) < chance


def blurred(rng: Generator, values: Values, sd: float | Values) -> Values:
    return values + sd * rng.standard_normal(values.shape)


def graded(values: Values, *cuts: float) -> Ints:
    """1 up to the first cut, 2 up to the second, and so on."""
    return np.array(cuts).searchsorted(values) + 1


def known(where: Bools, values: Values) -> Floats:
    return np.where(where, values, np.nan)


def drift(rng: Generator, steps: int, width: int, memory: float) -> Values:
    """`width` slow random walks, (steps, width), each with an SD of 1 and keeping `memory` of itself at a step."""
    walks = rng.standard_normal((steps, width))
    for step in range(1, steps):
        walks[step] = memory * walks[step - 1] + np.sqrt(1 - memory**2) * walks[step]
    return walks
