"""A trajectory, day by day, packed for the page, which unpacks it only when it is opened."""

import base64
import difflib
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import orjson

from jockey_env.agents.transcript import Transcript, conversations
from jockey_env.envs.episode import Episode
from jockey_env.protocol.forecast import DELIVERY_NAMES
from jockey_env.protocol.program import NOTES, Program, Workspace
from jockey_env.protocol.results import Results
from jockey_env.record.events import Computed, Event, Saved, Sealed

Json = dict[str, Any]
PAGE_CHARACTERS = 30_000_000
"""Of all the conversations on a page, which are shared evenly among its trajectories' days."""
MOST_DAY_CHARACTERS = 1_000_000
TEXT_CHARACTERS = 30_000
"""Of one file's diff, or of the notes."""
MESSAGE_CHARACTERS = 2_000
DIFF_LINES = 3_000
"""A longer file is not compared, which can take time that grows with the square of its length."""
_MODELS_OWN = ("assistant", "call", "reasoning")
_FAVOUR = 8
"""How many times longer than any other turn a model's own may be."""


def story(episode: Episode, page_days: int) -> str:
    """JSON, deflated, in base64. `page_days` counts the days of all the trajectories that share the page."""
    days = days_of(episode, min(PAGE_CHARACTERS // page_days, MOST_DAY_CHARACTERS))
    return base64.b64encode(zlib.compress(orjson.dumps(days), 3)).decode()


def days_of(episode: Episode, characters: int) -> list[Json]:
    """Arm A's days, as far as the record goes, each with about so many characters of conversation at most."""
    results, workspace = episode.results, Workspace()
    events: dict[int, list[Event]] = defaultdict(list)
    talks: dict[int, list[Transcript]] = defaultdict(list)
    for event in results.record.events:
        if event.at.arm == "A":
            events[event.at.day].append(event)
    for talk in conversations(results.record):
        if talk.arm == "A":
            talks[talk.day].append(talk)
    fees: dict[int, list[str]] = defaultdict(list)
    for (day, kind), fee in episode.books.query("fee > 0").groupby(["day", "kind"])["fee"].sum().items():
        fees[day].append(f"{kind} {fee:,.2f}")
    days = []
    for day in sorted(events):
        before, workspace = workspace, _after(workspace, events[day])
        notes = workspace.files.get(NOTES, b"")
        days.append(
            {
                "title": f"Day {day + 1}, {np.datetime64(results.record.header.days[day], 'D')}",
                "summary": _summary(results, day),
                "fees": ", ".join(fees[day]),
                "revisions": [_clipped(each.message) for each in events[day] if isinstance(each, Saved)],
                "diff": _diff(*(each.versions[0] if each.versions else Program({}) for each in (before, workspace))),
                "notes": _clipped(_text(notes), TEXT_CHARACTERS) if notes != before.files.get(NOTES, b"") else None,
                "failures": _failures(events[day]),
                "conversations": _conversations(talks[day], characters),
            }
        )
    return days


def _after(workspace: Workspace, events: Iterable[Event]) -> Workspace:
    for event in events:
        if isinstance(event, Saved):
            workspace = workspace.after(event)
        elif isinstance(event, Computed) and event.files is not None:
            workspace = Workspace(event.files, workspace.versions)
    return workspace


def _summary(results: Results, day: int) -> str:
    if day >= len(results.days()):
        return "not run to its end"
    today = results.days()[day]
    gains = [f"{float((each := results.days(arm)[day].scores).mean(each.log_gain)):z.3f}" for arm in results.arms]
    scored = f"log gain {', frozen '.join(gains)}" if today.scores.scored.any() else "no race scored"
    delivered = Counter(DELIVERY_NAMES[today.forecast.delivery[: len(today.race_ids)]])
    classes = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in delivered.most_common())
    return f"{scored}; fee {results.accounts.of_day(day).fee:,.1f}; {classes}"


def _diff(before: Program, after: Program) -> str:
    parts = [f"The mode is now {after.mode}."] * (before.mode != after.mode)
    for name in sorted({*before.files, *after.files}):
        if (old := before.files.get(name)) != (new := after.files.get(name)):
            lines = [_text(each or b"").splitlines() for each in (old, new)]
            if max(map(len, lines)) > DIFF_LINES:
                parts.append(f"{name} changed, and is too long to compare: {len(new or b''):,} bytes")
            else:
                changes = "\n".join(difflib.unified_diff(lines[0], lines[1], name, name, lineterm=""))
                parts.append(_clipped(changes, TEXT_CHARACTERS) or f"{name} changed, but in no line of text")
    return "\n".join(parts)


def _failures(events: Iterable[Event]) -> list[Json]:
    races: dict[str, list[str]] = defaultdict(list)
    for event in events:
        if isinstance(event, Sealed):
            for race, cause in event.failures.items():
                races[_clipped(cause)].append(race)
    return [{"races": each, "cause": cause} for cause, each in races.items()]


def _conversations(talks: Sequence[Transcript], characters: int) -> list[Json]:
    """The day's many forecasts must not crowd out its one reflection."""
    phases, forecasts = [each for each in talks if not each.race], [each for each in talks if each.race]
    for_forecasts = characters // 3 if forecasts else 0
    return _fitted(phases, characters - for_forecasts) + _fitted(forecasts, for_forecasts)


def _fitted(talks: Sequence[Transcript], characters: int) -> list[Json]:
    """Every turn is kept, and the longest are cut until all fit."""
    turns = [turn for talk in talks for turn in talk.turns]
    lengths, shares = np.array([len(each.text) for each in turns]), np.array([_share(each.role) for each in turns])
    limit = max(characters, 100)
    while limit > 60 and np.minimum(lengths, limit * shares).sum() > characters:
        limit = limit * 3 // 4
    return [
        {
            "phase": talk.phase,
            "race": talk.race,
            "turns": [(role, _clipped(text, limit * _share(role))) for role, text in talk.turns],
        }
        for talk in talks
    ]


def _share(role: str) -> int:
    return _FAVOUR if role in _MODELS_OWN else 1


def _clipped(text: str, limit: int = MESSAGE_CHARACTERS) -> str:
    """Keeps the end too, where a traceback or an answer has its point."""
    if len(text) <= limit + 50:
        return text
    end = limit // 4
    return f"{text[: limit - end]}\n[… {len(text) - limit:,} more characters in the record …]\n{text[-end:]}"


def _text(content: bytes) -> str:
    return content.decode(errors="replace")
