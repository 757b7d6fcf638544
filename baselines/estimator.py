"""The conditional logit in scikit-learn's manner."""

import warnings
from itertools import pairwise, starmap
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from jockey_env.archive.entries import MAX_RUNNERS
from jockey_env.archive.store import rows_between
from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.baselines import logit
from jockey_env.errors import InputError

UNKNOWN_RIDGE = 0.5
"""A standard normal prior on the worth of an unknown, which a column may have for only a few losers."""
PILOT_RACES = 2400
CACHED_VALUES = 120_000


class ConditionalLogit(BaseEstimator):
    """Each runner wins its race with a probability in proportion to exp(x . w).

    A row is a runner, and `groups` labels its race. Races may differ in size, and rows may come in any order. An
    unknown value (NaN) stands for the mean of its race's known ones, plus a fitted effect of being unknown.

    Parameters:
        ridge: the penalty `ridge * |w|^2`, in the columns' own units, added to the summed negative log likelihood.
        places: how many places to learn from. Each is a race among those who took no better one (Plackett-Luce).
        warm_start: begin at the last fit's weights.
        standard_errors: false saves their time, and leaves them NaN.

    Attributes:
        coef_: a weight for each column; 0 for one that never differs within a race.
        standard_errors_: from the inverse Hessian; NaN for a weight that the data do not identify.
        unknown_coef_: for each column, what an unknown value adds to the utility.
        log_likelihood_: summed over races and places, without the penalty.
    """

    def __init__(
        self, ridge: float = 0.0, places: int = 1, warm_start: bool = False, standard_errors: bool = True
    ) -> None:
        self.ridge = ridge
        self.places = places
        self.warm_start = warm_start
        self.standard_errors = standard_errors

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike) -> Self:
        """`y` is 1 for a winner and 0 for a loser, or else the finishing position, 0 or NaN without one."""
        self._check_settings()
        warm = self.warm_start and hasattr(self, "coef_")
        values, order, race = self._by_race(X, groups, reset=not warm)
        finish = _finishes(y, len(race), self.places)[order]
        design, gaps = _design(values, race)
        width = values.shape[1]
        ridge = np.append(np.full(width, self.ridge), np.full(gaps.sum(), max(self.ridge, UNKNOWN_RIDGE)))
        loss = _InBlocks(*_stages(design, finish, race, self.places), ridge)
        start, hessian = (np.append(self.coef_, self.unknown_coef_[gaps]), None) if warm else _pilot(loss)
        # After a pilot each step is a pass over many races, and 1e-9 is within a hundredth of a standard error.
        weights = logit.minimise(loss, start, 1e-13 if hessian is None else 1e-9, hessian)

        self.coef_: Floats = weights[:width]
        self.unknown_coef_: Floats = np.zeros(width)
        self.unknown_coef_[gaps] = weights[width:]
        errors = _standard_errors(loss.hessian(weights)) if self.standard_errors else np.full(width, np.nan)
        self.standard_errors_ = errors[:width]
        self.log_likelihood_ = loss.log_likelihood_near(weights)
        if not self.ridge and self.log_likelihood_ > -1e-6:
            warnings.warn("the columns pick every winner, so no weights are best: set ridge", ConvergenceWarning, 2)
        return self

    def decision_function(self, X: ArrayLike, groups: ArrayLike) -> Floats:
        """Each runner's log probability of winning."""
        check_is_fitted(self)
        values, order, race = self._by_race(X, groups, reset=False)
        design, gaps = _design(values, race)
        log_p = np.empty(len(race))
        log_p[order] = logit.Races(race).log_softmax(design @ np.append(self.coef_, self.unknown_coef_[gaps]))
        return log_p

    def predict_proba(self, X: ArrayLike, groups: ArrayLike) -> Floats:
        """Each runner's probability of winning. A race's sum to 1."""
        return np.exp(self.decision_function(X, groups))

    def predict(self, X: ArrayLike, groups: ArrayLike) -> Ints:
        """1 for each race's favourite, the first of them if several tie, and 0 for the rest."""
        ranks = pd.Series(self.decision_function(X, groups)).groupby(_labels(groups)).rank("first", ascending=False)
        return (ranks.to_numpy() == 1).astype(np.int64)

    def score(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike) -> float:
        """The mean gain in the winners' log likelihood over uniform probabilities, in nats a race."""
        race = _labels(groups)
        gain = self.decision_function(X, groups) + np.log(np.bincount(race)[race])
        won = _finishes(y, len(race), places=1) == 1
        return float(pd.Series(gain[won]).groupby(race[won]).mean().mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _check_settings(self) -> None:
        if not isinstance(self.ridge, Real) or not 0 <= self.ridge < np.inf:
            raise InputError(f"ridge must be a finite number from 0, not {self.ridge!r}")
        if not isinstance(self.places, Integral) or self.places < 1:
            raise InputError(f"places must be a whole number from 1, not {self.places!r}")

    def _by_race(self, X: ArrayLike, groups: ArrayLike, reset: bool) -> tuple[Floats, Ints | slice, Ints]:
        """The values with each race's rows adjacent, where each row came from, and its race."""
        values = validate_data(self, X, reset=reset, dtype=(np.float64, np.float32), ensure_all_finite=False)
        race = _labels(groups)
        if len(race) != len(values):
            raise InputError(f"X has {len(values)} rows but groups has {len(race)}")
        if (race[1:] >= race[:-1]).all():
            return values, slice(None), race
        order = np.argsort(race, kind="stable")
        return values[order], order, race[order]


class _InBlocks(logit.Loss):
    """The same loss for large data, where reading memory is the cost: it takes the gradient while a block is cached."""

    def __init__(self, X: Floats, y: Floats, labels: Ints, ridge: Floats) -> None:
        super().__init__(X, y, labels, ridge)
        self._y, first = y, self.races.first
        bounds = [*first[:: 1 + CACHED_VALUES * len(first) // X.size], len(labels)]
        self._blocks = [logit.Loss(X[rows], y[rows], labels[rows]) for rows in starmap(slice, pairwise(bounds))]

    def unpenalised(self, weights: Floats) -> tuple[float, Floats]:
        values, gradients = zip(*(block.unpenalised(weights) for block in self._blocks), strict=True)
        self._latest = weights, float(sum(values)), np.sum(gradients, axis=0)
        return self._latest[1:]

    def log_likelihood_near(self, weights: Floats) -> float:
        """From the latest pass. The last step is so short that its slope gives this to within the tolerance."""
        latest, value, gradient = self._latest
        return -float(value + gradient @ (weights - latest))

    def sample(self, every: int) -> logit.Loss:
        first, sizes = self.races.first[::every], self.races.sizes[::every]
        rows = rows_between(first, first + sizes)
        return logit.Loss(self.X.take(rows, axis=0), self._y[rows], np.repeat(first, sizes), self.ridge / every)


def _labels(groups: Any) -> Ints:
    if np.ndim(groups) != 1 or pd.isna(labels := np.asarray(groups)).any():
        raise InputError("groups must hold one label for each row, that of its race")
    runs = logit.Races(labels)
    return runs.spread(pd.factorize(labels[runs.first])[0])


def _finishes(y: Any, rows: int, places: int) -> Ints:
    """Finishing positions, 0 for the unplaced."""
    if np.shape(y) != (rows,):
        raise InputError(f"y must hold one value for each of the {rows} rows, but has the shape {np.shape(y)}")
    given = pd.Series(y, copy=False).to_numpy(float, na_value=0)
    finish = given.clip(0, MAX_RUNNERS).astype(np.int8)
    if (finish != given).any() or not (finish == 1).any():
        raise InputError("y must be 1 for winners, and for the others 0 or their finishing position")
    if places > 1 and finish.max() == 1:
        raise InputError(f"places={places} needs finishing positions in y, which marks only the winners")
    return finish


def _design(values: Floats, race: Ints) -> tuple[Floats, Bools]:
    """Differences within the race, then a flag for each column that has unknowns; and which columns those are."""
    races = logit.Races(race)
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = ~np.isfinite(np.ones(len(values), values.dtype) @ values)
    if not gaps.any():
        return values if _needs_no_differences(values[:2000], race[:2000]) else races.differences(values), gaps
    design = np.zeros((len(values), len(gaps) + gaps.sum()))
    design[:, np.flatnonzero(~gaps)] = races.differences(values[:, ~gaps])
    for flag, column in enumerate(np.flatnonzero(gaps), len(gaps)):
        own = values[:, column].astype(float)
        if np.isinf(own).any():
            raise InputError(f"column {column} of X holds an infinite value: use NaN for an unknown one")
        if not (unknown := np.isnan(own)).all():
            design[:, column] = races.centred(own)
            design[:, flag] = unknown
    return design, gaps


def _needs_no_differences(values: Floats, race: Ints) -> bool:
    """Whether each column differs within races by enough, beside its size, to lose nothing to rounding."""
    differences = np.abs(logit.Races(race).differences(values)).max(axis=0)
    return values.dtype == np.float64 and bool((1000 * differences > np.abs(values).max(axis=0)).all())


def _pilot(loss: _InBlocks) -> tuple[Floats, Floats | None]:
    """Weights and a Hessian to begin with, from a sample of the races if they are many and it identifies them all."""
    zeros = np.zeros(loss.X.shape[1])
    if (every := len(loss.races.first) // max(PILOT_RACES, 15 * len(zeros))) < 4:
        return zeros, None
    pilot, rough = loss.sample(every), loss.sample(5 * every)
    weights = logit.minimise(pilot, zeros, tolerance=1e-2, hessian=5 * rough.hessian(zeros))
    hessian = every * pilot.hessian(weights)
    return weights, None if np.isnan(_standard_errors(hessian)).any() else hessian


def _stages(design: Floats, finish: Ints, race: Ints, places: int) -> tuple[Floats, Floats, Ints]:
    """`X, y, groups`, with a race of its own for each place."""
    if places == 1:
        return design, (finish == 1).astype(float), race
    stages = np.arange(min(places, int(np.bincount(race).max())))
    stage, rows = np.nonzero((finish == 0) | (finish > stages[:, None]))
    return design[rows], (finish[rows] == stage + 1).astype(float), stage * len(race) + race[rows]


def _standard_errors(hessian: Floats) -> Floats:
    covariance = logit.pseudo_inverse(hessian)
    identified = np.abs(np.diag(covariance @ hessian) - 1) < 1e-4
    return np.sqrt(np.where(identified, np.diag(covariance), np.nan))
