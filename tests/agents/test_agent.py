import copy
import pickle
import threading
import weakref

import gymnasium as gym
import pytest

from jockey_env import InputError, OutageError, run_episode
from jockey_env.agents import AdaptiveAgent, ProgramAgent
from jockey_env.benchmarks.policies.names import env_for
from tests.collector import no_collector
from tests.scripted_server import PREDICT, Say, by_prize, call, error, in_turn, save, saves

BROKEN = "def predict(sdk, context):\n    return 1 / 0\n"
FLAT = by_prize(0)
FEW = {"limits": {"exploration_model_calls": 5, "reflection_model_calls": 4, "repair_model_calls": 2}}
workflows = pytest.mark.parametrize("workflow", ["program", "adaptive"])


def deliveries(episode):
    return set(episode.races["delivery"])


@workflows
@pytest.mark.parametrize(("api", "first", "second", "sign"), [("chat", -1, 1, 1), ("responses", 1, -1, -1)])
def test_the_revision_gain_has_the_sign_of_the_revision(play, api, workflow, first, second, sign):
    episode = play(saves(by_prize(first), by_prize(second)), workflow, days=2, api=api)
    assert episode.days["revision_gain"][0] == 0
    assert sign * episode.days["revision_gain"][1] > 0.5
    assert deliveries(episode) == {"predictor"}


@workflows
def test_a_model_repairs_a_broken_program_from_its_traceback(play, server, api, workflow):
    broken = BROKEN + "acquire = predict"
    episode = play(in_turn(save(broken), "Done.", save(PREDICT), "Mended.", then=saves()), workflow, api=api)
    repair = server.requests[2].items[-1]["content"]
    assert "ZeroDivisionError" in repair
    assert "one repair" in repair
    assert deliveries(episode) == {"predictor"}


@workflows
def test_a_model_that_never_delivers_scores_exactly_zero(play, server, api, workflow):
    episode = play(lambda request: "I would rather not.", workflow, days=2, api=api)
    assert deliveries(episode) == {"no_strategy"}
    assert episode.summary()["net"] == 0
    assert [each.phase for each in server.requests] == ["exploration"] * 3 + ["reflection"] * 3


def test_calls_held_for_repair_are_not_spent_without_a_finding(play, server):
    play(lambda request: call("status"), days=2, env=FEW)
    assert [each.phase for each in server.requests] == ["exploration"] * 3 + ["reflection"] * 2
    assert [reply["_turns_left"] for reply in server.requests[2].results] == [2, 1]


@pytest.mark.parametrize(("source", "delivery"), [(BROKEN, "no_strategy"), (FLAT, "silent_uniform")])
def test_a_finding_earns_one_repair_and_no_more(play, server, source, delivery):
    episode = play(lambda request: save(source), env=FEW)
    assert len(server.requests) == 5
    assert deliveries(episode) == {delivery}


def test_saving_notes_does_not_hide_a_rejected_revision(play, server):
    notes = call("save_strategy", files={"NOTES.md": "later"})
    play(in_turn(save(PREDICT), save(BROKEN), notes, "Done."))
    assert "one repair" in server.requests[-1].items[-1]["content"]


def test_a_reflection_is_a_new_conversation_with_the_program_the_notes_and_the_feedback(play, server, api):
    episode = play(in_turn(save(PREDICT, **{"NOTES.md": "trust the prizes"}), "A passing remark."), days=2, api=api)
    reflection = server.requests[-1]
    assert len(reflection.items) == 2
    assert PREDICT in reflection.task
    assert "trust the prizes" in reflection.task
    for race in episode.races.itertuples():
        assert (f"| {race.race_id} | predictor | {race.log_gain:.3f} |" in reflection.task) == (race.day == 0)


def test_code_in_prose_is_answered_with_a_reminder_to_save_it(play, server, api):
    episode = play(in_turn(f"```python{PREDICT}```", save(PREDICT)), api=api)
    assert "save_strategy" in server.requests[1].items[-1]["content"]
    assert deliveries(episode) == {"predictor"}


def test_a_program_that_compute_wrote_is_not_left_unsaved_in_silence(play, server):
    write = call("compute", code=f"open('strategy.py', 'w').write({PREDICT!r})")
    episode = play(in_turn(write, "Done.", call("save_strategy")))
    assert "not in force" in server.requests[2].items[-1]["content"]
    assert deliveries(episode) == {"predictor"}


