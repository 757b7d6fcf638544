import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from jockey_env.benchmarks.study.folder import Folder
from jockey_env.sandbox import host
from tests.benchmarks.studies import settings, toml
from tests.scripted_server import ScriptedServer, by_prize, error, saves
from tests.toy import START, toy_table

KEYS = {"policy", "races", "log_gain", "top1", "top3", "revenue", "fee", "net", "flat_roi", "kelly_profit"}


@pytest.fixture
def run(cli, toy):
    return lambda *arguments: cli("run", "--data", toy, "--days", 2, *arguments)


def test_json_is_an_object_a_policy_and_the_ladder_shares_one_helper(run, monkeypatch):
    started = []
    monkeypatch.setattr(host.Sandbox, "_shared", type(host.Sandbox._shared)())
    monkeypatch.setattr(host, "Forker", lambda *given, real=host.Forker: started.append(1) or real(*given))
    status, shown, _ = run("--json")
    found = {each["policy"]: each for each in json.loads(shown)}
    assert (status, list(found), len(started)) == (0, ["R0", "R1", "R2", "R3", "closing-market"], 1)
    assert all(each.keys() >= KEYS for each in found.values())
    races = toy_table().query(f"'{START}' <= date <= '2024-01-07' and abnormal != 1").groupby("race_id")
    shares = [(len(race), (1 / race["final_odds"].iloc[0]) / (1 / race["final_odds"]).sum()) for _, race in races]
    assert found["closing-market"]["log_gain"] == pytest.approx(
        np.mean([np.log(0.98 * n * p + 0.02) for n, p in shares])
    )


def test_out_writes_a_study_that_the_study_command_extends(run, cli, toy, tmp_path):
    out, policy = tmp_path / "out", ("--policy", "closing-market", "--json")
    assert run(*policy)[:2] == run(*policy, "--out", out)[:2]
    assert (out / "report.html").is_file()
    file = toml(tmp_path / "study.toml", settings(toy, "closing-market", repeats=2))
    status, _, said = cli("study", file, "--out", out, "--jobs", 1)
    assert (status, "1 of 2 trajectories have already finished" in said) == (0, True)
    assert cli("audit", out)[0] == 0


@pytest.mark.parametrize(("workflow", "api"), [("program", "chat"), ("adaptive", "responses")])
def test_a_model_runs_paired_and_shows_phase_fees_and_spend(run, workflow, api):
    options = ["--workflow", workflow, "--prices", "2,10", "--extra", '{"temperature": 0.5}', "--json"]
    with ScriptedServer(saves(by_prize(-1), by_prize(1))) as server:
        status, shown, said = run("--model", "m", "--base-url", server.url, *options, *["--api", api] * (api != "chat"))
    [found] = json.loads(shown)
    assert (status, found["policy"], found["revision_gain"] > 0) == (0, "m", True)
    assert {(each.api, each.body["temperature"]) for each in server.requests} == {(api, 0.5)}
    # Each reply counts 1,000 tokens in and 100 out.
    assert found["dollars"] == pytest.approx(0.003 * len(server.requests))
    assert "m: day 1/2 exploration: fees 0.0, 0 model calls" in said
    assert "2 model calls, 2,200 tokens, $0.0060" in said
    assert "day 2/2 reflection" in said


def test_a_models_replies_are_kept_without_out_and_not_paid_for_twice(run):
    with ScriptedServer(saves(by_prize(-1), by_prize(1))) as server:
        model = ("--model", "m", "--base-url", server.url, "--json")
        _, shown, said = run(*model)
        asked = len(server.requests)
        assert run(*model, "--out", said.splitlines()[0].partition("--out ")[2])[:2] == (0, shown)
        assert len(server.requests) == asked > 0


