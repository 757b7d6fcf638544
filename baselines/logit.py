"""The conditional logit: P(i wins) = exp(x_i . w) / sum of exp(x_j . w) over the runners j of its race.

Rows are runners. `groups` labels each row's race, and the rows of a race are adjacent. This file imports only NumPy,
because the reference programs copy it into their workspace.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]
MAX_STEPS = 200
BLOCK_ROWS = 2048
"""Few enough to stay in the processor's cache."""


class Races:
    """Reductions within each race, spread back over its rows."""

    def __init__(self, groups: ArrayLike) -> None:
        labels = np.asarray(groups)
        bounds = np.concatenate([[len(labels) > 0], labels[1:] != labels[:-1], [True]]).nonzero()[0]
        self.first, self.sizes = bounds[:-1], bounds[1:] - bounds[:-1]

    def spread(self, of_races: NDArray) -> NDArray:
        return of_races.repeat(self.sizes, axis=0)

    def total(self, values: NDArray) -> NDArray:
        return self.spread(np.add.reduceat(values, self.first))

    def differences(self, values: NDArray) -> Floats:
        """From the race's first row. Only differences matter, and these are exactly 0 where nothing differs."""
        first = self.spread(values[self.first].astype(float))
        return np.subtract(values, first, out=first)

    def centred(self, values: NDArray) -> NDArray:
        """Less the mean of the race's known values; 0 where unknown, and exactly 0 where nothing differs."""
        known = values == values
        below_top = np.where(known, values - self.spread(np.fmax.reduceat(values, self.first)), 0)
        return known * (below_top - self.total(below_top) / np.maximum(self.total(known.astype(values.dtype)), 1))

    def exponentials(self, utilities: Floats) -> tuple[Floats, Floats, Floats]:
        """The utilities, shifted within each race if they would overflow; their exponentials; and each race's sum."""
        # The exponential is safe up to 700, and finding each race's maximum is slow.
        if not (utilities.min(initial=0) > -700 and utilities.max(initial=0) < 700):
            utilities = utilities - self.spread(np.maximum.reduceat(utilities, self.first))
        exponentials = np.exp(utilities)
        return utilities, exponentials, np.add.reduceat(exponentials, self.first)

    def log_softmax(self, utilities: Floats) -> Floats:
        shifted, _, sums = self.exponentials(utilities)
        return shifted - self.spread(np.log(sums))


