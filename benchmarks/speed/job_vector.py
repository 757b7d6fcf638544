"""The native vector environment beside Gymnasium's `SyncVectorEnv` of the single one, on the built-in world."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from jockey_env import env_id, run_episode, sweep, wrappers
from jockey_env.archive.clock import date_of
from jockey_env.benchmarks.speed.timing import Race, best_of
from jockey_env.sources.locate import locate
from jockey_env.wrappers import vector

DAYS = 10
WRAPPERS = ("FlatSettlement", "KellySettlement", "Ledger")


def measure(scratch: Path) -> Iterator[Race]:
    yield _race("Forecast, one window", 256, target=30)
    yield _race("Ranking, one window", 256, "ranking", target=30)
    yield _race("Forecast, one window, bets and ledger", 256, wrapped=WRAPPERS, target=30)
    yield _race("Forecast, own windows", 256, start=("2023-01-01", "2023-12-31"))
    yield _race("Forecast, one window", 8)
    yield _sweep(64)


def _race(
    job: str,
    count: int,
    workflow: str = "forecast",
    wrapped: tuple[str, ...] = (),
    target: float | None = None,
    **settings: Any,
) -> Race:
    """The time of a step, with its share of the reset. Both find the days already read."""
    singles = [getattr(wrappers, name) for name in wrapped]
    peer = gym.make_vec(env_id(workflow), count, "sync", wrappers=singles, disable_env_checker=True, **settings)
    actions = np.random.default_rng(0).random((DAYS, *(peer.action_space.shape or ())), np.float32)

    def native() -> gym.vector.VectorEnv:
        envs = gym.make_vec(env_id(workflow), count, **settings)
        for name in wrapped:
            envs = getattr(vector, name)(envs)
        return envs

    def episode(envs: gym.vector.VectorEnv) -> list[np.ndarray]:
        envs.reset(seed=0)
        return [envs.step(action)[1] for action in actions]

    np.testing.assert_array_equal(episode(native()), episode(peer))
    ours, theirs = (best_of(partial(episode, envs)) for envs in (native(), peer))
    return Race(f"a step of {count} envs: {job}", "SyncVectorEnv", ours / DAYS, theirs / DAYS, target)


def _sweep(count: int) -> Race:
    def by_number(power: float) -> Any:
        return lambda observation, info: (1 + observation["runners"].cumsum(axis=-1)) ** power

    def one_by_one() -> list[float]:
        envs = [gym.make(env_id("forecast"), start=start, disable_env_checker=True) for start in starts]
        return [run_episode(env, by_number(power), 0).summary()["log_gain"] for env in envs for power in powers]

    def swept() -> Any:
        return sweep(by_number, {"power": powers}, periods[0], periods[1])

    powers, race_days = np.linspace(-1, 1, count), locate(None).race_days
    periods = [(date_of(race_days[first]), date_of(race_days[first + DAYS - 1])) for first in (-2 * DAYS, -DAYS)]
    starts = [start for start, _ in periods]
    np.testing.assert_allclose(swept()["log_gain"], one_by_one(), atol=1e-12)
    return Race(f"a sweep of {count} settings", "run_episode for each", best_of(swept, 3), best_of(one_by_one, 2))
