import json
import socket
import weakref

import anyio
import gymnasium as gym
import pytest

from jockey_env.agents import LLMForecaster, ScaffoldDesk
from jockey_env.record.log import Record
from jockey_env.wrappers import FrozenPair
from tests.collector import no_collector
from tests.scripted_server import PREDICT, by_prize, error, in_turn, saves
from tests.toy import START

mcp = pytest.importorskip("mcp")


def session(target, *calls):
    """The tools' names, and the reply to each call, through the SDK's client."""

    async def run():
        async with mcp.Client(target) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            return names, [json.loads((await client.call_tool(*each)).content[0].text) for each in calls]

    return anyio.run(run)


def saving(source):
    return "save_strategy", {"files": {"strategy.py": source}}


@pytest.fixture
def open_desk(toy, tmp_path):
    def opened(workflow="Program", **settings):
        env = gym.make(f"JockeyBench-{workflow}-v0", data=toy, start=START, days=2, **settings)
        return ScaffoldDesk(FrozenPair(env), record=tmp_path / "record")

    return opened


def test_a_whole_trajectory_through_the_sdks_client(open_desk):
    from jockey_env.agents.mcp_server import server_for

    calls = [("instructions", {}), saving(PREDICT), ("end_phase", {}), ("end_phase", {"day": 1}), ("card", {})]
    names, (opening, saved, first, last, late) = session(server_for(open_desk()), *calls)
    assert {"card", "compute", "save_strategy", "end_phase"} <= set(names)
    assert "end_phase(day=0)" in opening["task"]
    assert (saved["accepted"], first["finished"], last["finished"]) == (True, False, True)
    assert {race["delivery"] for race in last["races"]} == {"predictor"}
    assert late["error"] == "the episode is over"


def test_a_restarted_desk_is_as_it_was_left(open_desk, tmp_path):
    desk = open_desk()
    desk.call("history", {})
    desk.call("history", {"limit": "many"})
    desk.call("compute", {"code": "open('weights', 'wb').write(bytes([255, 0])); open('old', 'w')"})
    desk.call(*saving("broken ("))
    desk.call("save_strategy", {"files": {"strategy.py": PREDICT, "old": None}})
    desk.call("end_phase", {})
    desk.call("save_strategy", {"files": {"NOTES.md": "so far so good"}})
    desk.call("results", {})
    before, stored = [desk.call(name, {}) for name in ("status", "instructions")], (tmp_path / "record").read_bytes()
    desk = open_desk()
    assert [desk.call(name, {}) for name in ("status", "instructions")] == before
    assert (tmp_path / "record").read_bytes() == stored
    assert desk.call("results", {})["_cost"]["repeat"]


def test_a_dropped_desk_is_freed_at_once(open_desk):
    with no_collector():
        held = weakref.ref(open_desk())
        assert held() is None


def test_a_repeated_end_of_phase_runs_no_second_day(open_desk):
    desk = open_desk()
    assert desk.call("end_phase", {"day": 0})["day"] == 0
    assert "error" in desk.call("end_phase", {"day": 0})
    assert desk.call("status", {})["days_run"] == 1


@pytest.mark.parametrize("restart", [False, True])
def test_an_interrupted_day_must_be_finished_with_the_same_program(open_desk, server, tmp_path, restart):
    settings = {"workflow": "Adaptive", "forecaster": LLMForecaster(server.model(concurrency=1))}
    server.script = in_turn(error(402, "no credit"), then=saves())
    desk = open_desk(**settings)
    desk.call(*saving(PREDICT))
    assert "later" in desk.call("end_phase", {})["error"]
    assert "interrupted" in desk.call(*saving(by_prize(2)))["error"]
    if restart:
        desk = open_desk(**settings)
    else:
        desk.call("end_phase", {})
    assert desk.call("status", {})["days_run"] == 1
    assert len(Record.load(tmp_path / "record").exchanges()) == 4


def test_mistakes_are_named_before_anything_is_served(cli, toy, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [
            (("--workflow", "forecast"), "program or adaptive"),
            (("--workflow", "adaptive"), "--model"),
            (("--port", taken.getsockname()[1]), "cannot serve on port"),
        ]:
            status, _, errors = cli("mcp", "--data", toy, "--out", tmp_path / "out", *arguments)
            assert (status, cause in errors) == (2, True)
    assert not (tmp_path / "out").exists()
