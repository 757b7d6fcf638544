import math
import statistics

import numpy as np
import pytest

from jockey_env import InputError
from jockey_env.benchmarks import analysis
from jockey_env.benchmarks.study.running import run_study


def run(toy, out, policy="closing-market", **settings):
    settings = {"data": str(toy), "days": 2, "policy": [{"name": policy, "isolated": False}], **settings}
    return run_study(settings, out, jobs=1, progress=False, report=False)


def test_a_race_that_two_windows_share_is_one_race(toy, tmp_path):
    run(toy, tmp_path, start=["2024-01-06", "2024-01-07"])
    quality = analysis.quality(tmp_path)
    assert quality["races"].item() == 3 * 4
    assert analysis.stability(tmp_path)["log_gain"].item() == quality["log_gain"].item()


def test_another_seed_is_refused_in_a_new_window_too(toy, tmp_path):
    run(toy, tmp_path, start="2024-01-06")
    with pytest.raises(InputError, match="had seed = 0 and now has 7"):
        run(toy, tmp_path, start="2024-01-13", seed=7)


def test_the_sd_between_repeats_is_pooled_by_degrees_of_freedom(toy, tmp_path):
    variances = []
    for start, repeats in (("2024-01-06", 2), ("2024-01-13", 4)):
        done = run(toy, tmp_path, "tests.benchmarks.test_windows_of_a_study:at_random", start=start, repeats=repeats)
        variances.append(statistics.variance(trial.figures["log_gain"] for trial in done.finished))
    assert analysis.quality(tmp_path)["repeat_sd"].item() == pytest.approx(
        math.sqrt((variances[0] + 3 * variances[1]) / 4)
    )


def at_random(observation, info):
    return np.random.random((4, 8))
