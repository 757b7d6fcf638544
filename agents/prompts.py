"""All that a model is told. The numbers come from the desk, so they follow the tariff, the limits and the archive."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import jinja2
import orjson

from jockey_env.agents.abridging import abridged, excerpt
from jockey_env.agents.apis import Json, message
from jockey_env.agents.schemas import portable
from jockey_env.errors import InputError
from jockey_env.protocol.arguments import MAX_FORM, MAX_PAGE
from jockey_env.protocol.desk import Desk
from jockey_env.protocol.program import NOTES, STRATEGY, Program
from jockey_env.protocol.rules import MILLIONTHS, USUAL_MOST_RUNNERS, Limits
from jockey_env.record.events import Saved

_ENTRIES = {"program": "predict", "adaptive": "acquire"}
# A workspace may be larger than any context, and so may a day's tracebacks. Shown whole, they would stop the run.
_WORKSPACE_CHARACTERS, _DATA_FILE_BYTES, _MOST_FAILURES = 100_000, 4000, 4
_TYPICAL_RUNNERS = 14


@dataclass(frozen=True)
class Prompt:
    system: str
    """The rules, the tools' replies and prices, the fields and an example."""
    task: str
    """What to do now, with the last day's feedback."""
    workspace: str = ""
    """The program and the notes."""
    tools: list[Json] = field(default_factory=list)
    """Each tool's `name`, `description` and `parameters`."""

    @property
    def user(self) -> str:
        return f"{self.task}\n\n{self.workspace}".strip()

    @property
    def messages(self) -> list[Json]:
        return [message("system", self.system), message("user", self.user)]


def build_prompt(desk: Desk, *, tools: bool = True, scaffold: bool = False) -> Prompt:
    """The opening of the desk's present phase. Building it is free.

    Without `tools`, it asks for a whole `strategy.py` in one reply. For a `scaffold`, a tool ends the phase.
    """
    status = desk.call("status")
    if status["workflow"] not in _ENTRIES or status["phase"] == "finished":
        raise InputError("a prompt needs an episode of JockeyBench-Program-v0 or -Adaptive-v0 that is not over")
    described = desk.call("describe")
    turns, held = model_calls(desk.limits, status["days_run"])
    known = {
        **{"status": status, "tariff": desk.tariff, "limits": desk.limits, "tools": tools, "scaffold": scaffold},
        **{"entry": _ENTRIES[status["workflow"]], "adaptive": status["workflow"] == "adaptive"},
        **{"turns": turns, "held": held, "feedback": desk.feedback(), "fields": described["fields"]},
        **{"most_form": MAX_FORM, "most_page": MAX_PAGE, "runners": _TYPICAL_RUNNERS, "usual": USUAL_MOST_RUNNERS},
        **{"most_failures": _MOST_FAILURES, "most_shown": _WORKSPACE_CHARACTERS // 2},
        "races_a_day": described["races_a_day"],
        "fee": lambda cells: desk.tariff.read_millionths(cells, 1) / MILLIONTHS,
    }
    schemas = list(map(portable, desk.schemas())) if tools else []
    return Prompt(_render("system.md", **known), _render("task.md", **known), _workspace(desk), schemas)


def forecast_prompt(evidence: Any, runner_numbers: Sequence[str]) -> Prompt:
    task = _render("race.md", numbers=list(runner_numbers), evidence=evidence)
    return Prompt(_render("forecaster.md"), task)


def model_calls(limits: Limits, day: int) -> tuple[int, int]:
    """A phase's model calls for its work, and those held for its repair. A small allowance keeps one for work."""
    whole = limits.reflection_model_calls if day else limits.exploration_model_calls
    held = min(limits.repair_model_calls, max(whole - 1, 0))
    return whole - held, held


def shortened(prompt: Prompt, desk: Desk, fault: str) -> str:
    """The user's message once rounds have been dropped: the same task, with the workspace as it is now."""
    return replace(prompt, workspace=f"{_workspace(desk)}\n\n{remark('shortened', fault=fault)}").user


def remark(reason: str, **known: Any) -> str:
    return _render("remarks.md", reason=reason, **known)


def shown(reply: Json, most_characters: int) -> str:
    """A tool's reply as JSON. One that is too long keeps its receipt and its shape, and says that it is abridged."""
    if len(text := _json(reply)) <= most_characters:
        return text
    receipt = {name: value for name, value in reply.items() if name.startswith("_")}
    body = abridged({name: value for name, value in reply.items() if name not in receipt}, most_characters)
    return _json({"_abridged": remark("abridged", characters=len(text))} | (body or {}) | receipt)


def has_program(text: str) -> bool:
    return bool(re.search(rf"def ({'|'.join(_ENTRIES.values())})\(", text))


def _workspace(desk: Desk) -> str:
    """The program and the notes come first, with up to half of the room each. Other files follow while they fit."""
    held, room, files = desk.files(), _WORKSPACE_CHARACTERS, []
    names = sorted(held, key=lambda name: (name not in (STRATEGY, NOTES), not name.endswith(".py"), len(held[name])))
    for name in names:
        text = held[name].decode(errors="replace")
        if name in (STRATEGY, NOTES):
            text = excerpt(text, _WORKSPACE_CHARACTERS // 2)
        elif len(text) > room or (len(held[name]) > _DATA_FILE_BYTES and not name.endswith(".py")):
            text = ""
        room -= len(text)
        files.append({"name": name, "bytes": len(held[name]), "text": text})
    return _render("workspace.md", files=files, unsaved=_unsaved(desk))


def _unsaved(desk: Desk) -> bool:
    accepted = [each.files for each in desk.journal().record.events if isinstance(each, Saved) and each.accepted]
    return Program.of(desk.files()) != Program.of(accepted[-1] if accepted else {})


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()


def _figure(number: float) -> str:
    return f"{number:,.6f}".rstrip("0").rstrip(".")


def _render(template: str, **known: Any) -> str:
    return _templates().get_template(template).render(known).strip()


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jockey_env.agents"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"json": _json, "figure": _figure}
    return templates
