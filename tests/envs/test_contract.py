"""What holds for every id, bare and wrapped."""

import subprocess
import sys
import warnings
import weakref
from functools import partial, reduce
from itertools import permutations

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, scalar_dtypes

from jockey_env import InputError, Policy, run_episode
from jockey_env.baselines import Reference
from jockey_env.wrappers import FlatSettlement, FrozenPair, KellySettlement, Ledger
from tests.collector import no_collector
from tests.programs import BY_NUMBER, BY_PRIZE, make

WRAPPERS = {
    "program": (FrozenPair, KellySettlement, FlatSettlement, Ledger),
    "adaptive": (FrozenPair, KellySettlement, FlatSettlement, Ledger),
    "forecast": (KellySettlement, FlatSettlement, Ledger),
    "ranking": (FlatSettlement, Ledger),
}
WEIGHTS = np.arange(32, dtype=np.float32).reshape(4, 8) / 32
ACTIONS = {
    "program": BY_PRIZE,
    "adaptive": BY_PRIZE.replace("predict", "acquire"),
    "forecast": WEIGHTS,
    "ranking": WEIGHTS,
}


def wrapped(toy, workflow, order=None, **settings):
    return reduce(
        lambda env, wrap: wrap(env), WRAPPERS[workflow] if order is None else order, make(toy, workflow, **settings)
    )


def play(env, workflow, seed=0):
    return [env.reset(seed=seed), *(env.step(ACTIONS[workflow]) for _ in range(2))]


@pytest.mark.parametrize("workflow", WRAPPERS)
def test_gymnasiums_checker_passes_bare_and_wrapped_in_every_order(toy, workflow):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", message=".*(different from the unwrapped|symmetric and normalized)")
        check_env(make(toy, workflow, tariff=None, render_mode="ansi").unwrapped)
        for order in permutations(WRAPPERS[workflow]):
            check_env(wrapped(toy, workflow, order, tariff=None), skip_render_check=True)


@pytest.mark.parametrize("workflow", WRAPPERS)
def test_all_but_cpu_time_repeats_whatever_the_wrappers_order(toy, workflow):
    orders = (WRAPPERS[workflow], WRAPPERS[workflow][::-1])
    runs = [play(wrapped(toy, workflow, order, start=("2023-12-16", "2024-01-21")), workflow) for order in orders]
    for step in (*runs[0], *runs[1]):
        step[-1].pop("cpu_seconds", None)
    assert data_equivalence(*runs, exact=True)
    assert runs[0][1][1] != 0


@pytest.mark.parametrize("workflow", WRAPPERS)
@pytest.mark.parametrize("vector", [gym.vector.SyncVectorEnv, gym.vector.AsyncVectorEnv])
def test_gymnasiums_vector_envs_give_what_single_envs_do(toy, workflow, vector):
    envs = vector([partial(wrapped, toy, workflow, days=2)] * 2)
    envs.reset(seed=0)
    assert [reply["phase"] for reply in envs.call("call_tool", "status")] == ["exploration"] * 2
    batch = [envs.step((ACTIONS[workflow],) * 2) for _ in range(3)]
    envs.close()
    for step, (observation, reward, ended, _, info) in enumerate(play(wrapped(toy, workflow, days=2), workflow, 1)[1:]):
        assert (batch[step][1][1], batch[step][2][1], batch[step][4]["net"][1]) == (reward, ended, info["net"])
        np.testing.assert_array_equal(batch[step][0]["cards"][1], observation["cards"])
    assert batch[2][0]["runners"].any()


def test_windows_are_drawn_from_the_seed_and_lie_between_the_dates(toy):
    env = make(toy, "forecast", start=("2023-12-16", "2023-12-31"), days=4)

    def dates(seed):
        return tuple(run_episode(env, lambda *_: WEIGHTS, seed).races["date"].iloc[[0, -1]].dt.strftime("%d"))

    assert {dates(seed) for seed in range(20)} == {("16", "24"), ("17", "30"), ("23", "31")}
    assert dates(3) == dates(3)


@pytest.mark.parametrize(
    ("start", "days", "first"), [(None, 6, "2024-01-06"), (None, 7, "2023-12-31"), ("2024-01-02", 1, "2024-01-06")]
)
def test_a_window_starts_on_the_default_day_the_next_race_day_or_as_late_as_fits(toy, start, days, first):
    assert run_episode(make(toy, "forecast", start=start, days=days), lambda *_: WEIGHTS).summary()["start"] == first


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"data": "nowhere"}, "no archive at"),
        ({"start": "2020-01-01"}, "from 2023-12-02 to 2024-01-21"),
        ({"start": "2024-01-20"}, "no window of 3 race days"),
        ({"start": ("2024-01-07", "2024-01-06")}, "fits between"),
        ({"start": "6 January"}, "YYYY-MM-DD"),
        ({"days": 0}, "days must be"),
        ({"fields": ["drow"]}, "did you mean 'draw'"),
        ({"fields": ["final_odds"]}, "unknown field"),
        ({"starts": -1}, "starts must be"),
        ({"reward": "profit"}, "reward must be"),
        ({"reward": "expected_log_gain"}, "needs a simulated world"),
        ({"tariff": {"cells": 1}}, "bad tariff: cells"),
        ({"limits": {"cpu_seconds": -1}}, "bad limits: cpu_seconds"),
        ({"limits": {"memory_bytes": 2**63}}, "bad limits: memory_bytes"),
        ({"sandbox": False}, "sandbox must be"),
        ({"forecaster": print}, "Adaptive"),
    ],
)
def test_a_bad_argument_is_named(toy, settings, cause):
    with pytest.raises(InputError, match=cause):
        make(**{"data": toy, **settings})


