"""The ladder on the built-in world. `python -m tests.sources.world.ladder` prints the tables of docs/world.md."""

from itertools import pairwise

import gymnasium as gym
import pandas as pd
from scipy.stats import norm

from jockey_env import run_episode
from jockey_env.baselines import Reference

RUNGS = ["R0", "R1", "R2", "expert", "pre-race-market", "closing-market", "oracle"]
HALF_YEAR = {"start": "2024-01-06", "days": 53}


def climb(**window):
    """Each rung's scores, a row a race that was run."""
    scores = {}
    for name in RUNGS:
        policy = Reference(name)
        with gym.make(f"JockeyBench-{policy.workflow.title()}-v0", **window) as env:
            races = run_episode(env, policy, seed=0).races
        scores[name] = races.loc[races.scored, ["log_gain", "expected_log_gain", "regret"]]
    return pd.concat(scores, axis=1).swaplevel(axis=1)


def races_to_separate(scores):
    """For neighbouring rungs: the races that a paired two-sided 5% test needs for a power of 80%, by either score."""
    rows = {}
    for lower, upper in pairwise(RUNGS):
        realised, expected = (scores[name][upper] - scores[name][lower] for name in ("log_gain", "expected_log_gain"))
        # Both scores have the same mean, which the expected one measures better.
        needed = [
            ((norm.ppf(0.975) + norm.ppf(0.8)) * each.std() / expected.mean()) ** 2 for each in (realised, expected)
        ]
        rows[f"{lower}, {upper}"] = [expected.mean(), *needed, needed[0] / needed[1]]
    return pd.DataFrame.from_dict(rows, orient="index", columns=["difference", "realised", "expected", "ratio"])


if __name__ == "__main__":
    half_year = climb(**HALF_YEAR)
    for scores in (climb(), half_year):
        print(f"{len(scores)} races", scores.mean().unstack(0).loc[RUNGS].round(3), sep="\n")
    print(races_to_separate(half_year).round(3))
