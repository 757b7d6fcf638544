import json
import logging
import socket
import threading

import pytest

from jockey_env import InputError, OutageError
from jockey_env.agents import Model, conversations
from jockey_env.agents import requests as recorded_requests
from tests.scripted_server import PREDICT, Raw, Say, call, error, in_turn, save, saves

SECRET = "sk-made-up-for-this-test-0123456789"


def delivered(episode):
    return set(episode.races["delivery"]) == {"predictor"}


def chat_reply(message, **more):
    return Raw(200, {"choices": [{"message": message, "finish_reason": "stop"}], **more})


def test_reasoning_content_is_sent_back(play, server):
    play(in_turn(Say(calls=save(PREDICT).calls, reasoning="prizes matter")), reasoning_effort="high")
    assert server.requests[1].items[2]["reasoning_content"] == "prizes matter"
    assert server.requests[1].body["reasoning_effort"] == "high"


def test_reasoning_items_are_sent_back_unless_they_led_to_nothing(play, server):
    script = in_turn(Say(reasoning="endless", cut_off=True), Say(calls=save(PREDICT).calls, reasoning="prizes"))
    assert delivered(play(script, api="responses", reasoning_effort="high"))
    last = server.requests[-1]
    (thought,) = (item for item in last.items if item.get("type") == "reasoning")
    assert (thought["summary"][0]["text"], thought["encrypted_content"]) == ("prizes", "sealed")
    assert (last.body["reasoning"], last.body["store"]) == ({"effort": "high"}, False)


def test_a_refusal_of_tools_with_reasoning_points_to_the_other_api(play):
    refusal = error(400, "Function tools with reasoning_effort are not supported. Please use /v1/responses instead.")
    with pytest.raises(OutageError, match="api set to 'responses'"):
        play(lambda request: refusal)


@pytest.mark.parametrize(
    ("settings", "refused", "wanted"),
    [
        ({"max_output_tokens": 99}, "max_tokens", "max_completion_tokens"),
        ({"extra": {"max_completion_tokens": 99}}, "max_completion_tokens", "max_tokens"),
    ],
)
def test_the_limit_on_output_takes_the_name_that_the_server_wants(play, server, settings, refused, wanted):
    refusal = error(400, f"Unsupported parameter: '{refused}'. Use '{wanted}' instead.")
    episode = play(lambda request: refusal if refused in request.body else saves()(request), **settings)
    assert delivered(episode)
    assert [each.body.get(wanted) for each in server.requests] == [None, 99, 99]


def test_a_server_that_refuses_both_names_is_not_asked_for_ever(play, server):
    with pytest.raises(OutageError, match="refuses the request"):
        play(lambda request: error(400, "max_tokens and max_completion_tokens: unsupported"), max_output_tokens=9)
    assert len(server.requests) == 2


def test_encrypted_reasoning_is_not_asked_of_a_model_that_has_none(play):
    refusal = Raw(400, {"error": {"message": "Encrypted content is not supported.", "param": "include"}})
    assert delivered(play(lambda request: refusal if "include" in request.body else saves()(request), api="responses"))


def test_extra_parameters_reach_the_server(play, server, api):
    play(api=api, extra={"temperature": 0.3, "thinking": {"type": "enabled"}})
    assert server.requests[0].api == api
    assert server.requests[0].body["thinking"] == {"type": "enabled"}


@pytest.mark.parametrize(
    "hiccup",
    [
        Raw(200, {"choices": [], "output": []}),
        Raw(200, {"choices": None}),
        Raw(200, {"choices": ["?"], "output": ["?"]}),
        Raw(200, {"error": {"code": 502, "message": "upstream"}}),
        Raw(200, {"status": "failed", "choices": [{"message": {}, "finish_reason": "error"}]}),
        Raw(200, b"<html>a proxy</html>"),
        Raw(502, b"Bad Gateway"),
        error(429, "You exceeded your quota for this minute", "rate_limit_exceeded"),
    ],
)
def test_a_passing_failure_is_retried_and_costs_the_model_no_turn(play, server, api, hiccup):
    episode = play(in_turn(hiccup, hiccup, call("status")), api=api)
    assert server.requests[0].body == server.requests[2].body
    assert server.requests[3].results[0]["_turns_left"] == 34
    assert len(episode.results.record.exchanges()) == len(server.requests) - 2


def test_waits_double_and_heed_the_server(play, monkeypatch):
    waits = []
    monkeypatch.setattr("jockey_env.agents.provider.time.sleep", waits.append)
    busy = error(429, "slow down")
    with pytest.raises(OutageError, match="limiting the rate"):
        play(in_turn(busy, busy, error(429, "later", **{"Retry-After": 17}), busy), retries=3, backoff_seconds=1)
    assert waits == [pytest.approx(0.875, abs=0.125), pytest.approx(1.75, abs=0.25), 17]