def test_an_outage_is_never_scored(run, tmp_path):
    with ScriptedServer(lambda request: error(503, "down")) as server:
        model = ("--model", "m", "--base-url", server.url, "--retries", 0)
        for stored in ((), ("--out", tmp_path)):
            status, shown, said = run(*model, *stored)
            assert (status, shown, "down" in said) == (1, "", True)
    assert Folder.open(tmp_path).trials[0].state == "failed"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("--policy", "R9"), "no policy 'R9'"),
        (("--policy", "absent.py"), "cannot read the program"),
        (("--policy", "absent:thing"), "cannot load"),
        (("--policy", "mine.py:Thing"), "as in mine:Thing"),
        (("--policy", "oracle"), "true"),
        (("--start", "soon"), "YYYY-MM-DD"),
        (("--sandbox", "no"), "sandbox"),
        (("--base-url", "http://127.0.0.1:9/v1"), "--model"),
        (("--model", "m", "--base-url", "http://127.0.0.1:9/v1", "--prices", "2"), "--prices"),
        (("--model", "m", "--base-url", "http://127.0.0.1:9/v1", "--extra", "{"), "--extra"),
        (("--model", "m", "--base-url", "http://127.0.0.1:9/v1", "--api-key-env", "ABSENT_KEY"), "ABSENT_KEY"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(run, arguments, named):
    status, shown, said = run(*arguments)
    assert (status, shown, said.count("\n"), named in said) == (2, "", 1, True), said


def test_run_loads_nothing_that_only_models_reports_or_clusters_need(toy):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    code += "; from jockey_env.benchmarks.cli import main; main()"
    command = [sys.executable, "-c", code, "run", "--data", toy, "--days", "1", "--policy", "closing-market"]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "pandas" in loaded
    assert not loaded & {"openai", "matplotlib", "distributed", "joblib", "sklearn", "jinja2"}


MISTAKES = """
import numpy as np
from jockey_env import Policy

class Late(Policy):
    def __init__(self, day=1):
        self.left = day

    def act(self, observation, info):
        self.left -= 1
        return observation["runners"] * (np.nan if self.left < 0 else 1)

class Unready(Policy):
    def start(self, env):
        pass

    def act(self, observation, info):
        return self.env.action_from([])

class Broken:
    def __init__(self):
        {}["key"]

def coder(observation, info):
    return "def predict(sdk, context): 1 / 0"

class Leaving:
    def __init__(self):
        raise SystemExit

class Misspelt(Policy):
    def action(self, observation, info): ...

def short(observation): ...

def talking(observation, info):
    print("thinking")
    return observation["runners"]
"""


@pytest.fixture
def mistakes(tmp_path, monkeypatch):
    (tmp_path / "mistakes.py").write_text(MISTAKES)
    monkeypatch.chdir(tmp_path)


def test_one_bad_policy_is_named_with_its_day_and_costs_no_other_its_row(run, mistakes):
    status, shown, said = run("--policy", "mistakes:Late", "--policy", "R0", "--json")
    assert (status, [each["policy"] for each in json.loads(shown)]) == (2, ["R0"])
    assert said.startswith("jockeybench: mistakes:Late: after 1 race day, the action holds NaN")
    assert run("--policy", "mistakes:Late", "--arguments", '{"day": 2}')[0] == 0


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("Unready", "as by `super().start(env)` (mistakes.py, line 18)"),
        ("Broken", "KeyError: 'key' (mistakes.py, line 22)"),
        ("Leaving", "SystemExit:  (mistakes.py, line 29)"),
        ("Misspelt", "has `act(observation, info)`"),
        ("short", "short must take (observation, info)"),
        ("coder", '`workflow = "program"`'),
    ],
)
def test_a_mistake_in_a_policy_gets_one_line_that_places_it(run, mistakes, name, named):
    status, _, said = run("--policy", f"mistakes:{name}")
    assert (status, said.count("\n"), named in said) == (2, 1, True), said


@pytest.mark.parametrize("others", [[], ["--policy", "mistakes:Late"]], ids=["here", "isolated"])
def test_what_a_policy_prints_stays_out_of_the_json(toy, mistakes, others):
    command = ["run", "--data", toy, "--days", "1", "--json", "--policy", "mistakes:talking", *others]
    ran = subprocess.run([sys.executable, "-m", "jockey_env.benchmarks.cli", *command], capture_output=True, check=True)
    assert (json.loads(ran.stdout)[0]["policy"], b"thinking" in ran.stderr) == ("mistakes:talking", True)


def test_the_table_says_why_no_program_was_accepted(run, mistakes):
    shown = run("--policy", "mistakes:coder", "--workflow", "program")[1]
    assert "had every program rejected, last with: ZeroDivisionError" in shown


def test_a_policys_file_given_as_a_program_is_told_how_to_name_it(run, mistakes):
    status, _, said = run("--policy", "mistakes.py")
    assert (status, "module:Class" in said) == (2, True)


def test_the_table_says_why_races_failed_and_that_their_picks_were_luck(run, tmp_path):
    (program := tmp_path / "shy.py").write_text(
        "def predict(sdk, context):\n"
        "    assert sdk.call('card', race_id=context['race_id'])['day_index'] < 0, 'too \\x1b late'\n"
        "    return {'ranking': context['runner_numbers']}"
    )
    [found] = json.loads(run("--policy", program, "--json")[1])
    assert found["failed_races"] >= found["races"] > 0
    shown = run("--policy", program, "--policy", "closing-market")[1]
    assert f"failed in {found['failed_races']} races, first with: AssertionError: too   late" in shown
    assert f"hits and returns are luck: {program}.\n" in shown


def test_a_report_says_what_it_left_out(run, cli, tmp_path):
    run("--policy", "R0", "--policy", "closing-market", "--out", tmp_path / "out")
    assert cli("report", tmp_path / "out")[2] == ""
    with Folder.open(tmp_path / "out").trials[0].record.open("a") as record:
        record.write(" ")
    said = cli("report", tmp_path / "out")[2]
    assert "1 of 2 trajectories" in said
    assert "damaged" in said


def test_the_version_is_the_packages(cli):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert cli("--version")[:2] == (0, f"{project['version']}\n")
