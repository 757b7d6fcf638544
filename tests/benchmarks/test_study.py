import importlib
import json
import os
import random
import shutil
import sys
import uuid
from pathlib import Path

import pytest

from jockey_env.benchmarks.audit.checks import audit
from jockey_env.benchmarks.study.folder import Folder
from jockey_env.benchmarks.study.running import run_study
from jockey_env.benchmarks.study.settings import read_settings
from jockey_env.errors import InputError
from jockey_env.sandbox.host import Sandbox
from tests.benchmarks.studies import POLICIES, events, model, settings, substance, thorough, toml
from tests.scripted_server import ScriptedServer, by_prize, error, saves
from tests.toy import toy_table, write


@pytest.fixture(scope="module", autouse=True)
def one_helper():
    held = Sandbox.shared("auto")
    yield
    del held


@pytest.fixture
def own(tmp_path, monkeypatch):
    """The name of a module of policies in the current folder."""
    name = f"own_{uuid.uuid4().hex}"
    (tmp_path / f"{name}.py").write_text(POLICIES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return name


def run(given, out, **options):
    return run_study(given, out, **{"jobs": 1, "report": False} | options)


def test_a_study_is_policies_by_workflows_by_repeats_by_windows_by_tariffs(toy, tmp_path, own):
    given = settings(
        toy,
        {"name": "closing-market", "repeats": 1},
        {"name": "noise", "use": f"{own}:noisy", "workflow": ["forecast", "ranking"], "isolated": False},
        start=["2024-01-06", "2024-01-10", "2024-01-13"],
        repeats=2,
        seed=5,
        tariffs={"usual": {}, "no hits": {"hit": 0}},
    )
    trials = run(given, tmp_path / "out").trials
    assert {(each.policy, each.workflow, each.repeat, each.seed, each.start, each.tariff) for each in trials} == {
        (policy, workflow, repeat, 5 + repeat, start, tariff)
        for policy, workflow, repeats in [
            ("closing-market", "forecast", 1),
            ("noise", "forecast", 2),
            ("noise", "ranking", 2),
        ]
        for repeat in range(repeats)
        for start in ("2024-01-06", "2024-01-13")
        for tariff in ("usual", "no hits")
    }
    assert len(trials) == 20
    assert trials == Folder.open(tmp_path / "out").trials
    assert {each.figures["revenue"] for each in trials if (each.workflow, each.tariff) == ("ranking", "no hits")} == {0}
    assert (
        len({each.figures["log_gain"] for each in trials if (each.policy, each.workflow) == ("noise", "forecast")}) == 4
    )


@pytest.mark.parametrize(
    ("rolling", "starts"),
    [
        ({"until": "2024-01-20"}, ["2024-01-06", "2024-01-13"]),
        ({"until": "2030-01-01"}, ["2024-01-06", "2024-01-13", "2024-01-20"]),
        ({"until": "2024-01-14", "stride": 1}, ["2024-01-06", "2024-01-07", "2024-01-13"]),
    ],
)
def test_windows_roll_for_as_long_as_they_end_in_time(toy, tmp_path, rolling, starts):
    assert [each.start for each in run(settings(toy, "R0", **rolling), tmp_path / "out").trials] == starts


@pytest.mark.parametrize("name", ["counting", "Slot", "instance"])
def test_even_without_isolation_each_trajectory_gets_a_fresh_policy(toy, tmp_path, own, name):
    done = run(settings(toy, f"{own}:{name}", repeats=3), tmp_path / "out")
    for trial in done.trials:
        assert done.folder.episode(trial).races.groupby("day")["pick"].unique().map(list).tolist() == [[1], [2]]


def test_what_a_policy_keeps_in_a_module_beside_it_does_not_reach_the_next_trajectory(toy, tmp_path, own):
    (tmp_path / f"{own}_front.py").write_text(f"from {own} import counting\n")
    done = run(settings(toy, f"{own}_front:counting", repeats=2), tmp_path / "out")
    assert [list(done.folder.episode(each).races["pick"].unique()) for each in done.trials] == [[1, 2], [1, 2]]


@pytest.mark.parametrize("jobs", [1, 2])
def test_by_default_not_even_a_module_that_was_imported_before_remembers_a_trajectory(toy, tmp_path, own, jobs):
    sys.path.append(str(tmp_path))
    importlib.import_module(own).seen.append("from this process")
    (tmp_path / f"{own}_front.py").write_text(f"from {own} import counting\n")
    done = run(settings(toy, {"use": f"{own}_front:counting"}, repeats=jobs + 1), tmp_path / "out", jobs=jobs)
    assert [list(done.folder.episode(each).races["pick"].unique()) for each in done.trials] == [[1, 2]] * (jobs + 1)


def test_two_policies_of_one_run_share_no_module(toy, tmp_path, own, cli):
    sys.path.append(str(tmp_path))
    importlib.import_module(own)
    (tmp_path / f"{own}_front.py").write_text(f"from {own} import counting\n")
    policies = ("--policy", f"{own}:counting", "--policy", f"{own}_front:counting")
    first, second = json.loads(cli("run", "--data", toy, "--days", 2, *policies, "--json")[1])
    assert first["log_gain"] == second["log_gain"]


def backing(slot, folder, module):
    """A study whose policy backs one slot, which it takes from a second module beside it."""
    folder.mkdir()
    (folder / f"{module}_slot.py").write_text(f"SLOT = {slot}\n")
    (folder / f"{module}.py").write_text(f"{POLICIES}\nfrom {module}_slot import SLOT\nchosen = Slot(SLOT)\n")
    return folder


def test_each_study_takes_the_modules_beside_its_own_file(toy, tmp_path, own):
    picks = []
    for slot in (1, 2):
        folder = backing(slot, tmp_path / str(slot), f"{own}_same")
        done = run(toml(folder / "study.toml", settings(toy, f"{own}_same:chosen", days=1)), folder / "out")
        picks.append(set(done.folder.episode(done.trials[0]).races["pick"]))
    assert picks == [{2}, {3}]


def test_a_module_beside_the_file_is_never_passed_over_for_one_in_the_current_folder(toy, tmp_path, own):
    sys.path.insert(0, str(tmp_path))
    file = toml(backing(1, tmp_path / "study", own) / "study.toml", settings(toy, f"{own}:noisy"))
    with pytest.raises(InputError, match=f"study/{own}.py is hidden by"):
        run(file, tmp_path / "out")


@pytest.mark.parametrize(("place", "isolated"), [(".", False), ("elsewhere", False), (".", True)])
def test_a_module_that_was_imported_before_an_edit_runs_as_its_file_now_is(
    toy, tmp_path, own, monkeypatch, place, isolated
):
    """Its helper is in a package with no `__init__.py`, and the edit leaves the cached bytecode looking valid."""
    (helper := tmp_path / place / f"{own}_kit" / "slot.py").parent.mkdir(parents=True)
    (tmp_path / place / "other-1.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path / place)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    source = f"from {own}_kit import slot\ndef policy(o, i):\n    return o['runners'].cumsum(axis=1) == slot.NUMBER"
    (tmp_path / place / f"{own}_nb.py").write_text(source)
    helper.write_text("NUMBER = 1")
    imported, written = importlib.import_module(f"{own}_nb"), helper.stat().st_mtime
    for number in (3, 2):
        helper.write_text(f"NUMBER = {number}")
        os.utime(helper, (written, written))
        done = run(settings(toy, {"name": f"{own}_nb:policy", "isolated": isolated}, days=1), tmp_path / str(number))
        assert set(done.folder.episode(done.trials[0]).races["pick"]) == {number}
    assert (sys.modules[f"{own}_nb"], imported.slot.NUMBER) == (imported, 1)


def test_a_policy_of_a_notebook_is_refused_with_the_way_to_name_it(toy, tmp_path):
    with pytest.raises(InputError, match="move the policy into a module"):
        run(settings(toy, "__main__:mine"), tmp_path / "out")
    with pytest.raises(InputError, match="module:Class"):
        run(settings(toy, {"use": dict}), tmp_path / "out")


@pytest.mark.parametrize("policy", [["R0"], "R0", {"name": "R0"}])
def test_policies_may_be_bare_names_or_a_single_table(toy, tmp_path, policy):
    assert [each.policy for each in run(settings(toy) | {"policy": policy}, tmp_path / "out").finished] == ["R0"]


def test_a_policys_own_bug_is_the_users_mistake_and_keeps_its_traceback(toy, tmp_path, own):
    done = run(settings(toy, f"{own}:raising"), tmp_path / "out")
    with pytest.raises(InputError, match=rf"ZeroDivisionError: no luck \({own}.py, line \d+\)"):
        done.raise_for_failures()
    assert "Traceback" in done.failed[0].cause


def test_a_class_gets_its_arguments(toy, tmp_path, own):
    done = run(
        settings(toy, {"use": f"{own}:Slot", "arguments": {"slot": 2}, "isolated": False}, days=1), tmp_path / "out"
    )
    assert set(done.folder.episode(done.trials[0]).races["pick"]) == {3}


def test_a_record_cut_anywhere_resumes_to_the_same_end_and_asks_only_for_what_was_lost(toy, tmp_path, own):
    whole, draw = tmp_path / "whole", random.Random(0)
    with ScriptedServer(thorough) as server:
        given = settings(toy, model(server, workflow="adaptive"), f"{own}:noisy")
        calls = run(given, whole).trials[0].figures["model_calls"]
        assert calls == len(server.requests)
        for attempt in range(3):
            cut = shutil.copytree(whole, tmp_path / f"cut{attempt}", ignore=shutil.ignore_patterns("outcomes"))
            lines = (cut / "manifest.sha256").read_text().splitlines(keepends=True)
            (cut / "manifest.sha256").write_text(lines[-1] + lines[0][:30])
            for trial in (trials := Folder.open(cut).trials):
                content = trial.record.read_bytes()
                trial.record.write_bytes(content[: draw.randrange(len(content))])
            kept = sum(each["kind"] == "exchanged" for each in events(trials[0].record))
            server.requests.clear()
            assert not run(given, cut).failed
            assert len(server.requests) == calls - kept
            assert substance(cut) == substance(whole)
            assert audit(cut).passed


def test_an_outage_fails_one_trajectory_which_then_goes_on_without_paying_again(toy, tmp_path, cli):
    out = tmp_path / "out"
    with ScriptedServer(lambda asked: error(503, "down") if asked.phase == "reflection" else saves()(asked)) as server:
        file = toml(tmp_path / "study.toml", settings(toy, model(server), "closing-market"))
        status, _, said = cli("study", file, "--out", out, "--jobs", 1)
        assert (status, [each.state for each in Folder.open(out).trials]) == (1, ["failed", "finished"])
        assert "1 of 2 trajectories failed" in said
        assert "down" in Folder.open(out).trials[0].cause
        assert (out / "report.html").is_file()
        server.script, server.requests[:] = saves(), []
        assert not run(file, out).failed
        assert [each.phase for each in server.requests] == ["reflection"]
    assert Folder.open(out).trials[0].figures["delivered"] == 1


def test_a_study_stopped_by_its_cap_goes_on_under_a_higher_one(toy, tmp_path):
    with ScriptedServer(saves()) as server:
        priced = model(server, prices={"input": 1000, "output": 0})
        assert "cap" in run(settings(toy, priced | {"max_dollars": 1.5}), tmp_path / "out").failed[0].cause
        [trial] = run(settings(toy, priced | {"max_dollars": 9}), tmp_path / "out").finished
    assert trial.figures["dollars"] == len(server.requests) == 3


def test_a_policy_that_raises_or_kills_its_process_does_not_stop_the_rest(toy, tmp_path, own):
    done = run(settings(toy, f"{own}:dying", f"{own}:raising", f"{own}:noisy"), tmp_path / "out", jobs=2)
    assert [each.state for each in done.trials] == ["failed", "failed", "finished"]
    assert "worker was lost" in done.trials[0].cause
    assert "ZeroDivisionError: no luck" in done.trials[1].cause
    run(settings(toy, f"{own}:noisy"), tmp_path / "here")
    assert done.trials[2].record.read_bytes() == Folder.open(tmp_path / "here").trials[0].record.read_bytes()


def test_a_thread_that_a_policy_leaves_running_does_not_hold_the_study_up(toy, tmp_path, own):
    done = run(settings(toy, {"use": f"{own}:lingering"}), tmp_path / "out")
    assert [each.state for each in done.trials] == ["finished"]


def test_added_policies_and_repeats_extend_a_study_and_run_nothing_twice(toy, tmp_path, own):
    out, file = tmp_path / "out", tmp_path / f"{own}.py"
    [first] = run(settings(toy, f"{own}:noisy"), out).trials
    written = (out / first.outcome_name).stat().st_ino
    file.write_text(f"# A comment.\nimport math\n{POLICIES}\ndef another(observation, info):\n    return math.pi")
    run(settings(toy, "R0", f"{own}:noisy", repeats=2), out)
    run(settings(toy, "closing-market"), out)
    assert [each.state for each in Folder.open(out).trials] == ["finished"] * 5
    assert (out / first.outcome_name).stat().st_ino == written
    assert audit(out).passed


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"tariff": {"cell": 0.02}}, "the tariff 'standard' had cell = 0.01 and now has 0.02"),
        ({"limits": {"execution_calls": 3}}, "execution_calls = 40 and now has 3"),
        ({"days": 3, "start": "2024-01-13"}, "days = 2 and now has 3"),
        ({"seed": 1}, "seed = 0 and now has 1"),
        ({"policy": [{"name": "R0", "use": "R1"}]}, "the policy 'R0' had use = 'R0' and now has 'R1'"),
    ],
)
def test_a_changed_setting_is_refused_by_name_and_changes_nothing(toy, tmp_path, change, named):
    run(settings(toy, "R0"), tmp_path)
    before = {each: each.read_bytes() for each in tmp_path.rglob("[!.]*.*") if each.is_file()}
    with pytest.raises(InputError, match=named):
        run(settings(toy, "R0") | change, tmp_path)
    assert all(each.read_bytes() == content for each, content in before.items())