@pytest.mark.parametrize(
    "action", [WEIGHTS[0], WEIGHTS * np.nan, WEIGHTS - 1, WEIGHTS + np.inf, "text", None, [[1], []]]
)
def test_a_malformed_array_changes_nothing(toy, action):
    env = wrapped(toy, "forecast")
    expected = play(wrapped(toy, "forecast"), "forecast")[1]
    env.reset(seed=0)
    with pytest.raises(ValueError, match="the action"):
        env.step(action)
    assert data_equivalence(env.step(WEIGHTS), expected, exact=True)


@pytest.mark.parametrize("workflow", ["forecast", "ranking", "program"])
@given(action=arrays(scalar_dtypes(), st.just((4, 8)) | array_shapes()))
def test_any_array_is_scored_finitely_or_refused(toy, workflow, action):
    env = make(toy, workflow).unwrapped
    env.reset(seed=0)
    try:
        assert np.isfinite(env.step(action)[1])
    except InputError:
        assert env.desk.call("status")["days_run"] == 0


def test_a_step_after_the_end_is_refused(toy):
    env = make(toy, "forecast", days=2)
    *_, (observation, _, terminated, _, info) = play(env, "forecast")
    assert (terminated, observation["runners"].any(), info["race_ids"]) == (True, False, [])
    with pytest.raises(InputError, match="call reset"):
        env.step(WEIGHTS)


def test_a_fork_goes_its_own_way(toy):
    env = FrozenPair(make(toy))
    env.reset(seed=0)
    env.step(BY_NUMBER)
    revised, same = env.unwrapped.fork(), KellySettlement(FrozenPair(env.unwrapped.fork()))
    assert FrozenPair(revised).step(BY_PRIZE)[-1]["revision_gain"] != 0
    revised.close()
    info, forked = env.step("")[-1], same.step("")[-1]
    assert (info["revision_gain"], info["fee"], info["log_gain"]) == (0, 0, forked["log_gain"])
    unforked = run_episode(make(toy, days=2), lambda *_: BY_NUMBER, 0).summary()
    assert forked["bankroll"] == 100_000 + unforked["kelly_profit"]


def test_render_shows_the_last_day(toy):
    env = make(toy, "forecast", render_mode="ansi")
    (_, first), (*_, coming), _ = play(env, "forecast")
    assert "2 of 3 race days run" in env.render()
    assert coming["race_ids"][0] in env.render()
    assert first["race_ids"][0] not in env.render()


def test_action_from_follows_the_frame(toy):
    env = make(toy, "forecast")
    observation, _ = env.reset(seed=0)
    action = env.unwrapped.action_from(env.unwrapped.frame(observation)["draw"])
    np.testing.assert_array_equal(action, np.arange(1, 9) * observation["runners"])
    np.testing.assert_array_equal(
        env.unwrapped.action_from(env.unwrapped.frame(observation)["draw"].sort_values()), action
    )
    with pytest.raises(InputError, match="a value for each"):
        env.unwrapped.action_from([1, 2])


def test_a_priced_policy_is_not_shown_the_observation(toy):
    class Priced(Policy):
        access = "priced"

        def act(self, observation, info):
            return "" if observation is None else BY_NUMBER

    summary = run_episode(make(toy), Priced()).summary()
    assert (summary["policy"], summary["access"], summary["delivered"]) == ("Priced", "priced", 0)


def test_a_policy_for_another_workflow_is_refused(toy):
    with pytest.raises(InputError, match="needs JockeyBench-Program-v0"):
        run_episode(make(toy, "forecast"), Reference("R2"))


def test_importing_loads_no_heavy_library():
    code = "import sys, jockey_env; print(*{'pandas', 'scipy', 'pyarrow', 'pydantic', 'openai'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda env: env.reset(options={"recrod": "file"}), "not 'recrod'"),
        (lambda env: env.reset(options={"record": True}), "a file's path"),
        (lambda env: env.view.entries(since="2024-01-01"), "a day_index"),
        (lambda env: env.view.training(last=2.5), "a number of races"),
    ],
)
def test_a_mistaken_call_is_named_and_the_episode_goes_on(toy, mistake, cause):
    env = make(toy, "forecast").unwrapped
    env.reset(seed=np.int64(1))
    with pytest.raises(InputError, match=cause):
        mistake(env)
    assert env.step(WEIGHTS)[-1]["races"] == 4


@pytest.mark.parametrize(("workflow", "action"), [("program", BY_PRIZE), ("forecast", np.ones((4, 8)))])
def test_a_finished_episode_is_freed_without_the_cycle_collector(toy, workflow, action):
    # In a process that holds many objects the collector seldom runs, and old records would pile up.
    env = make(toy, workflow)
    env.reset()
    env.step(action)
    records = [weakref.ref(each.results.record) for each in (env.unwrapped, env.unwrapped.fork())]
    with no_collector():
        env.reset()
        assert [record() for record in records] == [None, None]
