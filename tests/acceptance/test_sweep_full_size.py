import gymnasium as gym
import pytest

from jockey_env import env_id, run_episode, sweep
from jockey_env.baselines import Reference

pytestmark = pytest.mark.acceptance


def test_on_real_races_more_training_wins_and_the_sweep_reports_what_a_single_run_gives(jra):
    grid = {"training_races": [87, 5_000], "temperature": [1, 3]}
    table = sweep(lambda **setting: Reference("F18", **setting), grid, tune=("2023-11-01", "2023-12-31"), data=jra)
    chosen = table.query("chosen and period == 'test'").iloc[0]
    assert (chosen["training_races"], chosen["temperature"], chosen["races"]) == (5_000, 1, 324)
    alone = run_episode(gym.make(env_id("forecast"), data=jra), Reference("F18", training_races=5_000), 0).summary()
    for name in ("log_gain", "top1", "net", "flat_roi", "kelly_profit"):
        assert chosen[name] == pytest.approx(alone[name], abs=1e-9)