def test_a_changed_archive_is_refused_and_a_moved_one_is_not(toy, tmp_path):
    run(settings(toy, "R0"), tmp_path / "out")
    with pytest.raises(InputError, match="fingerprint"):
        run(settings(write(toy_table(seed=1), tmp_path / "other").path, "R0"), tmp_path / "out")
    moved = shutil.copytree(toy, tmp_path / "moved")
    run(settings(moved, "R0"), tmp_path / "out")
    assert Folder.open(tmp_path / "out").archive.path == moved


def test_changed_code_is_refused(toy, tmp_path, own):
    (program := tmp_path / "strategy.py").write_text(by_prize(1))
    run(given := settings(toy, "strategy.py", f"{own}:counting", days=1), tmp_path / "out")
    program.write_text(by_prize(2))
    (tmp_path / f"{own}.py").write_text(POLICIES.replace("seen = []", "seen = [1]"))
    with pytest.raises(InputError, match=rf"'{own}:counting', .* edited; .* 'strategy.py', .* edited"):
        run(given, tmp_path / "out")


@pytest.mark.parametrize(
    "source",
    [
        "from {0}_kit.slots import SLOT\ndef policy(observation, info):\n    return observation['runners'] * SLOT",
        "import {0}_kit.slots\ndef policy(observation, info):\n    return observation['runners'] * {0}_kit.slots.SLOT",
        "def policy(observation, info):\n    from {0}_kit import SLOT\n    return observation['runners'] * SLOT",
    ],
)
def test_changed_code_that_a_policy_imports_from_beside_it_is_refused(toy, tmp_path, own, source):
    (tmp_path / f"{own}.py").write_text(source.format(own))
    (kit := tmp_path / f"{own}_kit").mkdir()
    (kit / "__init__.py").write_text("from .slots import SLOT")
    (kit / "slots.py").write_text("SLOT = 1")
    run(given := settings(toy, f"{own}:policy", days=1), tmp_path / "out").raise_for_failures()
    (kit / "slots.py").write_text("# A comment.\nSLOT = 1")
    assert run(given, tmp_path / "out").finished
    (kit / "slots.py").write_text("SLOT = 22")
    with pytest.raises(InputError, match="has been edited"):
        run(given, tmp_path / "out")


