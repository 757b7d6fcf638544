import json
import re

import pandas as pd
import pytest

from jockey_env import InputError, OutageError
from jockey_env.agents import conversations, requests
from tests.scripted_server import PREDICT, Say, by_prize, call, error, in_turn, save, saves
from tests.toy import START, toy_table, write

workflows = pytest.mark.parametrize("workflow", ["program", "adaptive"])


def curious(request):
    """Reads all the latest that the desk has, by every road, and then saves or revises."""
    if request.phase == "forecast":
        return saves()(request)
    if not request.results:
        pages = [(name, {"limit": 5}) for name in ("results", "coverage")]
        pages += [("history", {"limit": 1, "include_form": 2}), ("statistics", {"group_by": "draw"})]
        code = "result = sdk.call('results', filters={'day_min': 0})"
        return Say(calls=[*pages, ("compute", {"code": code}), ("describe", {}), ("submissions", {})], reasoning="hm")
    return "Done." if "accepted" in request.results[-1] else save(by_prize(1 if request.phase == "exploration" else 2))


def spelled(bodies):
    return sorted(json.dumps(body, sort_keys=True) for body in bodies)


@workflows
def test_a_resumed_run_asks_nothing_twice_and_the_record_gives_back_every_request(
    play, server, api, workflow, tmp_path
):
    path, down = tmp_path / "record", error(402, "no credit")
    whole = play(curious, workflow, days=2, api=api)
    needed = len(server.requests)
    server.requests.clear()
    stops = (2, 6)
    for _ in stops:
        with pytest.raises(OutageError):
            script = lambda request: down if len(server.requests) - 1 in stops else curious(request)  # noqa: E731
            play(script, workflow, days=2, api=api, record=path, concurrency=1)
    resumed = play(curious, workflow, days=2, api=api, record=path)
    answered = [each.body for place, each in enumerate(server.requests) if place not in stops]
    assert len(answered) == needed
    assert spelled(body for _, body in requests(path)) == spelled(answered)
    pd.testing.assert_frame_equal(resumed.runners, whole.runners)
    again = play(lambda request: down, workflow, days=2, api=api, record=path)
    assert again.summary() == resumed.summary()


@pytest.mark.parametrize("change", [{"max_output_tokens": 9}, {"api": "responses"}, {"extra": {"seed": 1}}])
def test_another_agent_may_not_take_over_a_record(play, tmp_path, change):
    play(record=tmp_path / "record")
    with pytest.raises(InputError, match="only the same agent"):
        play(record=tmp_path / "record", **change)


def test_the_cap_holds_over_phases_forecasts_and_resumptions(play, server, tmp_path):
    settings = {"days": 2, "record": tmp_path / "record", "prices": {"input": 1000, "output": 0}, "concurrency": 1}
    for cap in (4, 4, 7):
        with pytest.raises(OutageError, match="raise max_dollars"):
            play(saves(), "adaptive", max_dollars=cap, **settings)
        assert len(server.requests) == cap
    episode = play(saves(), "adaptive", max_dollars=11, **settings)
    assert sum(each.dollars for each in episode.results.record.exchanges()) == len(server.requests) == 11


def test_the_record_grows_no_faster_than_the_conversation(play, api, tmp_path):
    sizes = []
    for turns in (10, 20, 30):
        limits = {"exploration_model_calls": turns, "repair_model_calls": 0}
        play(lambda request: call("describe"), api=api, record=tmp_path / str(turns), env={"limits": limits})
        sizes.append((tmp_path / str(turns)).stat().st_size)
    assert sizes[2] - sizes[1] == pytest.approx(sizes[1] - sizes[0], rel=0.01)


def test_a_transcript_is_plain_turns_whatever_the_api(play, api):
    script = in_turn(Say("Saving.", save(PREDICT).calls, reasoning="hm"), "Done.", then=saves())
    episode = play(script, "adaptive", api=api)
    exploration, *forecasts = conversations(episode.results.record)
    roles = ["system", "user", "reasoning", "assistant", "call", "tool", "assistant"]
    assert (exploration.phase, [role for role, _ in exploration.turns]) == ("exploration", roles)
    assert [text for _, text in exploration.turns[2:4]] == ["hm", "Saving."]
    assert {(each.phase, each.race) for each in forecasts} == {("forecast", race) for race in episode.races["race_id"]}


@workflows
def test_no_request_holds_odds_names_or_dates(play, workflow):
    record = play(curious, workflow, days=2, reply_characters=10**6).results.record
    for _, body in requests(record):
        text = json.dumps(body["messages"])
        assert not re.search(
            r"(race|horse|jockey|trainer|sire)-\d|\d{4}-\d\d-\d\d|_odds|dividend\\?\"|popularity", text
        )


def test_no_request_depends_on_the_odds_or_on_what_is_not_yet_published(play, tmp_path):
    """The last day's results, the weekend's reviews, later cards and all odds differ between the two archives."""
    table, other = toy_table(), toy_table()
    last = other["date"] > START
    other.loc[last, "finish"] = (
        other[last].groupby("race_id")["finish"].transform(lambda finish: finish.max() + 1 - finish)
    )
    other.loc[other["date"] >= START, "last3f_tenths_sec"] += 7
    other.loc[other["date"] > "2024-01-07", "earned_prize"] += 1
    other["final_odds"] += 1
    sent = []
    for name, each in (("one", table), ("other", other)):
        env = {"data": write(each, tmp_path / name).path, "tariff": {"cpu_second": 0}}
        episode = play(curious, "adaptive", days=2, env=env, reply_characters=10**6)
        texts = spelled(body for _, body in requests(episode.results.record))
        sent.append(sorted(re.sub(r'cpu_seconds\\":[\d.e-]+', "", text) for text in texts))
        assert episode.races["delivery"].eq("predictor").all()
    assert sent[0] == sent[1]