class Loss:
    """The summed negative log likelihood plus ridge * |w|^2. A race without a winner counts for nothing."""

    def __init__(
        self, X: Floats, y: Floats, groups: ArrayLike, ridge: float | Floats = 0.0, counts: float | Floats = 1.0
    ) -> None:
        """`counts` is how much each row's race counts for."""
        self.X, self.races, self.ridge = X, Races(groups), ridge
        self._winners = np.flatnonzero(y > 0)
        self._won = self.races.first.searchsorted(self._winners, "right") - 1
        wins = y[self._winners] / np.bincount(self._won, y[self._winners])[self._won]
        self._shares = wins * (counts[self._winners] if isinstance(counts, np.ndarray) else counts)
        self.race_counts = np.bincount(self._won, self._shares, len(self.races.first))

    def of_utilities(self, utilities: Floats) -> tuple[float, Floats]:
        """The negative log likelihood, and its gradient in the utilities: expected wins less actual ones."""
        shifted, slopes, sums = self.races.exponentials(utilities)
        slopes *= self.races.spread(self.race_counts / sums)
        slopes[self._winners] -= self._shares
        return float(self._shares @ (np.log(sums[self._won]) - shifted[self._winners])), slopes

    def unpenalised(self, weights: Floats) -> tuple[float, Floats]:
        """The same, with its gradient in the weights."""
        value, slopes = self.of_utilities(self._utilities(weights))
        return value, slopes.astype(self.X.dtype, copy=False) @ self.X

    def value_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        value, gradient = self.unpenalised(weights)
        return value + float(self.ridge * weights @ weights), gradient + 2 * self.ridge * weights

    def hessian(self, weights: Floats) -> Floats:
        """2 * ridge * I, plus each race's covariance of x under p."""
        total = 2.0 * self.ridge * np.eye(self.X.shape[1])
        p = np.exp(self.races.log_softmax(self._utilities(weights))).astype(self.X.dtype)
        root = np.sqrt(self.races.spread(self.race_counts) * p).astype(self.X.dtype)
        # Races of one size stack into a block, whose means are a single product.
        for size in np.unique(self.races.sizes).tolist():
            first = self.races.first[self.races.sizes == size]
            for some in np.array_split(first, min(len(first), 1 + len(first) * size // BLOCK_ROWS)):
                rows = some[:, None] + np.arange(size)
                x = self.X[rows]
                x -= p[rows][:, None] @ x
                x *= root[rows][..., None]
                flat = x.reshape(rows.size, -1)
                total += flat.T @ flat
        return total

    def _utilities(self, weights: Floats) -> Floats:
        return (self.X @ weights.astype(self.X.dtype, copy=False)).astype(float, copy=False)


def softmax(utilities: ArrayLike, groups: ArrayLike) -> Floats:
    """Each runner's probability of winning its race."""
    return np.exp(Races(groups).log_softmax(np.asarray(utilities, float)))


def fit(X: ArrayLike, y: ArrayLike, groups: ArrayLike, ridge: float = 0.0, start: ArrayLike | None = None) -> Floats:
    """The weights that minimise `Loss`. `X` is finite, and `y` is 1 for each winner; dead-heaters share one win."""
    loss = Loss(Races(groups).differences(np.asarray(X)), np.asarray(y, float), groups, ridge)
    return minimise(loss, np.zeros(loss.X.shape[1]) if start is None else np.array(start, float))


def minimise(loss: Loss, weights: Floats, tolerance: float = 1e-13, hessian: Floats | None = None) -> Floats:
    """Newton's method with backtracking. While it converges quickly, BFGS updates stand in for fresh Hessians.

    It ends once a step promises less than the share `tolerance` of the loss. `hessian` is a guess to begin with.
    """
    value, gradient = loss.value_and_gradient(weights)
    if weights.any() and value > loss.race_counts @ np.log(loss.races.sizes):
        # Far from the optimum the probabilities saturate, and the Hessian says nothing.
        return minimise(loss, 0 * weights, tolerance)
    inverse, promised = pseudo_inverse(loss.hessian(weights) if hessian is None else hessian), np.inf
    for _ in range(MAX_STEPS):
        if not 0 <= gradient @ inverse @ gradient <= promised / 2:
            inverse = pseudo_inverse(loss.hessian(weights))
        step = -inverse @ gradient
        promised = float(-gradient @ step)
        if promised <= tolerance * (1 + value):
            return weights + step
        while (reached := loss.value_and_gradient(weights + step))[0] > value:
            # A step that overshot has broken its promise, so the next one gets a fresh Hessian.
            step, promised = step / 2, 0.0
        inverse = _bfgs(inverse, step, reached[1] - gradient)
        weights, (value, gradient) = weights + step, reached
    return weights


def pseudo_inverse(hessian: Floats) -> Floats:
    """Leaves out the directions that the data do not identify, whatever the columns' units."""
    spread = np.sqrt(np.diag(hessian))
    scale = np.outer(*2 * [np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)])
    return scale * np.linalg.pinv(scale * hessian, 1e-11, hermitian=True)


def _bfgs(inverse: Floats, step: Floats, change: Floats) -> Floats:
    curvature = step @ change
    if curvature <= 0:
        return inverse
    missed = np.outer(inverse @ change, step) / curvature
    return inverse - missed - missed.T + np.outer(step, step) * (1 + change @ inverse @ change / curvature) / curvature
