import ast
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from jockey_env.baselines import logit


def ragged(seed, races=30, features=3):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(races), rng.integers(1, 9, races))
    # Some races get a dead heat, and some no winner.
    return rng.normal(size=(len(groups), features)), (rng.random(len(groups)) < 0.25) * 1.0, groups


@given(st.integers(0, 999), st.sampled_from([0, 2.5]))
def test_gradient_and_hessian_are_the_objectives_finite_differences(seed, ridge):
    X, y, groups = ragged(seed)
    loss, weights = logit.Loss(X, y, groups, ridge, counts=1 + groups % 3), np.array([0.3, -1.0, 0.6])

    def value(at):
        return loss.value_and_gradient(at)[0]

    def gradient(at):
        return loss.value_and_gradient(at)[1]

    np.testing.assert_allclose(gradient(weights), approx_fprime(weights, value), atol=1e-4)
    np.testing.assert_allclose(loss.hessian(weights), approx_fprime(weights, gradient), atol=1e-4)


def test_dead_heaters_share_one_win():
    # The first runner wins twice and dead-heats once: 2.5 wins to 0.5.
    weights = logit.fit([[1], [0]] * 3, [1, 0, 1, 0, 1, 1], [0, 0, 1, 1, 2, 2])
    assert weights == pytest.approx([np.log(5)])


def test_the_penalty_is_ridge_times_the_squared_weights():
    (weight,) = logit.fit([[1], [0]], [1, 0], [0, 0], ridge=5)
    assert 10 * weight == pytest.approx(1 / (1 + np.exp(weight)))


@pytest.mark.parametrize("start", [[0.1, 0.1, 0.1], [900, -900, 900]])
def test_the_start_does_not_change_the_fit(start):
    np.testing.assert_allclose(logit.fit(*ragged(1), start=start), logit.fit(*ragged(1)), atol=1e-6)


def test_units_and_offsets_of_columns_do_not_matter():
    X, y, groups = ragged(2)
    units = np.array([1e-6, 1, 1e6])
    np.testing.assert_allclose(logit.fit(X * units + [0, 1e8, 0], y, groups) * units, logit.fit(X, y, groups), 1e-5)


def test_softmax_survives_huge_utilities():
    probabilities = logit.softmax([1e4, 1e4 + np.log(3), -1e4, 0, -1e4], [7, 7, 3, 5, 5])
    assert probabilities == pytest.approx([0.25, 0.75, 1, 1, 0])


def test_no_races_give_zero_weights():
    assert logit.fit(np.empty((0, 2)), [], []).tolist() == [0, 0]


def test_the_core_imports_only_numpy():
    nodes = list(ast.walk(ast.parse(Path(logit.__file__).read_text())))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    assert {name.split(".")[0] for name in modules} == {"numpy"}
