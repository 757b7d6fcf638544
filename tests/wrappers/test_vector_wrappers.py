import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from hypothesis import given
from hypothesis import strategies as st

from jockey_env import InputError, env_id, wrappers
from jockey_env.wrappers.vector import FlatSettlement, KellySettlement, Ledger
from tests.toy import START, toy_table, write
from tests.twins import ANY_WINDOW, assert_same_run, scripts, twins

FORECAST = env_id("forecast")
POOLS, STAKES = ["win", "PLACE", "win"], [None, 300, 200]
BANKROLLS, CAPS = [100_000, 900, 5e6], [0.01, 1.0, 0.2]


def wrapped_twins(mode=AutoresetMode.NEXT_STEP, pays=None, **settings):
    def wrap(env, place):
        env = wrappers.FlatSettlement(env, POOLS[place], STAKES[place], pays == "flat")
        env = wrappers.KellySettlement(env, BANKROLLS[place], CAPS[place], pays == "kelly")
        return wrappers.Ledger(env, pays == "ledger")

    native, peer = twins("forecast", 3, mode, wrap, reward="log_gain", **settings)
    native = KellySettlement(Ledger(native, pays == "ledger"), BANKROLLS, np.array(CAPS), pays == "kelly")
    return FlatSettlement(native, POOLS, STAKES, pays == "flat"), peer


@given(
    mode=st.sampled_from(AutoresetMode),
    pays=st.sampled_from([None, "flat", "kelly", "ledger"]),
    start=st.sampled_from([START, ANY_WINDOW]),
    script=scripts,
)
def test_each_environment_settles_as_its_own_single_wrappers_would(toy, mode, pays, start, script):
    assert_same_run(*wrapped_twins(mode, pays, data=toy, start=start, days=3), script)


def test_final_odds_stand_in_for_dividends_on_windows_of_their_own(tmp_path):
    archive = write(toy_table().drop(columns="win_dividend"), tmp_path / "archive")
    assert_same_run(*wrapped_twins(data=archive, start=ANY_WINDOW, days=3), ["step"] * 5)


def test_the_books_add_up_to_gymnasiums_episode_returns(toy):
    ledger = Ledger(gym.make_vec(FORECAST, 3, data=toy, start=ANY_WINDOW, days=3))
    envs = RecordEpisodeStatistics(ledger)
    envs.reset(seed=0)
    for _ in range(7):
        *_, info = envs.step(envs.action_space.sample())
    assert len(ledger.books) == 9
    np.testing.assert_allclose(ledger.books.groupby("env")["net"].sum(), info["episode"]["r"])
    np.testing.assert_allclose(info["net"], info["episode"]["r"])


@pytest.mark.parametrize(
    ("wrap", "cause"),
    [
        (lambda envs: KellySettlement(envs, cap=[0.1, 0.2, 0.3]), "cap must be one value or 2"),
        (lambda envs: KellySettlement(envs, cap=[0.1, 2]), "cap from 0 to 1"),
        (lambda envs: FlatSettlement(envs, pool=["win", "exacta"]), "exacta"),
        (lambda envs: FlatSettlement(envs, stake=[100, 0]), "positive"),
        (lambda envs: Ledger(FlatSettlement(envs, as_reward=True), as_reward=True), "only one wrapper"),
    ],
)
def test_bad_settings_are_refused_when_built(toy, wrap, cause):
    with pytest.raises(InputError, match=cause):
        wrap(gym.make_vec(FORECAST, 2, data=toy, days=2))


def test_an_unsuitable_environment_is_refused(toy):
    with pytest.raises(InputError, match="needs probabilities"):
        KellySettlement(gym.make_vec(env_id("ranking"), 2, data=toy, days=2))
    with pytest.raises(InputError, match="wrappers="):
        Ledger(gym.make_vec(FORECAST, 2, "sync", data=toy, days=2))


def test_a_wrapper_that_missed_days_says_so_rather_than_report_part_of_an_episode(toy):
    envs = gym.make_vec(FORECAST, 2, data=toy, days=3)
    envs.reset(seed=0)
    envs.step(envs.action_space.sample())
    with pytest.raises(InputError, match="reset after wrapping"):
        Ledger(envs).step(envs.action_space.sample())


@pytest.mark.parametrize("name", ["Ledger", "Flatten"])
def test_a_single_wrapper_on_a_vector_environment_names_its_twin(toy, name):
    with pytest.raises(ValueError, match=r"jockey_env\.wrappers\.vector"):
        getattr(wrappers, name)(gym.make_vec("JockeyBench-Forecast-v0", 2, data=toy, days=2))
