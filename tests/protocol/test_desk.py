import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jockey_env import InputError
from tests.programs import BY_NUMBER, make
from tests.toy import START, toy_table

TABLE = toy_table().sort_values(["date", "post_minute", "number"])


def opened(toy, workflow="forecast", **settings):
    env = make(toy, workflow, **settings)
    _, info = env.reset(seed=0)
    return env, env.unwrapped.desk, info["race_ids"][0]


def scalars(value):
    """The cells of a reply, counted from its JSON."""
    if isinstance(value, dict):
        return sum(scalars(each) for name, each in value.items() if name not in ("missing", "_cost", "_budget"))
    return sum(map(scalars, value)) if isinstance(value, list) else 1


def pages(desk, tool, key, **arguments):
    cursor = None
    while True:
        page = desk.call(tool, cursor=cursor, **arguments)
        yield from page[key]
        if not (cursor := page["next_cursor"]):
            return


def test_a_card_holds_the_table_and_costs_its_cells(toy):
    _, desk, race = opened(toy)
    card, rows = desk.call("card", race_id=race), TABLE[TABLE.race_id == "race-10-0"]
    assert [runner["number"] for runner in card["runners"]] == [f"0{number}" for number in range(1, 9)]
    assert [runner["facts"]["earned_prize"] for runner in card["runners"]] == rows["earned_prize"].tolist()
    assert (card["day_index"], card["facts"]["condition"], card["facts"]["declared_runners"]) == (0, "A3", 8)
    assert json.dumps(card["facts"]["distance"]) == "1200"
    assert (card["facts"]["grade"], card["missing"]["grade"]) == (None, "absent")
    assert {runner["announced_cancelled"] for runner in card["runners"]} == {None}
    assert card["_cost"] == {"fee": 2.095, "cells": 25 + 43 * 8, "calls": 1, "repeat": False}
    assert card["_budget"] == {"calls": 999, "cells": 400_000 - 369}
    assert scalars(card) == 369


def test_each_tool_bills_the_cells_of_the_protocol(toy):
    _, desk, race = opened(toy)
    form = desk.call("form", race_id=race, k=3)
    starts = sum(len(runner["starts"]) for runner in form["runners"])
    assert form["_cost"]["cells"] == 1 + 8 + 32 * starts == scalars(form) - 1
    assert desk.call("training", race_id=race)["_cost"]["cells"] == 1 + 14 * 8
    assert desk.call("connections", race_id=race)["_cost"]["cells"] == 1 + 7 * 8
    assert desk.call("coverage", race_id=race)["_cost"]["cells"] == 23 + 38 * 8
    first = {"order": "oldest", "limit": 1}
    n = (TABLE.race_id == "race-0-1").sum()
    assert desk.call("results", **first)["_cost"]["cells"] == 2 + 31 * n
    assert desk.call("history", **first)["_cost"]["cells"] == 25 + 43 * n + 30 * n
    assert desk.call("history", include_form=5, **first)["_cost"]["cells"] == 25 + 73 * n + 1 + n
    assert desk.call("statistics", group_by="draw", **first)["_cost"]["cells"] == 2 * n
    assert desk.call("statistics", group_by="venue", **first)["_cost"]["cells"] == n + 1
    assert desk.call("horse_history", race_id=race, number="01", **first)["_cost"]["cells"] == 25 + 43 + 30
    today = desk.call("history", limit=1)
    assert today["examples"][0]["labels"] is None
    assert today["_cost"]["cells"] == scalars(today["examples"]) - 1


def test_a_repeat_pays_the_call_and_no_cells(toy):
    _, desk, race = opened(toy)
    first, again = desk.call("form", race_id=race), desk.call("form", race_id=race, k=5, max_spend=0.25)
    assert again["_cost"] == {"fee": 0.25, "cells": 0, "calls": 1, "repeat": True}
    assert again["_budget"] == {"calls": 998, "cells": first["_budget"]["cells"]}
    assert again["runners"] == first["runners"]


def test_results_come_in_two_stages_and_the_second_is_no_repeat(toy):
    env, desk, race = opened(toy)
    assert "not out yet" in desk.call("results", race_id=race)["error"]
    env.step(np.zeros((4, 8)))
    early = desk.call("results", race_id=race)
    finishes = TABLE.loc[TABLE.race_id == "race-10-0", "finish"]
    assert [record["values"]["finish"] for record in early["records"]] == finishes.replace({np.nan: None}).tolist()
    assert early["stage"] == "finish_only"
    assert list(early["records"][0]["missing"].values()).count("not_released") == 28
    env.step(np.zeros((4, 8)))
    late = desk.call("results", race_id=race)
    assert (late["stage"], late["_cost"]["repeat"], late["records"][0]["values"]["distance"]) == ("review", False, 1200)
    assert "not_released" not in json.dumps(late)


