import json
import shutil

import pytest

from jockey_env.benchmarks.audit.checks import audit
from jockey_env.benchmarks.policies.names import env_for
from jockey_env.benchmarks.study.contents import Plan, Terms
from jockey_env.benchmarks.study.folder import Folder
from jockey_env.benchmarks.study.headlines import figures
from jockey_env.benchmarks.study.running import run_study
from jockey_env.envs.policy import run_episode
from jockey_env.sandbox.host import Sandbox
from tests.benchmarks.studies import forge_manifest, model, settings, thorough
from tests.scripted_server import ScriptedServer, by_prize
from tests.toy import START, toy_table, write


@pytest.fixture(scope="module")
def original(toy, tmp_path_factory):
    out, held = tmp_path_factory.mktemp("audited"), Sandbox.shared("auto")
    with ScriptedServer(thorough) as server:
        given = settings(toy, model(server, workflow=["program", "adaptive"]), "closing-market", "R2")
        run_study(given, out, jobs=1, report=False).raise_for_failures()
    yield out
    del held


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "study")


def forge(out, change, number=0):
    """Alters a record, and then its figures and the manifest to match, as a careful cheat would."""
    folder = Folder.open(out)
    trial = folder.trials[number]
    lines = [json.loads(line) for line in trial.record.read_text().splitlines()]
    change(lines)
    trial.record.write_text("".join(json.dumps(line) + "\n" for line in lines))
    (out / trial.outcome_name).write_text(json.dumps({"state": "finished", "figures": figures(folder.episode(trial))}))
    forge_manifest(out)
    return trial.record_name


def find(lines, kind, arm="A", day=0):
    return next(line for line in lines[1:] if (line["kind"], *line["at"][:2]) == (kind, arm, day))


def test_an_unaltered_study_passes_with_its_programs_run_again(out, cli):
    status, shown, _ = cli("audit", out, "--execute")
    reads = sum(each.read_text().count('"digest":') for each in out.glob("records/*"))
    assert (status, f"Passed: 4 trajectories, {reads} reads" in shown) == (0, True), shown


def test_one_altered_byte_fails_the_audit_which_names_the_record(out, cli):
    record = Folder.open(out).trials[3].record
    record.write_bytes(record.read_bytes().replace(b'"output":""', b'"output":" "', 1))
    status, shown, said = cli("audit", out)
    assert (status, shown) == (1, f"records/{record.name}: fails its checksum\n")
    assert record.name in said


@pytest.mark.parametrize("name", ["study.json", "records/m_program*", "outcomes/m_program*", "manifest.sha256"])
@pytest.mark.parametrize("harm", ["delete", "cut"])
def test_a_lost_or_cut_file_fails_the_audit(out, name, harm):
    file = next(out.glob(name))
    file.unlink() if harm == "delete" else file.write_bytes(file.read_bytes()[:-40])
    [named] = {each.file for each in audit(out).findings}
    assert named == ("study.json" if name == "manifest.sha256" else str(file.relative_to(out)))


def test_a_trial_dropped_from_the_study_is_missed(out):
    content, dropped = json.loads((out / "study.json").read_text()), Folder.open(out).trials[0]
    (out / "study.json").write_text(json.dumps(content | {"plans": content["plans"][1:]}))
    forge_manifest(out)
    assert {each.file for each in audit(out).findings} == {dropped.record_name, dropped.outcome_name}


def test_a_better_figure_than_the_record_gives_is_found(out):
    file = out / Folder.open(out).trials[0].outcome_name
    content = json.loads(file.read_text())
    content["figures"]["fee"] -= 1e-6
    file.write_text(json.dumps(content))
    forge_manifest(out)
    assert "its fee is" in audit(out).findings[0].problem


def test_a_figure_that_the_record_does_not_give_at_all_is_found(out):
    file = out / Folder.open(out).trials[2].outcome_name
    content = json.loads(file.read_text())
    content["figures"]["revision_gain"] = 0.1
    file.write_text(json.dumps(content))
    forge_manifest(out)
    assert "its revision_gain is None" in audit(out).findings[0].problem


def test_a_trajectory_that_finishes_during_the_audit_is_no_alteration(toy, out, monkeypatch):
    opened = Folder.open

    def after_one_more(*arguments):
        run_study(settings(toy, "R0"), out, jobs=1, report=False)
        return opened(*arguments)

    monkeypatch.setattr(Folder, "open", after_one_more)
    done = audit(out)
    assert (done.findings, done.audited) == ([], 5)