def test_a_main_block_is_no_part_of_a_policy(toy, tmp_path, own):
    run(given := settings(toy, f"{own}:noisy"), tmp_path / "out")
    (tmp_path / f"{own}.py").write_text(POLICIES + '\nif __name__ == "__main__":\n    print(noisy, Slot)\n')
    assert len(run(given, tmp_path / "out").finished) == 1


def test_a_policy_that_never_got_going_may_be_corrected(toy, tmp_path, own):
    (program := tmp_path / "strategy.py").write_text("def predict(")
    assert "rejected" in run(settings(toy, "strategy.py", days=1), tmp_path / "out").failed[0].cause
    program.write_text(by_prize(1))
    assert run(settings(toy, "strategy.py", days=1), tmp_path / "out").finished[0].figures["delivered"] == 1
    assert audit(tmp_path / "out").passed


def test_another_server_is_another_policy_unless_the_user_says_that_it_moved(toy, tmp_path):
    with ScriptedServer(saves()) as first, ScriptedServer(saves()) as second:
        run(settings(toy, model(first), days=1), tmp_path)
        with pytest.raises(InputError, match=r"base_url.*--new-urls"):
            run(settings(toy, model(second), days=1), tmp_path)
        with pytest.raises(InputError, match="reasoning_effort = None and now has 'high'"):
            run(settings(toy, model(second, reasoning_effort="high"), days=1), tmp_path, new_urls=True)
        assert len(run(settings(toy, model(second), days=1, repeats=2), tmp_path, new_urls=True).finished) == 2
    assert len(first.requests) == len(second.requests) == 2


