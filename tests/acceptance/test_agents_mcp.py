"""`jockeybench mcp` as a process of its own, through the SDK's client."""

import json
import re
import subprocess
import sys

import pytest

from jockey_env.benchmarks.study.folder import Folder
from tests.agents import conftest
from tests.agents.test_mcp import mcp, saving, session
from tests.scripted_server import PREDICT, by_prize, saves
from tests.toy import START

pytestmark = pytest.mark.acceptance
play, server = conftest.play, conftest.server
COMMAND = ["-m", "jockey_env.benchmarks.cli", "mcp", "--start", START, "--days", "2"]


def test_a_whole_trajectory_over_stdio_with_a_new_server_for_each_phase(toy, tmp_path, play):
    arguments = [*COMMAND, "--data", str(toy), "--out", str(tmp_path / "out"), "--name", "mine"]
    target = mcp.StdioServerParameters(command=sys.executable, args=arguments)
    names, (opening, _, first) = session(target, ("instructions", {}), saving(by_prize(-1)), ("end_phase", {}))
    assert {"card", "compute", "save_strategy", "end_phase"} <= set(names)
    assert "end_phase(day=0)" in opening["task"]
    _, (reflection, _, last, late) = session(
        target, ("instructions", {}), saving(PREDICT), ("end_phase", {"day": 1}), ("end_phase", {})
    )
    assert by_prize(-1) in reflection["workspace"]
    assert (first["finished"], last["finished"], late["error"]) == (False, True, "the episode is over")

    (trial,) = Folder.open(tmp_path / "out").trials
    same = play(saves(by_prize(-1), PREDICT), days=2, env={"limits": None})
    assert (trial.policy, trial.outside, trial.state) == ("mine", True, "finished")
    assert trial.figures["revenue"] == same.summary()["revenue"]
    assert trial.figures["revision_gain"] == pytest.approx(same.days["revision_gain"].mean())
    assert last["ledger"]["cells"] == same.books["cells"].sum()
    for race in same.races.query("day == 1")["race_id"]:
        assert race not in json.dumps([first, reflection])


def test_the_adaptive_workflow_over_http(toy, server):
    more = ["--data", toy, "--port", "0", "--workflow", "adaptive", "--model", "scripted", "--base-url", server.url]
    with subprocess.Popen([sys.executable, *COMMAND, *more], stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/mcp", process.stderr.readline())[0]
            _, (*_, last) = session(url, saving(PREDICT), ("end_phase", {}), ("end_phase", {}))
        finally:
            process.terminate()
        assert "scaffold (outside scaffold)" in process.stderr.read()
    assert {race["delivery"] for race in last["races"]} == {"predictor"}
    assert len(server.requests) == 8
