import numpy as np
import pytest

from jockey_env import InputError, run_episode
from jockey_env.baselines import External, Reference, Strategy
from jockey_env.baselines.reference_features import design
from tests.programs import make


@pytest.mark.parametrize(("name", "calls_a_race"), [("R1", 1), ("R2", 2), ("R3", 3)])
def test_a_reference_learns_from_the_support_races_and_pays_its_way(toy, name, calls_a_race):
    episode = run_episode(make(toy, days=6), Reference(name), seed=0)
    calls = episode.books.groupby("kind")["calls"].sum()
    assert (calls["read"], calls["execution"]) == (40 * (1 + (name == "R3")), 24 * calls_a_race)
    assert episode.summary()["delivered"] == 1
    assert episode.summary()["log_gain"] > 0.1


def test_features_are_z_scored_within_the_race_with_centred_missing_flags(toy):
    env = make(toy, "forecast")
    card = env.unwrapped.call_tool("card", race_id=env.reset(seed=0)[1]["race_ids"][0])
    card["runners"] = card["runners"][:3]
    for runner, draw in zip(card["runners"], (1, None, 5), strict=True):
        runner["facts"]["draw"] = draw
    features = design(card, None, None)
    assert features.shape == (3, 18)
    np.testing.assert_allclose(features[:, [5, 14]], [[-1, -1 / 3], [0, 2 / 3], [1, -1 / 3]])


@pytest.mark.parametrize(
    ("policy", "settings", "cause"),
    [
        (lambda: Reference("R9"), {}, "no reference 'R9'"),
        (lambda: External("market"), {}, "no external reference 'market'"),
        (lambda: Reference("expert"), {"workflow": "forecast"}, "has no expert odds"),
        (lambda: Reference("R2"), {"limits": {"exploration_cells": 8000}}, "cannot buy its 87"),
        (lambda: Strategy("nowhere.py"), {}, "cannot read"),
        (lambda: Strategy({"strategy.py": "def ("}), {}, "was rejected"),
    ],
)
def test_a_reference_that_cannot_run_says_why(toy, policy, settings, cause):
    with pytest.raises(InputError, match=cause):
        run_episode(make(toy, **settings), policy())


def test_with_nothing_to_learn_from_a_reference_delivers_nothing(toy):
    with pytest.warns(UserWarning, match="no reviewed race"):
        episode = run_episode(make(toy, start="2023-12-02"), Reference("R2"))
    assert set(episode.races["delivery"]) == {"no_strategy"}
