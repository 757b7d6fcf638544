"""The native vector environment beside Gymnasium's own, to be run in step."""

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import strategies as st

from jockey_env import env_id

ANY_WINDOW = ("2023-12-02", "2024-01-21")
scripts = st.lists(
    st.sampled_from(["step"] * 6 + ["reset", "reseed", "reset some", "reseed some"]), min_size=5, max_size=12
)


def twins(workflow, count, mode=AutoresetMode.NEXT_STEP, wrap=lambda env, place: env, **settings):
    def single(place):
        return lambda: wrap(gym.make(env_id(workflow), **settings), place)

    peer = SyncVectorEnv([single(place) for place in range(count)], autoreset_mode=mode)
    return gym.make_vec(env_id(workflow), count, autoreset_mode=mode, **settings), peer


def assert_same_run(native, peer, script):
    rng, count = np.random.default_rng(len(script)), peer.num_envs

    def reset(seed=None, **options):
        assert_same(native.reset(seed=seed, options=dict(options)), peer.reset(seed=seed, options=dict(options)))

    reset(len(script))
    for move in script:
        if move == "step":
            action = _action(rng, peer.action_space)
            assert_same(native.step(action), stepped := peer.step(action))
            if peer.autoreset_mode == AutoresetMode.DISABLED and stepped[2].any():
                reset(reset_mask=stepped[2])
            continue
        seeds = [[None, 7, 2**63 + 5][rng.integers(3)] for _ in range(count)] if "reseed" in move else None
        mask = (rng.random(count) < 0.3) | (np.arange(count) == rng.integers(count))
        reset(seeds, **({"reset_mask": mask} if "some" in move else {}))


def _action(rng, space):
    """With flat races, empty races, ties and runners given nothing."""
    values = rng.uniform(space.low, space.high).astype(rng.choice(["f4", "f8"]))
    kind = rng.integers(6, size=(*space.shape[:-1], 1))
    return np.select([kind == 0, kind == 1, kind == 2], [0 * values, 0 * values + 0.5, values.round()], values)


def assert_same(ours, theirs, where=""):
    """Equal to the last bit, in type and shape too."""
    assert type(ours) is type(theirs), where
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), where
        for name in theirs:
            assert_same(ours[name], theirs[name], f"{where}/{name}")
    elif isinstance(theirs, np.ndarray) and theirs.dtype != object:
        np.testing.assert_array_equal(ours, theirs, where, strict=True)
    elif isinstance(theirs, tuple | list | np.ndarray):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other, where)
    else:
        assert ours == theirs, where
