"""A record's model calls, read back: as the requests that were sent, or as plain text."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from jockey_env.agents.apis import APIS, Json, Turn, our_turn
from jockey_env.agents.deltas import applied
from jockey_env.agents.spending import phase_of
from jockey_env.record.events import Arm, Exchanged, Position
from jockey_env.record.log import Record

Stored = Record | str | os.PathLike[str]


@dataclass(frozen=True)
class Transcript:
    arm: Arm
    day: int
    """The race day that it came before, from 0."""
    phase: str
    """`exploration`, `reflection` or `forecast`."""
    race: str
    """Empty but for a forecast."""
    turns: list[Turn]
    """(role, text) pairs."""


def conversations(record: Stored) -> list[Transcript]:
    """Each conversation of a record or its path, in the order in which they began."""
    return [
        Transcript(at.arm, at.day, phase_of(at), at.race, [turn for event in events for turn in _turns(event)])
        for at, events in _by_conversation(record).items()
    ]


def requests(record: Stored) -> Iterator[tuple[Position, Json]]:
    """The whole body of each request that was answered, a conversation after another."""
    for events in _by_conversation(record).values():
        items: list[Json] = []
        parameters: Json = {}
        for event in events:
            items, parameters = applied(items, event.request["items"]), event.request.get("parameters", parameters)
            yield event.at, parameters | {APIS[event.request["api"]].items_key: items}


def _by_conversation(record: Stored) -> dict[Position, list[Exchanged]]:
    found = defaultdict(list)
    for event in (record if isinstance(record, Record) else Record.load(record)).exchanges():
        # Users' own policies and forecasters may keep a journal too, in a form of their own.
        if isinstance(event.request, dict) and event.request.get("api") in APIS and "items" in event.request:
            found[event.at._replace(sequence=0)].append(event)
    return found


def _turns(event: Exchanged) -> list[Turn]:
    turns = [turn for entry in event.request["items"] if isinstance(entry, dict) and (turn := our_turn(entry))]
    if "fault" in event.reply:
        return [*turns, Turn("provider", event.reply["error"])]
    said = APIS[event.request["api"]].said(event.reply, event.at.sequence)
    turns += [turn for turn in (Turn("reasoning", said.reasoning), Turn("assistant", said.text)) if turn.text]
    return turns + [Turn("call", f"{call.name} {call.text}") for call in said.calls]