FORGERIES = {
    "another tariff": lambda lines: lines[0]["tariff"].update(cell=0),
    "another paired": lambda lines: lines[0].update(paired=False),
    "recorded cells": lambda lines: find(lines, "asked")["read"].update(cells=1),
    "recorded repeat": lambda lines: find(lines, "executed")["run"]["reads"][0].update(repeat=True),
    "recorded digest": lambda lines: find(lines, "computed")["run"]["reads"][0].update(digest="0" * 32),
    "in a read of results": lambda lines: find(lines, "executed")["run"]["reads"][0].update(tool="results"),
    "recorded probabilities": lambda lines: find(lines, "sealed")["probabilities"][0].reverse(),
    "this arm's was": lambda lines: find(lines, "executed", "S", 1).update(run=find(lines, "executed", "A", 1)["run"]),
    "it ran the program": lambda lines: find(lines, "saved", day=1)["files"].update({"strategy.py": by_prize(2)}),
    "nothing is executed": lambda lines: lines.remove(find(lines, "executed")),
    "nothing is asked": lambda lines: lines.remove(find(lines, "asked")),
    "an execution is missing": lambda lines: find(lines, "saved", day=1)["runs"].pop(),
    "no room": lambda lines: lines.append(find(lines, "executed")),
}


@pytest.mark.parametrize("problem", FORGERIES)
def test_a_forgery_with_matching_figures_and_checksums_is_found(out, problem):
    name = forge(out, FORGERIES[problem])
    [finding] = audit(out).findings
    assert (finding.file, problem in finding.problem) == (name, True), finding


def test_a_forged_output_is_found_by_running_the_program_again(out):
    def change(lines):
        given = find(lines, "executed", day=1)["run"]["value"]["probabilities"]
        given["01"], given["02"] = given["02"], given["01"]
        for name in ("probabilities", "ranking"):
            race = find(lines, "sealed", day=1)[name][0]
            race[:2] = race[1::-1]

    name = forge(out, change)
    assert audit(out).passed
    [finding] = audit(out, execute=True).findings
    assert (finding.file, "another output" in finding.problem) == (name, True)


def test_an_adaptive_forecast_must_be_what_the_model_replied(out):
    name = forge(out, lambda lines: find(lines, "sealed")["probabilities"][0].reverse(), number=1)
    assert [each.file for each in audit(out).findings] == [name]


def test_sealed_weights_must_be_a_forecast(out):
    name = forge(out, lambda lines: find(lines, "sealed")["probabilities"][0].__setitem__(0, 1.0), number=2)
    assert [each.file for each in audit(out).findings] == [name]


def test_the_archive_must_be_the_study_s_own(out, toy, tmp_path, cli):
    assert cli("audit", out, "--data", shutil.copytree(toy, tmp_path / "moved"))[0] == 0
    status, _, said = cli("audit", out, "--data", write(toy_table(seed=1), tmp_path / "other").path)
    assert (status, "fingerprint" in said) == (2, True)


def test_failures_fallbacks_and_a_forecaster_of_one_s_own_pass(toy, tmp_path, original):
    class Erratic:
        workflow = "adaptive"
        sources = iter(
            [by_prize(1), by_prize(1).replace("    runners =", "    assert day(sdk, context) < 0\n    runners =")]
        )

        def forecaster(self, evidence):
            return {"ranking": sorted(evidence["chances"])}

        def act(self, observation, info):
            return (
                next(self.sources)
                + "\ndef day(sdk, c):\n    return sdk.call('card', race_id=c['race_id'])['day_index']"
            )

    plan = Plan(policy="own", workflow="adaptive", access="unpriced", start=START, days=2)
    with Folder.lock(tmp_path, toy) as folder, env_for(policy := Erratic(), data=toy, days=2) as env:
        [trial] = folder.add([plan], Terms(policies={"own": {"own_forecaster": True}}))
        assert run_episode(env, policy, 0, trial.record).results.days()[1].failures
        folder.finish(plan)
    assert audit(tmp_path, execute=True).findings == []


def test_a_study_without_a_finished_trajectory_does_not_pass(toy, tmp_path, cli):
    assert cli("audit", tmp_path)[0] == 2
    with Folder.lock(tmp_path, toy) as folder:
        folder.add([Plan(policy="R0", workflow="program", access="priced", start=START, days=1)])
    status, _, said = cli("audit", tmp_path)
    assert (status, "nothing to audit" in said) == (1, True)
