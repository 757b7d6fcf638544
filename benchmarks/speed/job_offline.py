"""How long the offline ladder takes to train and run, and whether a day's cost grows with the episode."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from jockey_env import run_episode
from jockey_env.baselines.offline import Offline
from jockey_env.benchmarks.speed.timing import SHARED, Figure, best_of
from jockey_env.sources.table.importing import import_table


def paper_window(scratch: Path, start: str = "2024-01-06", days: int = 10) -> Any:
    """On the real Japanese races if they are here, and else on the built-in world."""
    source, out = SHARED / "data" / "jra", scratch / "jra"
    if source.is_dir() and not out.exists():
        import_table([source], out, "netkeiba")
    return gym.make("JockeyBench-Forecast-v0", data=out if out.exists() else None, start=start, days=days)


def measure(scratch: Path) -> Iterator[Figure]:
    for name, limit in (("FV5", 20), ("boosted", 90)):
        env, policy = paper_window(scratch), Offline(name)
        seconds = best_of(lambda: run_episode(env, policy, seed=0), 1)  # noqa: B023
        yield Figure(f"{name}: train, and run ten days", seconds, "s", at_most=limit)

    clock: list[float] = []
    env = paper_window(scratch, "2019-01-05", 500)
    run_episode(env, Offline("FV5"), seed=0, on_day=lambda _: clock.append(time.process_time()))
    first, last = np.median(np.diff(clock)[:100]), np.median(np.diff(clock)[-100:])
    yield Figure("FV5: one of the first 100 days of 500", 1000 * first, "ms")
    yield Figure("FV5: one of the last 100 days, against one of the first", last / first, "times", at_most=1.5)
