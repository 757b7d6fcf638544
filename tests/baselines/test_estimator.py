import gymnasium as gym
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from statsmodels.discrete.conditional_models import ConditionalLogit as Peer

from jockey_env.baselines import ConditionalLogit, logit
from jockey_env.errors import InputError
from tests.toy import START

TRUTH = np.array([1.0, -0.5, 0.0])


def races(count=80, seed=0):
    """`X, finish, groups` under Plackett-Luce."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), rng.integers(4, 10, count))
    X = rng.normal(size=(len(groups), 3))
    finish = np.empty(len(groups), int)
    order = np.lexsort([-(X @ TRUTH + rng.gumbel(size=len(groups))), groups])
    finish[order] = np.arange(len(groups)) - groups.searchsorted(groups) + 1
    return X, finish, groups


def assert_agrees_with_statsmodels(model, X, won, groups):
    peer = Peer(won.astype(int), X, groups=groups).fit(method="newton", disp=False)
    np.testing.assert_allclose(model.coef_, peer.params, atol=1e-6)
    np.testing.assert_allclose(model.standard_errors_, peer.bse, rtol=1e-4)
    assert model.log_likelihood_ == pytest.approx(peer.llf)


def test_weights_errors_and_likelihood_are_those_of_statsmodels():
    X, finish, groups = races()
    assert_agrees_with_statsmodels(ConditionalLogit().fit(X, finish == 1, groups), X, finish == 1, groups)


def test_three_places_are_three_races_among_those_left():
    X, finish, groups = races(40)
    stages = [(X[finish >= k], finish[finish >= k] == k, 3 * groups[finish >= k] + k) for k in (1, 2, 3)]
    model = ConditionalLogit(places=3).fit(X, finish, groups)
    assert_agrees_with_statsmodels(model, *map(np.concatenate, zip(*stages, strict=True)))


@pytest.mark.parametrize("rare", [False, True])
def test_a_pilot_sample_does_not_change_the_fit_of_many_races(rare):
    X, finish, groups = races(10_000)
    if rare:
        X[groups % 300 != 1, 1] = 0
        X[:, 1] += 1e-9 * X[::-1, 0]
    model = ConditionalLogit().fit(X, finish, groups)
    assert (np.abs(model.coef_ - logit.fit(X, finish == 1, groups)) < 0.01 * model.standard_errors_).all()
    assert rare or (np.abs(model.coef_ - TRUTH) < 4 * model.standard_errors_).all()


def test_rows_may_come_in_any_order_under_any_labels():
    X, finish, groups = races()
    order = np.random.default_rng(1).permutation(len(X))
    labels = np.array([f"race {each}" for each in groups])[order]
    shuffled = ConditionalLogit().fit(X[order], finish[order], labels).predict_proba(X[order], labels)
    np.testing.assert_allclose(shuffled, ConditionalLogit().fit(X, finish, groups).predict_proba(X, groups)[order])


def test_constant_empty_and_repeated_columns_change_nothing_and_have_no_errors():
    X, finish, groups = races()
    padded = np.column_stack([X, 2 * X[:, 0], 0.1 * groups, np.full(len(X), np.nan)])
    plain, model = ConditionalLogit().fit(X, finish, groups), ConditionalLogit().fit(padded, finish, groups)
    np.testing.assert_allclose(model.predict_proba(padded, groups), plain.predict_proba(X, groups), atol=1e-7)
    np.testing.assert_allclose(model.standard_errors_, [np.nan, *plain.standard_errors_[1:], *[np.nan] * 3], 1e-6)
    assert model.coef_[4:].tolist() == [0, 0]


def test_an_unknown_is_the_races_mean_plus_what_being_unknown_is_worth():
    X, finish, groups = races()
    X[(finish > 3) & (X[:, 2] > 0), 0] = np.nan
    model = ConditionalLogit().fit(X, finish, groups)
    log_p = model.decision_function([[1, 0, 0], [3, 0, 0], [2, 0, 0], [np.nan, 0, 0]], [0] * 4)
    assert log_p[3] - log_p[2] == pytest.approx(model.unknown_coef_[0])
    assert -5 < model.unknown_coef_[0] < -1


@pytest.mark.parametrize("count", [300, 12_000])
def test_the_log_likelihood_is_that_of_the_fitted_weights_under_a_ridge_too(count):
    X, finish, groups = races(count)
    model = ConditionalLogit(ridge=1000, standard_errors=False).fit(X, finish, groups)
    assert model.log_likelihood_ == pytest.approx(model.decision_function(X, groups)[finish == 1].sum(), abs=1e-4)


def test_a_warm_start_reaches_the_same_weights():
    model = ConditionalLogit(ridge=2, warm_start=True).fit(*races(seed=1))
    np.testing.assert_allclose(model.fit(*races()).coef_, clone(model).fit(*races()).coef_, atol=1e-6)


def test_predict_marks_favourites_and_score_is_the_gain_over_uniform():
    X, groups = [[1], [0]] * 4, [0, 0, 1, 1, 2, 2, 3, 3]
    y = [1, 0, 1, 0, 1, 0, 0, 1]
    model = ConditionalLogit().fit(X, y, groups)
    assert model.predict(X, groups).tolist() == [1, 0] * 4
    assert model.score(X, y, groups) == pytest.approx(0.75 * np.log(1.5) + 0.25 * np.log(0.5))


def test_it_learns_from_a_view_and_forecasts_a_frame(toy):
    env = gym.make("JockeyBench-Forecast-v0", data=toy, start=START, days=1).unwrapped
    frame = env.frame(env.reset(seed=0)[0])
    model = ConditionalLogit().fit(*env.view.training())
    race = frame.index.get_level_values("race")
    assert np.bincount(race, model.predict_proba(frame, race)) == pytest.approx(1)
    assert model.coef_[list(frame).index("earned_prize")] > 0


def test_perfect_separation_is_reported():
    with pytest.warns(ConvergenceWarning, match="set ridge"):
        ConditionalLogit().fit([[1], [0]], [1, 0], [0, 0])


@pytest.mark.parametrize(
    ("settings", "changes", "message"),
    [
        ({"ridge": -1}, {}, "ridge must"),
        ({"places": 0}, {}, "places must"),
        ({"places": 3}, {}, "marks only the winners"),
        ({}, {"X": [[np.inf], [0]]}, "infinite"),
        ({}, {"y": [0.5, 0.5]}, "y must be 1"),
        ({}, {"y": [1, 3000]}, "y must be 1"),
        ({}, {"y": [1]}, "each of the 2 rows"),
        ({}, {"groups": [0]}, "groups has 1"),
        ({}, {"groups": [0, None]}, "one label"),
    ],
)
def test_bad_input_is_refused_with_its_cause(settings, changes, message):
    with pytest.raises(InputError, match=message):
        ConditionalLogit(**settings).fit(**{"X": [[1], [0]], "y": [1, 0], "groups": [0, 0]} | changes)