@pytest.mark.parametrize(
    ("reply", "cause", "asked"),
    [
        (error(429, "You exceeded your quota", "insufficient_quota"), "out of credit", 1),
        (error(402, "Insufficient Balance"), "out of credit", 1),
        (error(401, "who?"), "wants a key", 1),
        (error(404, "no model of that name"), "no model of that name", 1),
        (error(500, "down"), "not answering", 3),
        (Raw(200, {"choices": []}), "holds no answer", 3),
    ],
)
def test_an_outage_stops_the_run_with_its_cause(play, server, api, reply, cause, asked):
    with pytest.raises(OutageError, match=cause):
        play(lambda request: reply, api=api)
    assert len(server.requests) == asked


def test_a_server_that_is_not_listening_is_an_outage(play):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(OutageError, match="not answering"):
            play(base_url=f"http://127.0.0.1:{ours.getsockname()[1]}/v1")


def test_a_server_that_hangs_is_an_outage(play):
    released = threading.Event()
    with pytest.raises(OutageError, match="timed out"):
        play(lambda request: released.wait(30) and "Late.", timeout_seconds=0.05, retries=0)
    released.set()


@pytest.mark.parametrize(
    "bad",
    [
        Say(calls=[("save_strategy", '{"files": {"strategy.py": "' + "x" * 100_000)], cut_off=True),
        Say(calls=[("save_strategy", "")], cut_off=True),
        Say(calls=[("history", "{'limit': 1}")]),
        Say(calls=[("history", "[1]")]),
    ],
)
def test_a_malformed_call_does_nothing_and_is_not_replayed(play, server, api, bad):
    episode = play(in_turn(bad, save(PREDICT)), api=api)
    (reply,) = server.requests[1].results
    assert "not a JSON object" in reply["error"]
    assert reply["_cost"]["fee"] == (0.25 if bad.calls[0][0] == "history" else 0)
    assert len(json.dumps(server.requests[1].items[2:])) < 1000
    assert delivered(episode)


def test_an_empty_answer_is_the_models_own_and_is_met_with_a_reminder(play, server, api):
    assert delivered(play(in_turn("", save(PREDICT)), api=api))
    assert "empty" in server.requests[1].items[-1]["content"]


