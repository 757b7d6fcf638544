import json
import threading

import pytest

from jockey_env import OutageError
from jockey_env.agents.forecaster import forecast_in
from jockey_env.record.log import Record
from tests.scripted_server import PREDICT, Raw, Say, error, in_turn, save, saves


def forecasting(answer):
    return lambda request: answer(request) if request.phase == "forecast" else saves()(request)


def uniform(request):
    chances = request.evidence["chances"]
    return json.dumps({"probabilities": dict.fromkeys(chances, 1 / len(chances))})


def test_a_days_races_are_forecast_at_once_each_from_its_evidence_alone(play, server, api):
    all_four = threading.Barrier(4, timeout=30)

    def together(request):
        all_four.wait()
        return saves()(request)

    episode = play(forecasting(together), "adaptive", api=api)
    asked = [each for each in server.requests if each.phase == "forecast"]
    assert [len(each.items) for each in asked] == [2] * 4
    assert {tuple(each.evidence) for each in asked} == {("chances",)}
    given = sorted(chance for each in asked for chance in each.evidence["chances"].values())
    assert sorted(episode.runners["probability"]) == given


@pytest.mark.parametrize(
    ("answer", "delivery", "cause"),
    [
        (uniform, "silent_uniform", ""),
        (lambda request: "", "execution_fallback", "no JSON object"),
        (lambda request: "Number three looks good.", "execution_fallback", "no JSON object"),
        (lambda request: '{"ranking": ["01"]}', "execution_fallback", "must list each"),
        (lambda request: Say("Hm. " * 4000, cut_off=True, usage=(1000, 8000)), "execution_fallback", "cut off"),
        (lambda request: Raw(200, {"choices": [{"finish_reason": "length"}]}), "execution_fallback", "cut off"),
        (
            lambda request: json.dumps({"probabilities": dict.fromkeys(request.evidence["chances"], 10**400)}),
            "execution_fallback",
            "from 0 to 1",
        ),
    ],
)
def test_a_bad_answer_is_scored_as_uniform_with_its_cause(play, answer, delivery, cause):
    episode = play(forecasting(answer), "adaptive")
    assert set(episode.races["delivery"]) == {delivery}
    assert set(episode.races["revenue"]) == {0}
    assert cause in " ".join(episode.results.days()[0].failures.values())


LONG = PREDICT.replace('{"chances":', '{"padding": "x" * 20_000, "chances":')


@pytest.mark.parametrize("refusal", [error(400, "too much", "context_length_exceeded"), Raw(413, b"Too Large")])
def test_a_server_too_small_for_lawful_evidence_stops_the_run_until_it_is_larger(play, api, tmp_path, refusal):
    settings = {"workflow": "adaptive", "api": api, "record": tmp_path / "record"}
    with pytest.raises(OutageError, match="cannot hold the task"):
        play(lambda request: refusal if request.phase == "forecast" else saves(LONG)(request), **settings)
    assert set(play(saves(LONG), **settings).races["delivery"]) == {"predictor"}


def test_the_agent_is_told_the_limit_on_evidence_and_may_repair_a_breach(play, server):
    script = in_turn(save(LONG), "Done.", save(PREDICT), "Mended.", then=saves())
    episode = play(script, "adaptive", env={"limits": {"evidence_bytes": 12_345}})
    assert "12,345 bytes" in server.requests[0].items[0]["content"]
    assert "the limit is 12,345" in server.requests[2].items[-1]["content"]
    assert set(episode.races["delivery"]) == {"predictor"}


def cut_off_after(tokens):
    return forecasting(lambda request: Say('{"ranking": ["01", "0', cut_off=True, usage=(8000, tokens)))


@pytest.mark.parametrize(("allowed", "written"), [(None, 192), (32_000, 8000)])
def test_an_answer_that_the_server_left_no_room_for_is_not_scored(play, api, tmp_path, allowed, written):
    settings = {"workflow": "adaptive", "api": api, "record": tmp_path / "record", "max_output_tokens": allowed}
    with pytest.raises(OutageError, match=f"after only {written} tokens"):
        play(cut_off_after(written), **settings)
    assert set(play(saves(), **settings).races["delivery"]) == {"predictor"}


def test_an_answer_that_was_left_no_room_counts_against_the_cap(play, server, tmp_path):
    settings = {"workflow": "adaptive", "record": tmp_path / "record", "concurrency": 1, "max_dollars": 1.5}
    for cause in ("after only 192 tokens", "after only 192 tokens", "has reached its cap"):
        with pytest.raises(OutageError, match=cause):
            play(cut_off_after(192), prices={"input": 0, "output": 3000}, **settings)
    assert sum(request.phase == "forecast" for request in server.requests) == 2


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("chat", {"choices": [{"finish_reason": "MALFORMED_FUNCTION_CALL"}]}),
        ("responses", {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}),
    ],
)
def test_a_short_reply_that_did_not_run_out_of_tokens_is_the_models_fault(play, api, reply):
    usage = dict.fromkeys(("prompt_tokens", "completion_tokens", "input_tokens", "output_tokens"), 40)
    episode = play(forecasting(lambda request: Raw(200, reply | {"usage": usage})), "adaptive", api=api)
    assert set(episode.races["delivery"]) == {"execution_fallback"}


def test_a_whole_forecast_stands_though_what_follows_is_cut_off(play, api):
    def answer(request):
        return Say(json.dumps({"probabilities": request.evidence["chances"]}) + " Becau", cut_off=True, usage=(9, 99))

    assert set(play(forecasting(answer), "adaptive", api=api).races["delivery"]) == {"predictor"}


def test_an_answer_that_used_up_its_tokens_is_the_models_fault(play, api):
    episode = play(cut_off_after(192), "adaptive", api=api, max_output_tokens=200)
    assert set(episode.races["delivery"]) == {"execution_fallback"}


def test_words_in_a_reply_that_broke_off_do_not_turn_an_outage_into_a_forecast(play):
    half = Raw(200, {"choices": [{"message": {"content": "Given the context size"}, "finish_reason": "error"}]})
    with pytest.raises(OutageError, match="holds no answer"):
        play(lambda request: half if request.phase == "forecast" else saves(LONG)(request), "adaptive")


@pytest.mark.parametrize(
    "failure",
    [
        error(503, "down"),
        error(500, "Context size has been exceeded"),
        error(413, "Request too large for your tier", "rate_limit_exceeded"),
        error(400, "max_tokens is too large: 32000. This model's maximum context length is 8192 tokens"),
    ],
)
def test_an_outage_of_the_forecaster_seals_nothing(play, tmp_path, failure):
    with pytest.raises(OutageError, match=failure.body["error"]["message"]):
        play(forecasting(lambda request: failure), "adaptive", record=tmp_path / "record")
    assert "sealed" not in {event.kind for event in Record.load(tmp_path / "record").events}


@pytest.mark.parametrize(
    ("text", "ranking"),
    [
        ('Not {"ranking": ["01"]} but\n```json\n{"why": "{", "ranking": ["02"]}\n``` {"x": 1}', ["02"]),
        ('{"forecast": {"ranking": ["02"]}}', ["02"]),
        ('<think>{"ranking": ["01"]}</think> I pass.', None),
        ('<think>perhaps {"ranking": ["01"]} or', None),
        ('{"a":' * 2000, None),
    ],
    ids=["last", "nested", "draft", "unfinished", "deep"],
)
def test_the_forecast_is_the_last_one_outside_the_models_thoughts(text, ranking):
    assert (forecast_in(text) or {}).get("ranking") == ranking