def test_a_long_reply_is_abridged_but_keeps_its_shape_its_cursor_and_its_receipt(play, server):
    play(in_turn(call("history", limit=8, include_form=5), save(PREDICT)), reply_characters=5000)
    (reply,) = server.requests[1].results
    first, *shown, rest = reply["examples"]
    assert len(server.requests[1].items[-1]["content"]) < 5500
    assert rest == f"... {7 - len(shown)} more"
    assert first["labels"]["01"]["finish"] >= 1
    assert first["form"]["runners"][0]["number"] == first["card"]["runners"][0]["number"] == "01"
    assert reply["next_cursor"].startswith("r_")
    assert "compute" in reply["_abridged"]
    assert reply["_cost"]["cells"] > 3000


def test_a_workspace_larger_than_the_context_does_not_stop_the_run(play, server):
    files = {"NOTES.md": "first " + "x" * 200_000 + " last", "weights.py": "#" * 200_000, "small.py": "SMALL = 1"}
    files |= {f"part{number}.json": "1" * 3900 for number in range(50)}
    turns = in_turn(save(PREDICT, **files))

    def script(request):
        return error(400, "too much", "context_length_exceeded") if len(request.task) > 110_000 else turns(request)

    assert deliveries(play(script, days=2)) == {"predictor"}
    for part in (PREDICT, "first x", "x last", "SMALL = 1", "`weights.py` has 200,000 bytes"):
        assert part in server.requests[-1].task


@workflows
def test_a_step_that_met_an_outage_can_be_retried_in_place(server, toy, workflow):
    down = error(503, "down")
    turns = in_turn(call("history"), down, save(PREDICT), "Done.", down, then=saves())
    server.script = turns
    agent = (ProgramAgent if workflow == "program" else AdaptiveAgent)(server.model(retries=0, concurrency=1))
    with env_for(agent, data=toy, days=2) as env:
        env.reset(seed=0)
        agent.start(env)
        outages, over = 0, False
        while not over:
            try:
                *_, over, _, info = env.step(agent.act(None, {}))
            except OutageError:
                outages += 1
        kinds = [event.kind for event in env.unwrapped.results.record.events]
    assert outages == 2
    assert (kinds.count("asked"), kinds.count("saved")) == (1, 1)
    assert server.requests[1].body == server.requests[2].body
    assert set(info["delivery"]) == {"predictor"}


def test_an_agent_can_be_copied_after_a_run_and_used_again(server, toy):
    agent = AdaptiveAgent(server.model())
    with env_for(agent, data=toy, days=1) as env:
        first = run_episode(env, agent, seed=0).summary()["log_gain"]
        for each in (agent, copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))):
            assert run_episode(env, each, seed=0).summary()["log_gain"] == first != 0


@pytest.mark.parametrize("kind", [ProgramAgent, AdaptiveAgent])
def test_a_dropped_agent_and_its_record_are_freed_at_once(server, toy, kind):
    with no_collector():
        agent = kind(server.model(concurrency=1), on_progress=lambda progress: None)
        with env_for(agent, data=toy, days=1) as env:
            record = run_episode(env, agent, seed=0).results.record
        held = [weakref.ref(each) for each in (agent, getattr(agent, "forecaster", agent), record)]
        del agent, env, record
        assert [each() for each in held] == [None] * 3


def test_an_envs_spec_survives_a_callback_that_cannot_be_copied(server, toy):
    agent = AdaptiveAgent(server.model(), on_progress=threading.Event().wait)
    with env_for(agent, data=toy, days=1) as env:
        assert env.spec.kwargs["forecaster"].model == agent.model


def test_an_adaptive_agent_refuses_an_env_without_a_forecaster(server, toy):
    with gym.make("JockeyBench-Adaptive-v0", data=toy, days=1) as env, pytest.raises(InputError, match="forecaster="):
        run_episode(env, AdaptiveAgent(server.model()))


def test_progress_ends_at_the_totals_of_the_trajectory(play):
    seen = []
    episode = play(workflow="adaptive", on_progress=seen.append, prices={"input": 2, "output": 10})
    assert [each.phase for each in seen] == ["exploration"] * 3 + ["forecast"] * 4
    assert (seen[-1].model_calls, seen[-1].input_tokens, seen[-1].output_tokens) == (6, 6000, 600)
    assert seen[-1].dollars == pytest.approx(6 * (0.002 + 0.001))
    assert seen[-1].fee == episode.summary()["fee"]


def test_several_calls_in_one_turn_are_served_in_order(play, server, api):
    play(in_turn(Say(calls=[*save(PREDICT).calls, ("status", {}), ("no such tool", {})])), api=api)
    saved, status, unknown = server.requests[1].results
    assert saved["accepted"]
    assert status["program"] == "code"
    assert "no such tool" in unknown["error"]