def test_two_runs_cannot_write_to_one_folder(toy, tmp_path):
    with Folder.lock(tmp_path, toy), pytest.raises(InputError, match="another run is writing"):
        run(settings(toy, "R0"), tmp_path)
    assert run(settings(toy, "R0"), tmp_path).finished


def test_a_folder_that_holds_other_files_is_left_alone(toy, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"holds report\.html"):
        run(settings(toy, "R0"), tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["report.html"]


def test_going_on_never_gives_an_altered_record_a_new_checksum(toy, tmp_path):
    [trial] = run(given := settings(toy, "closing-market"), tmp_path).trials
    original = trial.record.read_bytes()
    trial.record.write_bytes(original.replace(b"0.", b"0.0", 1))
    (tmp_path / trial.outcome_name).unlink()
    with pytest.raises(InputError, match=f"{trial.key}.jsonl fails its checksum"):
        run(given, tmp_path)
    trial.record.unlink()
    assert run(given, tmp_path).finished[0].record.read_bytes() == original


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_a_dry_run_refuses_the_folders_that_a_run_does(toy, tmp_path, cli, options):
    file = toml(tmp_path / "study.toml", settings(toy, "closing-market"))
    [trial] = run(file, tmp_path / "out").trials
    trial.record.write_bytes(trial.record.read_bytes() + b" ")
    for out, problem in ((file, "is a file"), (file / "out", "is a file"), (tmp_path / "out", "fails its checksum")):
        status, _, said = cli("study", file, "--out", out, *options)
        assert (status, problem in said) == (2, True), said


def test_names_that_differ_only_in_case_or_punctuation_keep_apart_and_inside_the_folder(toy, tmp_path):
    names = ["a/b", "A b", "../../a-b", "馬", "騎手"]
    trials = run(settings(toy, *({"name": name, "use": "R0"} for name in names), days=1), tmp_path).trials
    assert len({each.record.name.lower() for each in trials if each.record.parent == tmp_path / "records"}) == 5


def test_a_dry_run_shows_the_most_calls_and_dollars_and_does_nothing(toy, tmp_path, cli, monkeypatch):
    with ScriptedServer(saves()) as server:
        entry = model(server, workflow=["program", "adaptive"], max_dollars=2.5, api_key_env="STUDY_KEY")
        file = toml(tmp_path / "study.toml", settings(toy, "R1", entry, days=3, repeats=2))
        status, _, said = cli("study", file, "--dry-run")
        assert (status, "STUDY_KEY" in said) == (2, True)
        monkeypatch.setenv("STUDY_KEY", "secret")
        status, shown, _ = cli("study", file, "--out", tmp_path / "out", "--dry-run")
    # Two repeats of 40 + 2 * 20 calls, and with Adaptive of 12 races in two arms besides.
    rows = [line.split() for line in shown.splitlines()]
    assert ["m", "program", "priced", "2", "2", "160", "5.00"] in rows
    assert ["m", "adaptive", "priced", "2", "2", "208", "5.00"] in rows
    assert ["total", "6", "6", "368", "10.00"] in rows
    assert "2024-01-06 (12 races)" in shown
    assert (status, server.requests, (tmp_path / "out").exists()) == (0, [], False)


def test_no_file_of_a_study_holds_the_key(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("STUDY_KEY", "sk-very-secret")
    with ScriptedServer(saves()) as server:
        run(settings(toy, model(server, api_key_env="STUDY_KEY"), days=1), tmp_path)
    assert server.requests[0].headers["authorization"] == "Bearer sk-very-secret"
    assert not any(b"very-secret" in each.read_bytes() for each in tmp_path.rglob("*") if each.is_file())


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"repeat": 2}, "repeat"),
        ({"repeats": 0}, "repeats"),
        ({"repeats": 10**9}, "1,000,000,000 trajectories"),
        ({"days": True}, "days"),
        ({"start": "6 January"}, "YYYY-MM-DD"),
        ({"start": "2031-01-01"}, "no window"),
        ({"stride": 2}, "until"),
        ({"until": "2024-01-06"}, "no window"),
        ({"tariff": {"cells": 1}}, "cells"),
        ({"policy": []}, "policy"),
        ({"policy": [{"name": "R9"}]}, "no policy 'R9'"),
        ({"policy": [{"name": "R0"}, {"name": "R0"}]}, "two policies"),
        ({"policy": [{"name": "R1", "workflow": "forecast"}]}, "program policy"),
        ({"policy": [{"name": "R1", "arguments": {"rigde": 1}}]}, "rigde"),
        ({"policy": [{"name": "R1", "max_dollars": 1}]}, "max_dollars"),
        ({"policy": [{"name": "math:pi"}]}, "not a policy"),
        ({"policy": [{"name": "__main__:Mine"}]}, "move the policy into a module"),
        ({"policy": [{"model": "m", "base_url": "http://127.0.0.1:9/v1", "temperature": 1}]}, "temperature"),
        (
            {"policy": [{"model": "m", "base_url": "http://127.0.0.1:9/v1", "workflow": "ranking"}]},
            "program or adaptive",
        ),
    ],
)
def test_a_mistake_in_the_file_gets_one_line_and_no_folder(toy, tmp_path, cli, change, named):
    status, _, said = cli("study", toml(tmp_path / "s.toml", settings(toy, "R0") | change), "--out", tmp_path / "out")
    assert (status, said.count("\n"), named in said, (tmp_path / "out").exists()) == (2, 1, True, False), said


def test_a_file_saved_on_windows_with_bare_dates_and_relative_paths_is_read(toy, tmp_path):
    shutil.copytree(toy, tmp_path / "archive")
    text = 'data = "archive"\r\nstart = 2024-01-07\r\ndays = 1\r\n[[policy]]\r\nname = "r0"\r\n'
    (tmp_path / "study.toml").write_bytes(text.encode("utf-8-sig"))
    assert run(tmp_path / "study.toml", tmp_path / "out").finished[0].start == "2024-01-07"


def test_a_folder_of_a_later_format_is_refused(toy, tmp_path):
    run(settings(toy, "R0"), tmp_path)
    (tmp_path / "study.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="upgrade"):
        Folder.open(tmp_path)


def test_the_example_is_a_study_file():
    given, folder = read_settings(Path(__file__).parents[2] / "examples" / "study.toml")
    assert [each.recipe(folder).definition()["use"] for each in given.policy][:2] == ["R0", "R1"]
