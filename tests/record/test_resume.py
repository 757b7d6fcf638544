import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jockey_env import Episode, InputError, OutageError, Policy, run_episode
from jockey_env.wrappers import FrozenPair
from tests.programs import BY_NUMBER, BY_PRIZE, make, program
from tests.toy import toy_table, write

RANDOM = program("import os", "1 + os.urandom(1)[0]")


class Busy(Policy):
    """Uses every kind of event. Its program and its model cannot repeat themselves."""

    def __init__(self, limit=1):
        self.limit, self.asked = limit, 0

    def act(self, observation, info):
        desk = self.env.desk
        desk.call("history", limit=self.limit)
        desk.journal().exchange(self.ask)
        desk.call("compute", code="open('weights.bin', 'wb').write(bytes([255, 0]))")
        return BY_PRIZE if "delivery" in info else RANDOM

    def ask(self):
        self.asked += 1
        return {"request": ["hello"], "reply": {"text": "日本語"}, "dollars": 0.5}


def run(toy, record, policy=None, seed=0, **settings):
    env = FrozenPair(make(toy, days=2, **{"tariff": None, "limits": {"validation_races": 1}, **settings}))
    return run_episode(env, policy or Busy(), seed, record=record)


@pytest.fixture(scope="module")
def whole(toy, tmp_path_factory):
    record = tmp_path_factory.mktemp("record") / "record.jsonl"
    return run(toy, record), record


def test_running_again_answers_everything_from_the_record(toy, whole):
    first, record = whole
    before, policy = record.read_bytes(), Busy()
    again = run(toy, record, policy)
    assert (policy.asked, record.read_bytes(), again.summary()) == (0, before, first.summary())
    pd.testing.assert_frame_equal(again.frozen_races, first.frozen_races)


@settings(max_examples=6)
@given(share=st.floats(0, 1))
def test_a_record_cut_anywhere_goes_on_and_books_nothing_twice(toy, whole, tmp_path_factory, share):
    first, record = whole
    kept = record.read_bytes()[: int(share * record.stat().st_size)]
    cut = tmp_path_factory.mktemp("cut") / "record.jsonl"
    cut.write_bytes(kept)
    whole_lines, policy = kept[: kept.rfind(b"\n") + 1], Busy()
    resumed = run(toy, cut, policy)
    assert cut.read_bytes().startswith(whole_lines)
    assert policy.asked == 2 - whole_lines.count(b'"kind":"exchanged"')
    columns = ["day", "kind", "race_id", "cells", "calls"]
    pd.testing.assert_frame_equal(resumed.books[columns], first.books[columns])
    assert Episode.load(cut, toy).summary()["net"] == resumed.summary()["net"]


def test_a_stored_record_is_priced_again_under_another_tariff(toy, whole):
    first, record = whole
    repriced = Episode.load(record, toy, tariff={"scale": 1, "cpu_second": 0}).summary()
    assert repriced["access"] is None
    assert repriced["fee"] == pytest.approx(0.01 * first.books["cells"].sum() + 0.5 * first.books["calls"].sum())
    assert repriced["log_gain"] == first.summary()["log_gain"]


def test_another_run_cannot_use_the_record(toy, whole, tmp_path):
    record, before = whole[1], whole[1].read_bytes()
    with pytest.raises(InputError, match="another seed and tariff"):
        run(toy, record, seed=1, tariff={"scale": 2})
    with pytest.raises(InputError, match="departs from its record"):
        run(toy, record, Busy(limit=2))
    with pytest.raises(InputError, match="another archive"):
        Episode.load(record, write(toy_table(seed=1), tmp_path / "other").path)
    assert record.read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [(b'"format_version":1', b'"format_version":7', "has format 7"), (b'"asked"', b'"other"', "damaged at line 2")],
)
def test_a_damaged_or_newer_record_is_refused(toy, whole, tmp_path, old, new, cause):
    (tmp_path / "record").write_bytes(whole[1].read_bytes().replace(old, new))
    with pytest.raises(InputError, match=cause):
        Episode.load(tmp_path / "record", toy)