def test_form_and_connections_stay_as_they_were_at_the_card(toy):
    env, desk, race = opened(toy, start="2024-01-07")
    before = [desk.call(tool, race_id=race) for tool in ("form", "connections")]
    assert "not_released" in json.dumps(before[0])
    env.step(np.zeros((4, 8)))
    env.step(np.zeros((4, 8)))
    assert [desk.call(tool, race_id=race)["_cost"]["repeat"] for tool in ("form", "connections")] == [True, True]


@pytest.mark.parametrize(
    ("arguments", "query"),
    [
        ({}, "date <= @START"),
        ({"scope": "support"}, "date < '2024-01-04'"),
        ({"filters": {"day_min": -14, "day_max": -7}}, "'2023-12-23' <= date <= '2023-12-30'"),
        (
            {"filters": {"distance_min": 1400, "distance_max": 1600, "venue": "06"}},
            "date <= @START and distance == 1600",
        ),
        ({"filters": {"condition": ["A3", 10], "surface": 1}}, "date <= @START and condition in (3, 10)"),
        ({"filters": {"venue": 99}}, "venue == 99"),
    ],
)
@pytest.mark.parametrize("order", ["oldest", "recent"])
def test_pages_run_by_date_venue_and_race_number(toy, arguments, query, order):
    _, desk, _ = opened(toy)
    races = TABLE.query(query).drop_duplicates("race_id").sort_values(["date", "venue", "race_number"])
    expected = list(zip((races.date - pd.Timestamp(START)).dt.days, races.distance, strict=True))
    cards = [example["card"] for example in pages(desk, "history", "examples", limit=3, order=order, **arguments)]
    found = [(card["day_index"], card["facts"]["distance"]) for card in cards]
    assert found == (expected if order == "oldest" else expected[::-1])


def test_horse_history_is_one_horses_earlier_starts(toy):
    _, desk, race = opened(toy)
    horse = TABLE.query("race_id == 'race-10-0' and number == 2")["horse_id"].item()
    examples = list(pages(desk, "horse_history", "examples", race_id=race, number=2, order="oldest"))
    career = TABLE[(TABLE.horse_id == horse) & (TABLE.date < START)]
    assert [list(example["labels"]) for example in examples] == [[f"{number:02d}"] for number in career["number"]]
    assert len({example["card"]["runners"][0]["horse_id"] for example in examples}) == 1


def test_statistics_count_starters_by_group(toy):
    _, desk, _ = opened(toy)
    ran = TABLE.query("date < '2023-12-04' and abnormal != 1")
    expected = [
        {"value": sex, "starts": len(group), "wins": (group.finish == 1).sum(), "top3": (group.finish <= 3).sum()}
        for sex, group in ran.groupby("sex")
    ]
    assert desk.call("statistics", group_by="sex", order="oldest", limit=8)["groups"] == expected


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("odds", {}, "no such tool"),
        ("card", {}, "race_id: Field required"),
        ("history", {"limit": 9}, "limit"),
        ("history", {"colour": 1}, "colour"),
        ("history", {"cursor": "7"}, "no such race"),
        ("history", {"filters": {"venue": "Tokyo"}}, "filters.venue"),
        ("history", {"max_spend": 1}, "more than max_spend"),
    ],
)
def test_a_refusal_pays_the_call(toy, tool, arguments, cause):
    _, desk, _ = opened(toy)
    reply = desk.call(tool, **arguments)
    assert cause in reply["error"]
    assert (reply["_cost"]["fee"], reply["_budget"]) == (0.25, {"calls": 999, "cells": 400_000})
    assert desk.call("status")["ledger"]["fee"] == 0.25


def test_a_call_beyond_the_allowance_is_free_and_each_phase_has_its_own(toy):
    env, desk, race = opened(toy, limits={"exploration_calls": 2, "exploration_cells": 400, "reflection_calls": 7})
    assert "error" not in desk.call("card", race_id=race)
    assert "allowance" in desk.call("training", race_id=race)["error"]
    assert desk.call("card", race_id=race)["_budget"] == {"calls": 0, "cells": 31}
    assert "allowance" in desk.call("card", race_id=race)["error"]
    assert env.step(np.zeros((4, 8)))[1] == pytest.approx(-2.095 - 0.25)
    assert desk.call("status")["_budget"] == {"calls": 7, "cells": 100_000}