@pytest.mark.parametrize(
    "botched",
    [
        error(400, "Failed to call a function.", "tool_use_failed"),
        error(500, "Failed to parse input at pos 12"),
        Raw(200, {"choices": [{"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}]}),
        Raw(200, {"choices": [{"finish_reason": "length"}]}),
    ],
)
def test_a_reply_that_the_model_botched_costs_it_a_turn_and_is_not_retried(play, server, botched):
    assert delivered(play(in_turn(botched, save(PREDICT))))
    assert server.requests[-1].results[0]["_turns_left"] == 33


def test_signed_reasoning_and_signed_calls_are_sent_back(play, server):
    signed = {
        "id": "c",
        "type": "function",
        "function": {"name": "status", "arguments": "{}"},
        "extra_content": {"s": 1},
    }
    play(in_turn(chat_reply({"reasoning_details": [{"signature": "abc"}], "tool_calls": [signed]})))
    echo = server.requests[1].items[2]
    assert (echo["reasoning_details"], echo["tool_calls"]) == ([{"signature": "abc"}], [signed])


def test_a_request_that_did_not_fit_is_no_model_call(play, server):
    seen, full = [], error(400, "too much", "context_length_exceeded")
    play(in_turn(call("status"), full, save(PREDICT), "Done."), on_progress=seen.append)
    assert (len(server.requests), seen[-1].model_calls) == (4, 3)


def test_calls_without_ids_or_with_parsed_arguments_are_served(play, server):
    calls = [{"function": {"name": "status"}}, {"function": {"name": "history", "arguments": {"limit": 1}}}]
    play(in_turn(chat_reply({"content": [{"type": "text", "text": "half \ud83d"}], "tool_calls": calls})))
    status, history = server.requests[1].results
    assert (status["phase"], len(history["examples"])) == ("exploration", 1)


def test_a_full_context_drops_the_oldest_rounds_but_never_the_task_program_or_notes(play, server, api, tmp_path):
    reads = [call("compute", code=f"result = '{letter}' * 3000") for letter in "abcdef"]
    turns = in_turn(save(PREDICT, **{"NOTES.md": "my note"}), *reads)

    def script(request):
        if len(json.dumps(request.items[2:])) > 11_000:
            return error(400, "This model's maximum context length is 9 tokens.")
        return turns(request)

    play(script, api=api, record=tmp_path / "record")
    first, last = server.requests[0], server.requests[-1]
    assert "".join(reply["result"][0] for reply in last.results) in ("def", "ef")
    assert last.items[0] == first.items[0]
    assert last.task.startswith(first.task.partition("# Workspace")[0])
    assert PREDICT in last.task
    assert "my note" in last.task
    sent = [each.body for each in server.requests]
    assert [body for _, body in recorded_requests(tmp_path / "record")] == sent
    assert "provider" in {role for role, _ in conversations(tmp_path / "record")[0].turns}
    play(api=api, record=tmp_path / "record")
    assert len(server.requests) == len(sent)


def test_a_context_too_small_for_the_task_stops_the_run_until_it_is_larger(play, tmp_path):
    small = Raw(400, {"error": {"message": "too many tokens", "type": "exceed_context_size_error"}})
    with pytest.raises(OutageError, match="cannot hold the task"):
        play(lambda request: small, record=tmp_path / "record")
    assert delivered(play(saves(), record=tmp_path / "record"))


@pytest.mark.parametrize(
    "cached", [{"prompt_tokens_details": {"cached_tokens": 800}}, {"prompt_cache_hit_tokens": 800}]
)
def test_cached_tokens_have_their_own_price(play, cached):
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, **cached}
    episode = play(
        in_turn(chat_reply({"content": "Hm."}, usage=usage)), prices={"input": 2, "cached_input": 0.5, "output": 10}
    )
    assert episode.results.record.exchanges()[0].dollars == pytest.approx((200 * 2 + 800 * 0.5 + 10 * 10) / 1e6)


def test_reasoning_that_is_counted_only_in_the_total_is_output(play):
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1510}
    episode = play(in_turn(chat_reply({"content": "Hm."}, usage=usage)), prices={"input": 0, "output": 1000})
    first = episode.results.record.exchanges()[0]
    assert (first.output_tokens, first.dollars) == (510, pytest.approx(0.51))


def test_a_reply_without_usage_has_no_tokens_but_still_counts_against_the_cap(play, server, api):
    script = lambda request: Say(calls=[("status", {})], usage=None)  # noqa: E731
    few = {"limits": {"exploration_model_calls": 1}}
    (exchange,) = play(script, api=api, env=few).results.record.exchanges()
    assert (exchange.input_tokens, exchange.output_tokens, exchange.dollars) == (None, None, None)
    with pytest.raises(OutageError, match="cap"):
        play(script, api=api, prices={"input": 1, "output": 1}, max_dollars=0.02)


def test_a_cap_without_prices_binds_at_cautious_ones(play, server):
    with pytest.raises(OutageError, match="give its prices"):
        play(lambda request: call("status"), max_dollars=0.05)
    assert len(server.requests) == 3  # each is 0.015 + 0.0075


def test_nothing_meant_for_openai_goes_to_another_server(play, server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", SECRET)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"authorization: Bearer {SECRET}\nX-Key: {SECRET}")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    play()
    play(base_url=None)
    assert len(server.requests) == 4
    assert SECRET not in str([each.headers for each in server.requests])


def test_the_key_reaches_its_server_and_no_record_log_error_or_sandbox(play, server, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("SCRIPTED_KEY", f"{SECRET}\n")
    caplog.set_level(logging.INFO)
    look = call("compute", code="import os; result = dict(os.environ)")
    script = in_turn(look, f"You sent {SECRET}", error(500, f"Odd {SECRET}"), error(401, f"Incorrect key {SECRET}"))
    with pytest.raises(OutageError, match="refuses the key") as raised:
        play(script, api_key_env="SCRIPTED_KEY", record=tmp_path / "record")
    assert server.requests[0].headers["authorization"] == f"Bearer {SECRET}"
    assert "result" in server.requests[1].results[0]
    seen = [(tmp_path / "record").read_text(), caplog.text, raised.value, raised.value.__context__]
    assert SECRET not in str([*seen, *(each.body for each in server.requests)])


@pytest.mark.parametrize(
    ("url", "api", "key"),
    [
        (None, "responses", SECRET),
        ("https://eu.api.openai.com/v1/", "responses", SECRET),
        ("http://127.0.0.1:8000/v1", "chat", None),
        ("https://api.openai.com.example/v1", "chat", None),
    ],
)
def test_only_openais_own_url_gets_its_api_and_key_by_default(monkeypatch, url, api, key):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    model = Model.of("m", base_url=url)
    assert (model.chosen_api, model.key()) == (api, key)


def test_a_missing_key_is_named_before_any_request(server, monkeypatch):
    monkeypatch.delenv("SCRIPTED_KEY", raising=False)
    with pytest.raises(InputError, match="SCRIPTED_KEY"):
        server.model(api_key_env="SCRIPTED_KEY").check_key()


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": "127.0.0.1:8000"},
        {"base_url": f"http://me:{SECRET}@127.0.0.1/v1"},
        {"api_key_env": SECRET},
        {"api_key": SECRET},
        {"extra": {"stream": True}},
        {"prices": {"input": 1}},
        {"max_dollars": 0},
    ],
)
def test_a_bad_setting_is_named_without_its_value(settings):
    with pytest.raises(InputError, match=next(iter(settings))) as raised:
        Model.of("m", **settings)
    assert SECRET not in str(raised.value)