@pytest.mark.parametrize("content", ["my only copy", "my only copy\n"])
def test_a_file_that_is_no_record_is_left_alone(toy, tmp_path, content):
    (tmp_path / "notes").write_text(content)
    with pytest.raises(InputError, match="damaged at line 1"):
        run(toy, tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == content


def scripted(toy, record, sources=(BY_PRIZE, BY_NUMBER), reads=1, **settings):
    env, sources = make(toy, days=2, **settings), list(sources)

    def policy(observation, info):
        for _ in range(reads):
            env.unwrapped.desk.call("history")
        return sources.pop(0)

    return run_episode(env, policy, 0, record)


@pytest.mark.parametrize("change", [{"sources": (BY_PRIZE, "")}, {"reads": 0}, {"reads": 2}])
@pytest.mark.parametrize("workflow", ["program", "forecast"])
def test_a_policy_that_does_more_or_less_than_its_record_is_refused(toy, tmp_path, workflow, change):
    settings = {"workflow": workflow}
    if workflow == "forecast":
        settings["sources"] = (np.eye(4, 8),) * 2
        change = {"sources": (np.eye(4, 8), np.ones((4, 8)))} if "sources" in change else change
    scripted(toy, tmp_path / "record", **settings)
    before = (tmp_path / "record").read_bytes()
    with pytest.raises(InputError, match="departs from its record"):
        scripted(toy, tmp_path / "record", **settings | change)
    assert (tmp_path / "record").read_bytes() == before


@pytest.mark.parametrize("workflow", ["forecast", "ranking"])
@pytest.mark.parametrize(("scale", "offset"), [(1, 1), (1e-12, 0), (1, 1e9), (1e307, 0)])
def test_only_the_last_digits_of_a_resumed_forecast_may_differ(toy, tmp_path, workflow, scale, offset):
    def resume(scores):
        action = np.tile(offset + scale * np.array(scores), (4, 1))
        return scripted(toy, tmp_path / "record", (action, action), workflow=workflow).races["pick"].tolist()

    first = resume([8, 8, 6, 5, 4, 3, 2, 1])
    assert resume([8, 8 + 1e-6, 6, 5, 4, 3, 2, 1]) == first == [1] * 8
    with pytest.raises(InputError, match="departs from its record"):
        resume([8, 9, 6, 5, 4, 3, 2, 1])


def test_pricing_again_keeps_the_rest_of_the_records_tariff(toy, tmp_path):
    fee = scripted(toy, tmp_path / "record", tariff={"scale": 2, "cpu_second": 0}).summary()["fee"]
    assert Episode.load(tmp_path / "record", toy, tariff={"hit": 0}).summary()["fee"] == fee


def test_two_runs_cannot_share_a_record(toy, tmp_path):
    first, second = make(toy, "forecast"), make(toy, "forecast")
    for env in (first, second):
        env.reset(seed=0, options={"record": tmp_path / "record"})
    for _ in range(2):
        first.step(np.eye(4, 8))
    with pytest.raises(InputError, match="something else has changed"):
        second.step(np.ones((4, 8)))
    assert Episode.load(tmp_path / "record", toy).summary()["days"] == 2


def test_a_forecaster_that_cannot_repeat_itself_is_retried_and_resumed(toy, tmp_path):
    asked = []

    def forecaster(evidence, context, temperature=1):
        asked.append(context.journal.exchange(lambda: {"request": 0, "reply": 0, "dollars": 1}).at.arm)
        if asked.count("S") == 2:
            raise OutageError("down")
        numbers = context["runner_numbers"]
        chances = np.random.default_rng().dirichlet(np.ones(len(numbers)))
        return {"probabilities": dict(zip(numbers, chances, strict=True))}

    source = "def acquire(sdk, context): return 1"
    env = FrozenPair(make(toy, "adaptive", days=2, forecaster=forecaster))
    env.reset(seed=0, options={"record": tmp_path / "record"})
    env.step(source)
    with pytest.raises(OutageError):
        env.step(source + " + 1")
    with pytest.raises(InputError, match="only with the same action"):
        env.step(source + " + 2")
    gain = env.step(source + " + 1")[-1]["revision_gain"]
    assert "".join(asked) == "AAAA" + "AAAASS" + "SSSS"

    sources = [source, source + " + 1"]
    resumed = run_episode(env, lambda *_: sources.pop(0), 0, tmp_path / "record")
    assert (len(asked), resumed.days["revision_gain"].tolist()) == (14, [0, gain])
    assert len(resumed.results.record.exchanges()) == 12
