"""The nine priced tools. Each turns a view and a request into a reply and its number of cells."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from jockey_env.archive.catalogue import Group
from jockey_env.archive.pseudonyms import spell
from jockey_env.archive.store import started
from jockey_env.archive.view import View
from jockey_env.arrays import Ints
from jockey_env.protocol import arguments
from jockey_env.protocol.paging import Refusal, page, page_of_career, published

Reply = dict[str, Any]
Priced = tuple[Reply, int]
CARD_GROUPS: tuple[Group, ...] = ("race", "runner", "workout")
_TWO_DIGITS = [f"{number:02d}" for number in range(100)]


def spell_numbers(numbers: Ints) -> list[str]:
    return [_TWO_DIGITS[number] for number in numbers.tolist()]


def runner_numbers(view: View, rows: Ints) -> list[str]:
    return spell_numbers(view.numbers(rows))


def card(view: View, request: arguments.Card) -> Priced:
    race = published(view, request.race_id)
    return _card(view, race, view.rows(race))


def form(view: View, request: arguments.Form) -> Priced:
    race = published(view, request.race_id)
    return _form(view, race, view.rows(race), request.k)


def training(view: View, request: arguments.Training) -> Priced:
    rows = view.rows(published(view, request.race_id))
    reply = {"race_id": request.race_id, "records": _records(view, "workout", rows)}
    return reply, 1 + len(rows) * (1 + _width(view, "workout"))


def connections(view: View, request: arguments.Connections) -> Priced:
    rows = view.rows(published(view, request.race_id))
    runners = [{"number": each["number"], "values": each["values"]} for each in _records(view, "connections", rows)]
    return {"race_id": request.race_id, "runners": runners}, 1 + len(rows) * (1 + _width(view, "connections"))


def results(view: View, request: arguments.Results) -> Priced:
    if request.race_id is not None:
        return _result(view, published(view, request.race_id))
    races, cursor = page(view, request, view.races_run)
    return _gathered("races", [_result(view, race) for race in races], cursor)


def history(view: View, request: arguments.History) -> Priced:
    races, cursor = page(view, request, view.races_published)
    examples = [_example(view, race, view.rows(race), request.include_form) for race in races]
    return _gathered("examples", examples, cursor)


def horse_history(view: View, request: arguments.HorseHistory) -> Priced:
    rows = view.rows(published(view, request.race_id))
    if request.number not in (numbers := runner_numbers(view, rows)):
        raise Refusal(f"the race's runners are {numbers}")
    career = view.career(rows[numbers.index(request.number)])
    its_races = view.race_of(career)
    races, cursor = page_of_career(view, request, its_races)
    examples = [_example(view, race, career[its_races == race], request.include_form) for race in races]
    return _gathered("examples", examples, cursor)


def statistics(view: View, request: arguments.Statistics) -> Priced:
    races, cursor = page(view, request, view.races_run)
    races = races[view.decided(races)]
    rows = view.rows_of(races)
    by_runner = view.catalogue[request.group_by].group == "runner"
    cells = 2 * len(rows) if by_runner else len(rows) + len(races)
    rows = rows[started(view.fact("abnormal", rows))]
    facts, _ = view.spelled("runner", rows) if by_runner else view.spelled("race", view.race_of(rows))
    groups: dict[Any, Reply] = {}
    for each, finish in zip(facts, view.fact("finish", rows).tolist(), strict=True):
        value = each[request.group_by]
        group = groups.setdefault(value, {"value": value, "starts": 0, "wins": 0, "top3": 0})
        group["starts"] += 1
        group["wins"] += finish == 1
        group["top3"] += finish <= 3
    ordered = [groups[value] for value in sorted(groups, key=lambda value: (type(value).__name__, value))]
    return {"group_by": request.group_by, "races": len(races), "groups": ordered, "next_cursor": cursor}, cells


def coverage(view: View, request: arguments.Coverage) -> Priced:
    if request.race_id is None:
        races, cursor = page(view, request, view.races_published)
    else:
        races, cursor = np.array([published(view, request.race_id)]), None
    fields, cells = {}, 0
    for group in CARD_GROUPS:
        missing = np.isnan(view.facts(group, races if group == "race" else view.rows_of(races)))
        cells += missing.size
        for field, count in zip(view.catalogue.groups[group], missing.sum(axis=0).tolist(), strict=True):
            fields[field.name] = {"present": len(missing) - count, "missing": count}
    return {"races": len(races), "fields": fields, "next_cursor": cursor}, cells


TOOLS: dict[str, tuple[type[arguments.Priced], Callable[[View, Any], Priced]]] = {
    "card": (arguments.Card, card),
    "form": (arguments.Form, form),
    "training": (arguments.Training, training),
    "connections": (arguments.Connections, connections),
    "results": (arguments.Results, results),
    "history": (arguments.History, history),
    "horse_history": (arguments.HorseHistory, horse_history),
    "statistics": (arguments.Statistics, statistics),
    "coverage": (arguments.Coverage, coverage),
}


def _width(view: View, group: Group) -> int:
    return len(view.catalogue.groups[group])


def _heading(view: View, race: int) -> Reply:
    return {"race_id": view.race_ids([race])[0], "day_index": int(view.day_index(race))}


def _records(view: View, group: Group, rows: Ints) -> list[Reply]:
    lines = zip(runner_numbers(view, rows), *view.spelled(group, rows), strict=True)
    return [{"number": number, "values": values, "missing": missing} for number, values, missing in lines]


def _card(view: View, race: int, rows: Ints) -> Priced:
    (facts,), (missing,) = view.spelled("race", np.array([race]))
    lines = zip(
        runner_numbers(view, rows),
        view.ids(rows).tolist(),
        view.announced_cancelled(rows).tolist(),
        *view.spelled("runner", rows),
        *view.spelled("workout", rows),
        strict=True,
    )
    runners = [
        {
            "number": number,
            "horse_id": spell("horse", horse),
            "jockey_id": spell("jockey", jockey),
            "trainer_id": spell("trainer", trainer),
            "announced_cancelled": cancelled or None,
            "facts": own_facts,
            "training": workout,
            "missing": {"facts": missing_facts, "training": missing_workout},
        }
        for number, (horse, jockey, trainer), cancelled, own_facts, missing_facts, workout, missing_workout in lines
    ]
    cells = 2 + _width(view, "race") + len(rows) * (5 + _width(view, "runner") + _width(view, "workout"))
    return {**_heading(view, race), "facts": facts, "missing": missing, "runners": runners}, cells


def _form(view: View, race: int, rows: Ints, k: int) -> Priced:
    view = view.at_card_of(race)
    earlier, exists = view.earlier_starts(rows, k)
    past = earlier[exists]
    races = view.race_of(past)
    lines = zip(view.race_ids(races), view.day_index(races).tolist(), *view.spelled("start", past), strict=True)
    starts = (
        {"race_id": race_id, "day_index": day, "values": values, "missing": missing}
        for race_id, day, values, missing in lines
    )
    runners = [
        {"number": number, "starts": list(islice(starts, count))}
        for number, count in zip(runner_numbers(view, rows), exists.sum(axis=1).tolist(), strict=True)
    ]
    cells = 1 + len(rows) + len(past) * (2 + _width(view, "start"))
    return {"race_id": view.race_ids([race])[0], "k": k, "runners": runners}, cells


def _result(view: View, race: int) -> Priced:
    if race >= view.races_run:
        raise Refusal("this race's result is not out yet")
    rows = view.rows(race)
    stage = "review" if race < view.races_reviewed else "finish_only"
    reply = {**_heading(view, race), "stage": stage, "records": _records(view, "start", rows)}
    return reply, 2 + len(rows) * (1 + _width(view, "start"))


def _example(view: View, race: int, rows: Ints, include_form: int) -> Priced:
    its_card, cells = _card(view, race, rows)
    example: Reply = {"card": its_card, "labels": None}
    if view.has_result(race):
        example["labels"] = dict(zip(runner_numbers(view, rows), view.spelled("start", rows)[0], strict=True))
        cells += len(rows) * _width(view, "start")
    if include_form:
        example["form"], form_cells = _form(view, race, rows, include_form)
        cells += form_cells
    return example, cells


def _gathered(name: str, parts: list[Priced], cursor: str | None) -> Priced:
    return {name: [reply for reply, _ in parts], "next_cursor": cursor}, sum(cells for _, cells in parts)
