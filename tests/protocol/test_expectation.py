from math import log

import numpy as np
import pandas as pd
import pytest

from jockey_env import run_episode
from jockey_env.baselines import Reference
from tests.programs import make
from tests.toy import START, write


@pytest.fixture
def known_truth(tmp_path):
    race = {"number": [1, 2, 3], "finish": [2, 1, np.nan], "abnormal": [0, 0, 1], "true_probability": [0.75, 0.25, 0]}
    table = pd.DataFrame(race).assign(race_id=1, horse_id=range(3), date=pd.Timestamp(START))
    return make(write(table, tmp_path / "a", simulated=True).path, "forecast", days=1, reward="expected_log_gain")


def test_expected_log_gain_weights_each_winner_by_its_true_chance(known_truth):
    episode = run_episode(known_truth, lambda *_: np.array([[3, 2, 5]]))
    expected = 0.75 * log(1.96 * 0.6 + 0.02) + 0.25 * log(1.96 * 0.4 + 0.02)
    best = 0.75 * log(1.96 * 0.75 + 0.02) + 0.25 * log(1.96 * 0.25 + 0.02)
    assert episode.days["reward"].item() == pytest.approx(expected)
    assert [episode.summary()[name] for name in ("expected_log_gain", "regret")] == pytest.approx(
        [expected, best - expected]
    )


def test_the_oracle_has_no_regret(known_truth):
    assert run_episode(known_truth, Reference("oracle")).summary()["regret"] == pytest.approx(0, abs=1e-12)
