import json
import re
import runpy
from pathlib import Path

import gymnasium as gym
import pytest

from jockey_env import InputError
from jockey_env.agents import build_prompt
from tests.scripted_server import by_prize, error
from tests.toy import START

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_on_forks.py"
FAILS_ON_RACE_DAY = """
def predict(sdk, context):
    assert sdk.call("card", race_id=context["race_id"])["day_index"] < 0, "too new"
    return {"ranking": context["runner_numbers"]}
"""


@pytest.fixture
def make(toy):
    def made(workflow="Program", **settings):
        env = gym.make(f"JockeyBench-{workflow}-v0", data=toy, start=START, days=2, **settings).unwrapped
        env.reset(seed=0)
        return env

    return made


@pytest.mark.parametrize("settings", [{}, {"workflow": "Adaptive", "forecaster": print}])
def test_the_prompts_own_examples_work(make, settings):
    desk = make(**settings).desk
    program, reading = re.findall(r"```python\n(.*?)```", build_prompt(desk).system, re.DOTALL)
    assert desk.call("save_strategy", files={"strategy.py": program})["message"] == "accepted"
    assert desk.call("compute", code=reading)["result"]["races"] == 12


def test_the_prompts_numbers_follow_the_tariff_the_limits_and_the_archive(make):
    usual = build_prompt(make().desk)
    assert "`card(race_id)`: 627 cells, fee 3.385." in usual.system
    assert "35 turns" in usual.user
    limits = {"execution_cells": 1234, "exploration_model_calls": 12, "exploration_cells": 7777}
    other = build_prompt(make(tariff={"scale": 1, "hit": 42}, limits=limits).desk)
    for figure in ("fee 6.77.", "+ 42 * (hit", "1,234 cells", "7,777 cells", "7 turns", "- late_time (0.1 s), 100%"):
        assert figure in other.system + other.user
    assert re.search(r"of no use: .*blinkers", other.system)


def test_the_prompt_names_every_key_of_every_reply(make):
    desk = make().desk
    system, described = build_prompt(desk).system, desk.call("describe")
    race = {"race_id": desk.call("history")["examples"][0]["card"]["race_id"]}
    fields = {field["name"] for field in described["fields"]}
    asked = dict.fromkeys(("card", "form", "connections", "training", "results", "coverage"), race)
    for name, arguments in (asked | {"statistics": {"group_by": "sex"}}).items():
        reply = {key: value for key, value in desk.call(name, **arguments).items() if key[0] != "_"}
        entry = system.partition(f"- `{name}(")[2].partition("\n- ")[0]
        assert set(re.findall(r'"(\w+)":', json.dumps(reply))) - fields <= set(re.findall(r"\w+", entry))


def test_building_a_prompt_is_free_and_shows_the_days_failures(make):
    env = make()
    env.step(FAILS_ON_RACE_DAY)
    events = len(env.results.record.events)
    prompt = build_prompt(env.desk)
    assert prompt.user.count("AssertionError: too new") == 1
    assert len(env.results.record.events) == events


def test_the_days_fees_are_those_of_its_races_and_not_of_the_exploration(make):
    env = make(tariff={"cpu_second": 0})
    env.desk.call("history", limit=8)
    env.step(by_prize(1))
    sizes = [len(each["ranking"]) for each in env.desk.call("submissions")["submissions"]]
    cards = sum(0.5 * (0.01 * (25 + 43 * runners) + 0.5) for runners in sizes)
    assert f"the fees of its races {cards:.1f}." in build_prompt(env.desk).task


def test_only_the_first_few_tracebacks_are_shown_whole(make, monkeypatch):
    monkeypatch.setattr("jockey_env.agents.prompts._MOST_FAILURES", 1)
    env = make()
    env.step(FAILS_ON_RACE_DAY.replace('"too new"', 'context["race_id"]'))
    task = build_prompt(env.desk).task
    assert (task.count("Traceback"), task.count("AssertionError: r_")) == (1, 4)


def test_a_workspace_that_is_not_the_program_in_force_says_so(make):
    env = make()
    env.step(by_prize(1))
    assert "not in force" not in build_prompt(env.desk).workspace
    env.desk.call("compute", code="open('weights.json', 'w').write('[1]')")
    assert "not in force" in build_prompt(env.desk).workspace


def test_the_schemas_use_only_what_providers_have_in_common(make):
    def check(node):
        assert set(node) <= {"type", "description", "enum", "required", "items", "properties", "additionalProperties"}
        assert node["type"] in ("object", "array", "string", "integer", "number")
        for each in [*node.get("properties", {}).values(), *([node["items"]] if node["type"] == "array" else [])]:
            assert each["type"] != "object" or each["properties"]
            check(each)

    desk = make().desk
    tools = {tool["name"]: tool["parameters"] for tool in build_prompt(desk).tools}
    for own in desk.schemas():
        check(tools[own["name"]])
        assert set(tools[own["name"]]["properties"]) == set(own["parameters"]["properties"])
    assert "From 1 to 8. Default: 2." in tools["history"]["properties"]["limit"]["description"]
    assert tools["history"]["properties"]["filters"]["properties"]["surface"]["items"] == {"type": "string"}
    assert "error" not in desk.call("history", filters={"surface": ["1"], "condition": ["OP", "5"]})


def test_a_workflow_without_code_has_no_prompt(make):
    with pytest.raises(InputError, match="Program"):
        build_prompt(make("Forecast").desk)


def run_example(monkeypatch, capsys, *arguments):
    monkeypatch.setattr("sys.argv", ["train_on_forks.py", *map(str, arguments)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_the_training_example_ranks_a_models_candidates(monkeypatch, capsys, server, toy):
    monkeypatch.setenv("OPENAI_ORG_ID", "meant-for-openai")
    answers = [error(503, "a hiccup")]
    answers += [
        f"```python\n{by_prize(1)}```",
        "No idea.",
        f"```python\n{by_prize(-1)}```",
        f"Again: ```python\n{by_prize(1)}```",
    ]
    server.script = lambda request: answers.pop(0)
    given = ("--data", toy, "--start", START, "--days", 1, "--candidates", 4)
    (group,) = run_example(monkeypatch, capsys, *given, "--model", "scripted", "--base-url", server.url)
    assert group["rewards"][3] == group["rewards"][0] > group["rewards"][1] == 0 > group["rewards"][2]
    assert server.requests[0].items == group["messages"]
    assert "meant-for-openai" not in str(server.requests[0].headers)


def test_the_training_example_runs_without_a_model(monkeypatch, capsys, toy):
    first, second = run_example(monkeypatch, capsys, "--data", toy, "--candidates", 2)
    assert second["messages"][1]["content"].startswith("# Reflection")
    assert abs(first["rewards"][0] - first["rewards"][1]) > 1
