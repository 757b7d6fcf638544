"""The future cannot be seen."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from jockey_env.archive.clock import MINUTES_A_DAY, Clock
from jockey_env.protocol.trajectory import Trajectory
from tests.future import as_netkeiba, leaks, moment_in
from tests.programs import make
from tests.toy import toy_table

TABLE = as_netkeiba(toy_table(weeks=6, races_a_day=3))


@pytest.mark.parametrize(("workflow", "gate"), [("forecast", "card"), ("program", "card"), ("program", "result")])
@settings(max_examples=4, phases=[Phase.generate])
@given(first=st.integers(4, 7), steps=st.integers(0, 3), seed=st.integers(0, 1000))
def test_rewriting_the_unpublished_changes_nothing_seen(tmp_path_factory, workflow, gate, first, steps, seed):
    moment = moment_in(TABLE, first, steps, gate)
    assert leaks(TABLE, moment, seed, workflow, tmp_path_factory.mktemp("future")) == []


@pytest.mark.parametrize(
    ("gate", "days_early", "noticed_in"), [("result_gate", 1, "results"), ("review_gate", 5, "view")]
)
def test_the_same_test_fails_when_a_gate_is_moved(tmp_path, monkeypatch, gate, days_early, noticed_in):
    right = getattr(Clock, gate)
    monkeypatch.setattr(Clock, gate, lambda clock, day: right(clock, day) - days_early * MINUTES_A_DAY)
    found = leaks(TABLE, moment_in(TABLE, 6, 1, "card"), 0, "forecast", tmp_path)
    assert any(name.startswith(noticed_in) for name in found)


def test_the_same_test_fails_when_the_desk_is_moved_to_the_card_gate(tmp_path, monkeypatch):
    monkeypatch.setattr(Trajectory, "desk_view", property(lambda trajectory: trajectory.view))
    assert any(
        name.startswith("card") for name in leaks(TABLE, moment_in(TABLE, 6, 1, "result"), 0, "program", tmp_path)
    )


def test_reflection_cannot_read_tomorrows_card(toy):
    env, arrays = make(toy), make(toy, "forecast")
    tomorrow = env.reset(seed=0)[1]["race_ids"][0]
    arrays.reset(seed=0)
    for _ in range(2):
        desk = env.unwrapped.desk
        refusals = [desk.call("card", race_id=race) for race in (tomorrow, "r_0000000000000001")]
        assert refusals[0]["error"] == refusals[1]["error"]
        assert refusals[0]["_cost"] == refusals[1]["_cost"]
        assert "no such race" in desk.call("compute", code=f"sdk.call('card', race_id={tomorrow!r})")["error"]
        assert desk.call("history", limit=1)["examples"][0]["labels"] is not None
        assert "runners" in arrays.unwrapped.desk.call("card", race_id=tomorrow)
        tomorrow = env.step("")[-1]["race_ids"][0]
        arrays.step(np.zeros((4, 8)))
