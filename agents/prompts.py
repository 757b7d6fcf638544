"""All that a model is told. The numbers come from the desk, so they follow the tariff, the limits and the archive."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import jinja2
import orjson

from jockey_env.agents.apis import Json, message
from jockey_env.errors import InputError
from jockey_env.protocol.arguments import MAX_FORM, MAX_PAGE
from jockey_env.protocol.desk import Desk
from jockey_env.protocol.program import NOTES
from jockey_env.protocol.rules import MILLIONTHS, USUAL_MOST_RUNNERS, Limits

_ENTRIES = {"program": "predict", "adaptive": "acquire"}
_DATA_FILE_CHARACTERS = 4000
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
        "fee": lambda cells: desk.tariff.read_millionths(cells, 1) / MILLIONTHS,
    }
    schemas = tool_schemas(desk) if tools else []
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
    """A tool's reply as JSON. One that is too long keeps its receipt, its error and its beginning."""
    if len(text := _json(reply)) <= most_characters:
        return text
    kept = {name: value for name, value in reply.items() if name.startswith("_") or name in ("error", "accepted")}
    # A `compute` that printed too much should still show its result.
    rest = sorted(((name, reply[name]) for name in reply if name not in kept), key=lambda item: item[0] == "output")
    beginning = _json(dict(rest))[:most_characters]
    return _json(kept | {"clipped": remark("clipped", characters=len(text)), "beginning": beginning})


def has_program(text: str) -> bool:
    return bool(re.search(rf"def ({'|'.join(_ENTRIES.values())})\(", text))


def tool_schemas(desk: Desk) -> list[Json]:
    """Without references, which some providers cannot follow, or titles, which only cost tokens."""

    def plain(node: Any, definitions: Json) -> Any:
        if isinstance(node, list):
            return [plain(each, definitions) for each in node]
        if not isinstance(node, dict):
            return node
        node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        return {name: plain(each, definitions) for name, each in node.items() if name not in ("title", "$defs")}

    return [plain(tool, tool["parameters"].get("$defs", {})) for tool in desk.schemas()]


def _workspace(desk: Desk) -> str:
    files = []
    for name, content in sorted(desk.files().items()):
        whole = name == NOTES or name.endswith(".py") or len(content) <= _DATA_FILE_CHARACTERS
        files.append({"name": name, "bytes": len(content), "text": content.decode(errors="replace") if whole else None})
    return _render("workspace.md", files=files)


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
