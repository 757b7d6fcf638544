import copy
import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from hypothesis import given, settings
from hypothesis import strategies as st

from jockey_env import InputError, env_id
from jockey_env.envs.vector.env import JockeyVectorEnv
from tests.toy import START
from tests.twins import ANY_WINDOW, assert_same, assert_same_run, scripts, twins

FORECAST = env_id("forecast")
PROGRAM = """
def {entry}(sdk, context):
    numbers = context["runner_numbers"]
    shares = [(place + 1) ** {power} for place in range(len(numbers))]
    return {{"probabilities": {{number: share / sum(shares) for number, share in zip(numbers, shares)}}}}
"""


@settings(max_examples=60)
@given(
    workflow=st.sampled_from(["forecast", "ranking"]),
    count=st.integers(1, 4),
    mode=st.sampled_from(AutoresetMode),
    start=st.sampled_from([START, None, ANY_WINDOW]),
    days=st.integers(1, 3),
    reward=st.sampled_from(["net", "log_gain"]),
    starts=st.integers(0, 2),
    script=scripts,
)
def test_results_are_those_of_gymnasiums_own_vector_env(toy, workflow, count, mode, script, **settings):
    native, peer = twins(workflow, count, mode, data=toy, tariff={"hit": 30, "smoothing": 0.1}, **settings)
    assert isinstance(native, JockeyVectorEnv)
    assert_same_run(native, peer, script)


@pytest.mark.parametrize("start", [None, ("2023-01-01", "2023-12-31")])
def test_results_are_the_same_on_full_cards_under_the_expected_reward(start):
    native, peer = twins("forecast", 3, start=start, days=2, reward="expected_log_gain")
    assert_same_run(native, peer, ["step"] * 5)


@pytest.mark.parametrize("start", [START, ("2016-01-01", "2023-12-31")])
def test_results_are_the_same_on_real_races(jra, start):
    assert_same_run(*twins("forecast", 3, data=jra, start=start), ["step"] * 13)


def test_one_window_is_observed_without_copies_and_cannot_be_spoiled(toy):
    observation, _ = gym.make_vec(FORECAST, 64, data=toy, days=2).reset(seed=0)
    for values in observation.values():
        assert np.shares_memory(values[0], values[63])
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 0


def test_changing_what_was_returned_does_not_change_what_follows(toy):
    envs = gym.make_vec(FORECAST, 3, data=toy, days=2, start=ANY_WINDOW)
    action = envs.action_space.sample()
    first = envs.reset(seed=0), envs.step(action)
    kept = copy.deepcopy(first)
    for returned in first:
        returned[0]["cards"][:] = -1
        returned[0]["runners"][:] = False
        returned[-1]["race_ids"][0].clear()
    first[1][-1]["finish"][:] = 1
    assert_same((envs.reset(seed=0), envs.step(action)), kept)


def test_a_deep_copy_runs_on_by_itself(toy):
    envs = gym.make_vec(FORECAST, 2, data=toy, days=2, start=ANY_WINDOW)
    envs.reset(seed=0)
    twin, action = copy.deepcopy(envs), envs.action_space.sample()
    assert_same([twin.step(action) for _ in range(4)], [envs.step(action) for _ in range(4)])


def test_spaces_equal_gymnasiums_batched_spaces(toy):
    envs = gym.make_vec(env_id("ranking"), 3, data=toy, days=2)
    assert envs.observation_space == batch_space(envs.single_observation_space, 3)
    assert envs.action_space == batch_space(envs.single_action_space, 3)
    assert envs.reset(seed=0)[0] in envs.observation_space
    assert envs.action_space.sample() in envs.action_space
    assert envs.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinity"), (-1, "negative")])
def test_a_bad_action_leaves_every_episode_as_it_was(toy, value, cause):
    native, peer = twins("forecast", 3, data=toy, days=2)
    native.reset(seed=0), peer.reset(seed=0)
    good = native.action_space.sample()
    bad = good.copy()
    bad[2, 0, 0] = value
    with pytest.raises(ValueError, match=cause):
        native.step(bad)
    with pytest.raises(ValueError, match="shape"):
        native.step(good[0])
    assert_same(native.step(good), peer.step(good))


def test_the_action_of_a_step_that_resets_is_ignored(toy):
    envs = gym.make_vec(FORECAST, 2, data=toy, days=1)
    first, _ = envs.reset(seed=0)
    envs.step(envs.action_space.sample())
    observation, rewards, *_ = envs.step(np.full(envs.action_space.shape, np.nan))
    assert_same(observation, first)
    assert not rewards.any()


def test_stepping_needs_an_episode(toy):
    envs = gym.make_vec(FORECAST, 2, data=toy, days=1, autoreset_mode="Disabled")
    action = envs.action_space.sample()
    with pytest.raises(gym.error.ResetNeeded, match="call reset first"):
        envs.step(action)
    with pytest.raises(gym.error.ResetNeeded, match="every environment"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    envs.reset()
    envs.step(action)
    with pytest.raises(gym.error.ResetNeeded, match="autoreset is off"):
        envs.step(action)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"num_envs": 0}, "num_envs"),
        ({"autoreset_mode": "soon"}, "NextStep"),
        ({"workflow": "program"}, "sync"),
        ({"render_mode": "ansi"}, "sync"),
        ({"reward": "profit"}, "reward must be"),
    ],
)
def test_bad_settings_are_refused(toy, settings, cause):
    with pytest.raises(InputError, match=cause):
        JockeyVectorEnv(data=toy, days=2, **settings)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"seed": [1]}, "list of 2"),
        ({"seed": -1}, "seed"),
        ({"seed": 0.5}, "seed"),
        ({"options": {"reset_mask": np.array([0, 1])}}, "booleans"),
        ({"options": {"record": "file"}}, "no record"),
        ({"options": {"start": "2024-01-13"}}, "not 'start'"),
    ],
)
def test_a_bad_reset_is_refused(toy, arguments, cause):
    with pytest.raises(InputError, match=cause):
        gym.make_vec(FORECAST, 2, data=toy, days=2).reset(**arguments)


@pytest.mark.parametrize(("workflow", "mode"), list(itertools.product(["program", "adaptive"], ["sync", "async"])))
def test_programs_run_in_gymnasiums_own_vector_envs(toy, workflow, mode):
    entry = {"program": "predict", "adaptive": "acquire"}[workflow]
    envs = gym.make_vec(env_id(workflow), 2, mode, data=toy, start=START, days=1)
    try:
        observation, _ = envs.reset(seed=0)
        assert all("_cost" in reply for reply in envs.call("call_tool", "history", limit=1))
        *_, terminated, _, info = envs.step(tuple(PROGRAM.format(entry=entry, power=power) for power in (1, 2)))
    finally:
        envs.close()
    arrays = gym.make_vec(FORECAST, 2, data=toy, start=START, days=1)
    arrays.reset(seed=0)
    places = np.arange(1, 9) * observation["runners"][0]
    np.testing.assert_allclose(info["race_log_gain"], arrays.step([places, places**2])[-1]["race_log_gain"], atol=1e-12)
    assert terminated.all() and info["accepted"].all() and (info["fee"] > 0).all()
