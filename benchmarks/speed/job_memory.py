"""What an environment adds to a process's private memory, and what a long episode costs a day."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jockey_env.benchmarks.speed.timing import Figure, best_of
from jockey_env.envs.single import JockeyEnv
from jockey_env.sources.locate import locate
from jockey_env.wrappers import FlatSettlement, KellySettlement, Ledger

_PRIVATE = """
import re, gymnasium, jockey_env

def private_kb():
    return int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1])

before = private_kb()
env = gymnasium.make("JockeyBench-Forecast-v0")
_, info = env.reset(seed=0)
while info["race_ids"]:
    env.unwrapped.desk.call("history", limit=8, include_form=5)
    info = env.step(env.action_space.sample())[-1]
print(private_kb() - before)
"""


def measure(scratch: Path) -> Iterator[Figure]:
    entries = len(locate(None).index.entry_race)
    added = int(subprocess.check_output([sys.executable, "-c", _PRIVATE])) / 1000
    yield Figure(f"private memory that an env on {entries:,} entries adds", added, "MB", at_most=150)
    short, long = _seconds_a_day(10, episodes=100), _seconds_a_day(1000, episodes=1)
    yield Figure("a day of a 1,000-day episode, over a day of a 10-day one", long / short, "x", at_most=1.1)


def _seconds_a_day(days: int, episodes: int) -> float:
    bare = JockeyEnv("forecast", start=("2013-01-01", "2024-06-30"), days=days)
    env, action = Ledger(KellySettlement(FlatSettlement(bare))), np.random.default_rng(0).random(bare.archive.shape)

    def run() -> None:
        for seed in range(episodes):
            env.reset(seed=seed)
            for _ in range(days):
                env.step(action)

    return best_of(run, 3) / (days * episodes)