def test_a_large_field_has_a_larger_allowance(toy):
    limits = make(toy).unwrapped.limits
    assert [limits.of_execution(n).cells for n in (5, 18, 36)] == [5000, 5000, 10_000]


def test_compute_pays_for_its_reads_and_keeps_its_files(toy):
    _, desk, _ = opened(toy, "program")
    code = """
page = sdk.call("results", limit=1)
file = open("n.txt", "w")
file.write("7")
print("hi")
result = len(page)
"""
    reply = desk.call("compute", code=code)
    assert (reply["result"], reply["output"], reply["_cost"]["calls"]) == (4, "hi\n", 1)
    assert reply["_budget"] == {"calls": 999, "cells": 400_000 - reply["_cost"]["cells"]}
    assert desk.files() == {"n.txt": b"7"}
    failed = desk.call("compute", code="open('n.txt', 'w'); sdk.call('results', limit=1); 1 / 0")
    assert (failed["error"].splitlines()[-1], failed["_cost"]["fee"]) == ("ZeroDivisionError: division by zero", 0.25)
    assert desk.files() == {"n.txt": b"7"}


def test_the_free_tools_are_free(toy):
    env, desk, _ = opened(toy, "program")
    env.step(BY_NUMBER)
    described, submitted = desk.call("describe"), desk.call("submissions")
    assert len(described["fields"]) == 97
    assert {field["name"]: field["coverage"] for field in described["fields"]}["blinkers"] == 0
    assert submitted["submissions"][0]["ranking"] == [f"0{number}" for number in range(8, 0, -1)]
    assert submitted["submissions"][0]["probabilities"]["03"] == 3 / 36
    assert desk.call("status")["ledger"]["fee"] == 0
    assert len(json.loads(json.dumps(desk.schemas()))) == 14


def test_reset_retires_the_desk_and_clears_the_repeats(toy):
    env, desk, race = opened(toy)
    desk.call("card", race_id=race)
    env.reset(seed=0)
    assert not env.unwrapped.desk.call("card", race_id=race)["_cost"]["repeat"]
    with pytest.raises(InputError, match="reset or closed"):
        desk.call("card", race_id=race)


def test_nothing_is_sold_after_the_last_day(toy):
    env, desk, race = opened(toy, days=1)
    env.step(np.zeros((4, 8)))
    assert "over" in desk.call("card", race_id=race)["error"]
    assert desk.feedback()["ledger"]["fee"] == 0


ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.integers(-3, 9)
    | st.floats()
    | st.text(st.characters(), max_size=20)
    | st.sampled_from(
        ["oldest", "support", "draw", "01", "r_", "r_-1", "\ud800", "r_ffffffffffffffff", b"x", object()]
    ),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["day_min", "day_max", "distance_min", "venue", "condition", "\ud800"]), inner
        )
    ),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def schemas(toy):
    return [schema for schema in opened(toy)[1].schemas() if schema["name"] != "compute"]


@settings(max_examples=400)
@given(st.data())
def test_any_arguments_get_a_json_reply_that_can_be_recorded(toy, schemas, tmp_path_factory, data):
    env = make(toy, "forecast")
    race = env.reset(seed=0, options={"record": tmp_path_factory.mktemp("fuzz") / "record"})[1]["race_ids"][0]
    desk = env.unwrapped.desk
    schema = data.draw(st.sampled_from(schemas))
    names = st.sampled_from([*schema["parameters"]["properties"], "other"])
    arguments = {"race_id": race} if "race_id" in schema["parameters"].get("required", ()) else {}
    reply = desk.call(
        schema["name"], **arguments | data.draw(st.dictionaries(names, ANYTHING | st.just(race), max_size=2))
    )
    assert json.loads(json.dumps(reply, allow_nan=False))["_cost"]["fee"] == desk.call("status")["ledger"]["fee"]


def test_a_tiny_tariff_is_rounded_by_the_read_and_not_by_the_cell(toy):
    _, desk, race = opened(toy, tariff={"scale": 0.00005})
    assert desk.call("card", race_id=race)["_cost"]["fee"] == pytest.approx(0.00005 * (3.69 + 0.5), abs=1e-6)


def test_compute_takes_any_keys_and_shows_no_path_of_this_machine(toy):
    _, desk, _ = opened(toy, limits={"cpu_seconds": 1e12})
    code = """
import numpy, pandas
numpy.mean([])
result = [{numpy.int64(1): 2}, pandas.DataFrame({"a": ["x"], "b": ["y"]}).value_counts()]
"""
    reply = desk.call("compute", code=code)
    assert reply["result"] == [{"1": 2}, {"('x', 'y')": 1}]
    assert "RuntimeWarning" in reply["output"]
    assert "site-packages" not in reply["output"]
