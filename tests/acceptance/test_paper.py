"""The paper's figures, on its own 324 races."""

import json

import gymnasium as gym
import numpy as np
import pytest

from jockey_env import run_episode
from jockey_env.baselines import Reference
from jockey_env.wrappers import FrozenPair, KellySettlement, Ledger

pytestmark = pytest.mark.acceptance


@pytest.fixture(scope="module")
def market(jra):
    return run_episode(gym.make("JockeyBench-Forecast-v0", data=jra), Reference("closing-market"), seed=0)


def test_the_window_holds_the_papers_races(market):
    races, runners = market.races, market.runners
    assert (races["date"].nunique(), len(races), len(runners), runners["started"].sum()) == (10, 324, 4568, 4548)
    assert str(races["date"].max().date()) == "2024-02-03"
    january = races.loc[races["date"] < "2024-02", "race_id"]
    assert (len(january), runners["race_id"].isin(january).sum()) == (288, 4088)


def test_the_closing_market_scores_as_published(market):
    summary = market.summary()
    assert [round(summary[name], 4) for name in ("log_gain", "top1", "top3", "flat_roi")] == [
        0.7567,
        0.3395,
        0.5144,
        -0.1938,
    ]
    assert round(market.races["place_profit"].sum() / market.races["place_stake"].sum(), 4) == -0.1741
    assert summary["fields"] == 41


def test_a_uniformly_random_pick_loses_as_published(jra):
    env = gym.make("JockeyBench-Ranking-v0", data=jra)
    slots = [run_episode(env, lambda *_, slot=slot: np.eye(18)[[slot] * 36]) for slot in range(18)]
    # A slot beyond the field is a flat race, and no pick of that runner.
    picked = [episode.races.where(episode.races["delivery"] == "predictor") for episode in slots]
    profit, stake = (np.nansum([races[column] for races in picked], axis=0) for column in ("flat_profit", "flat_stake"))
    assert round((profit / stake).mean(), 4) == -0.3822


def test_r2_pays_and_scores_as_published(jra):
    env = gym.make("JockeyBench-Program-v0", data=jra, start="2024-01-06", days=10)
    episode = run_episode(Ledger(KellySettlement(FrozenPair(env))), Reference("R2"), seed=0)
    summary, books = episode.summary(), episode.books
    assert summary["fee"] == pytest.approx(4932.8, rel=0.005)
    before_cpu = (books["fee"] - books["cpu_fee"]).groupby(books["kind"]).sum()
    assert [round(before_cpu[kind], 1) for kind in ("read", "execution")] == [1177.7, 3707.6]
    assert (round(before_cpu["validation"]), round(before_cpu.sum(), 1)) == (46, 4931.5)
    assert summary["log_gain"] > 0.30
    assert (summary["delivered"], set(episode.days["revision_gain"])) == (1, {0})


def test_r0_scores_and_pays_exactly_nothing(jra, cli):
    status, out, _ = cli("run", "--policy", "R0", "--data", jra, "--json")
    (row,) = json.loads(out)
    assert (status, [row[name] for name in ("races", "log_gain", "revenue", "fee", "net")]) == (0, [324, 0, 0, 0, 0])
