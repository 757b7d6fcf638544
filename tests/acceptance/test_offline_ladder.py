"""The offline ladder on the real races of January to June 2024, whose first ten days are the paper's."""

import gymnasium as gym
import numpy as np
import pytest

from jockey_env.baselines import ConditionalLogit, Offline

pytestmark = pytest.mark.acceptance


@pytest.fixture(scope="module")
def gains(jra):
    """Each model's log gain on the paper's races, and on the half year."""
    env = gym.make("JockeyBench-Forecast-v0", data=jra, start="2024-01-06", days=53).unwrapped
    env.reset(seed=0)
    runs = [(Offline(name), env.fork(), []) for name in ("F18", "FAGENT", "FV5", "boosted")]
    for policy, fork, _ in runs:
        policy.start(fork)
    for _ in range(53):
        for policy, fork, days in runs:
            info = fork.step(policy.act(None, {}))[4]
            days += [info["log_gain"]] * int(info["races"])
    assert all(len(days) == 1800 for _, _, days in runs)
    return {policy.name: np.array([np.mean(days[:324]), np.mean(days)]) for policy, _, days in runs}


def test_fv5_and_boosted_beat_the_papers_best_factual_model(gains):
    assert (gains["FV5"] >= [0.61, 0.57]).all()
    assert (gains["boosted"] >= [0.65, 0.61]).all()


def test_the_ladder_rises_and_stays_below_the_closing_market(gains):
    assert (np.diff([0.4, *(each[1] for each in gains.values()), 0.719]) > 0).all()


def test_the_estimator_works_on_a_views_training_data_as_it_comes(jra):
    env = gym.make("JockeyBench-Forecast-v0", data=jra, start="2024-01-06", days=1).unwrapped
    env.reset(seed=0)
    X, y, groups = env.view.training(last=9000)
    old = groups < 6000
    assert ConditionalLogit().fit(X[old], y[old], groups[old]).score(X[~old], y[~old], groups[~old]) > 0.35
