"""The ladder over the built-in world's last six months."""

import numpy as np
import pytest

from tests.sources.world.ladder import HALF_YEAR, RUNGS, climb, races_to_separate

pytestmark = pytest.mark.acceptance


@pytest.fixture(scope="module")
def scores():
    return climb(**HALF_YEAR)


@pytest.mark.parametrize("score", ["log_gain", "expected_log_gain"])
def test_the_ladder_is_in_the_real_order(scores, score):
    means = scores[score].mean()
    assert means["R0"] == 0
    assert (np.diff(means) > 0).all()
    assert 0.25 <= means["R2"] <= 0.40


@pytest.mark.parametrize("rung", RUNGS[1:])
def test_expected_log_gain_is_log_gain_without_the_luck(scores, rung):
    luck = scores.log_gain[rung] - scores.expected_log_gain[rung]
    assert abs(luck.mean()) < 3 * luck.sem()


def test_only_the_oracle_has_no_regret(scores):
    assert scores.regret["oracle"].abs().max() < 1e-6
    assert (scores.regret.drop(columns="oracle").mean() > 0.05).all()


def test_expected_log_gain_separates_every_pair_in_far_fewer_races(scores):
    assert (races_to_separate(scores).ratio > 4).all()
