import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.special import softmax

from jockey_env import InputError, env_id, run_episode
from jockey_env.wrappers import Flatten
from tests.toy import START


@pytest.fixture
def make(toy):
    return lambda workflow="forecast": gym.make(env_id(workflow), data=toy, start=START, days=2)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("workflow", ["forecast", "ranking"])
def test_both_spaces_are_flat_bounded_float32_boxes(make, workflow):
    env = Flatten(make(workflow))
    check_env(env, skip_render_check=True)
    for space in (env.observation_space, env.action_space):
        assert len(space.shape) == 1 and space.dtype == np.float32 and space.is_bounded()


def test_values_are_z_scores_within_each_race_and_the_races_own_fields_survive(make):
    env, plain = Flatten(make()), make()
    slots, observation = env.reset(seed=0)[0].reshape(env.shape), plain.reset(seed=0)[0]
    frame, runners = plain.unwrapped.frame(observation).astype(float), observation["runners"]
    names = list(frame.columns)
    for name in ("earned_prize", "start1_finish", "start1_last3f_tenths_sec", "blinkers"):
        expected = frame[name].groupby("race").transform(lambda race: (race - race.mean()) / race.std(ddof=0))
        np.testing.assert_allclose(slots[runners, names.index(name)], expected.fillna(0), atol=1e-6)
    np.testing.assert_allclose(np.sinh(slots[runners, names.index("distance")]), frame["distance"], rtol=1e-5)
    np.testing.assert_array_equal(slots[runners, len(names) : -1], frame.notna())
    assert slots[runners, -1].all() and not slots[~runners].any()


def test_without_standardising_the_cards_are_as_they_were(make):
    env = Flatten(make(), standardise=False)
    cards = make().reset(seed=0)[0]["cards"]
    np.testing.assert_array_equal(env.reset(seed=0)[0].reshape(env.shape)[..., : cards.shape[-1]], cards)


def test_a_forecast_is_the_softmax_of_the_sharpened_action(make):
    env = Flatten(make(), sharpness=2)
    action = np.linspace(-1, 1, env.action_space.shape[0])
    runners = run_episode(env, lambda observation, info: action, seed=0).runners
    np.testing.assert_allclose(runners["probability"][:8], softmax(2 * action[:8]))


def test_the_zero_action_is_uniform(make):
    env = Flatten(make())
    assert run_episode(env, lambda observation, info: np.zeros(env.action_space.shape)).summary()["log_gain"] == 0


def test_mistakes_are_named(make):
    with pytest.raises(InputError, match="array action"):
        Flatten(make("program"))
    with pytest.raises(InputError, match="sharpness"):
        Flatten(make(), sharpness=0)
    env = Flatten(make())
    env.reset(seed=0)
    with pytest.raises(InputError, match="shape"):
        env.step(np.zeros(env.shape[:2]))
    with pytest.raises(InputError, match="infinity"):
        env.step(np.full(env.action_space.shape, np.inf))
