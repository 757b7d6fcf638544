"""What a study consists of, and which changes to it are allowed."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import orjson
import pydantic

from jockey_env.archive.store import Archive
from jockey_env.envs.policy import Access
from jockey_env.errors import InputError
from jockey_env.protocol.rules import Limits, Tariff

FORMAT_VERSION = 1
STUDY = "study.json"
STANDARD = "standard"
"""The name of a study's tariff, unless it names several."""
State = Literal["unfinished", "finished", "failed"]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One trajectory to run. Policy, workflow, tariff, start and repeat tell it from the others of its study."""

    policy: str
    workflow: str
    access: Access
    start: str
    """The window's first race day, as YYYY-MM-DD."""
    days: int
    seed: int = 0
    repeat: int = 0
    tariff: str = STANDARD
    paired: bool = False
    model: str | None = None
    outside: bool = False
    """Whether an outside scaffold drove it."""

    @property
    def key(self) -> str:
        """Its files' name. The digest keeps names apart that differ only in case or punctuation."""
        parts = [self.policy, self.workflow, self.tariff, self.start, str(self.repeat)]
        spelled = (re.sub(r"[^A-Za-z0-9]+", "-", part).strip("-")[-40:] or "x" for part in parts)
        return "_".join([*spelled, hashlib.sha256(orjson.dumps(parts)).hexdigest()[:8]])

    @property
    def record_name(self) -> str:
        return f"records/{self.key}.jsonl"

    @property
    def outcome_name(self) -> str:
        return f"outcomes/{self.key}.json"


@dataclass(frozen=True, kw_only=True)
class Trial(Plan):
    """A plan in its folder."""

    record: Path
    """The file exists once the trial has begun."""
    state: State = "unfinished"
    cause: str = ""
    """Why it failed."""
    figures: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """Once it has finished: see `headlines.figures`."""


@dataclass(frozen=True)
class Terms:
    """What plans are added under. A study holds all its trials to the same."""

    tariffs: Mapping[str, Tariff] = field(default_factory=lambda: {STANDARD: Tariff()})
    limits: Limits = field(default_factory=Limits)
    policies: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By name, whatever decides how a policy behaves."""
    new_urls: bool = False
    """Whether a model that is there may have moved to another server."""


class Contents(pydantic.BaseModel):
    """`study.json`."""

    format_version: int = FORMAT_VERSION
    data: str | None
    """Where the archive was last found. None is the built-in world."""
    archive: str
    """Its fingerprint."""
    limits: Limits = Limits()
    tariffs: dict[str, Tariff] = {}
    policies: dict[str, dict[str, Any]] = {}
    plans: list[Plan] = []

    @classmethod
    def read(cls, folder: Path) -> "Contents":
        try:
            content = orjson.loads((folder / STUDY).read_bytes())
            if (version := content["format_version"]) == FORMAT_VERSION:
                return cls.model_validate(content)
        except OSError as error:
            raise InputError(f"no study at {folder}: make one with `jockeybench study` or `run --out`") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder / STUDY} is damaged: restore it") from error
        raise InputError(f"the study {folder} has format {version}, not {FORMAT_VERSION}: upgrade JockeyBench")

    def require_archive(self, archive: Archive, folder: Path) -> None:
        if (found := archive.manifest.fingerprint) != self.archive:
            raise InputError(
                f"the study {folder} was run on the archive with the fingerprint {self.archive[:12]} "
                f"({self.data or 'the built-in world'}), and {archive.path} has {found[:12]}: name the right archive"
            )

    def without(self, names: set[str]) -> "Contents":
        policies = {name: each for name, each in self.policies.items() if name not in names}
        plans = [plan for plan in self.plans if plan.policy not in names]
        return self.model_copy(update={"policies": policies, "plans": plans})

    def at_urls_of(self, more: "Contents") -> "Contents":
        urls = {name: {"base_url": each["base_url"]} for name, each in more.policies.items() if "base_url" in each}
        return self.model_copy(
            update={"policies": {name: each | urls.get(name, {}) for name, each in self.policies.items()}}
        )

    def extended(self, more: "Contents") -> "Contents":
        """With more policies, tariffs and plans. Whatever both have must be the same."""
        plans = {plan.key: plan for plan in self.plans}
        changes = [
            *_changes("the limits", self.limits.model_dump(), more.limits.model_dump()) * bool(plans),
            *(
                change
                for name in self.tariffs.keys() & more.tariffs
                for change in _changes(f"the tariff {name!r}", dict(self.tariffs[name]), dict(more.tariffs[name]))
            ),
            *(
                change
                for name in self.policies.keys() & more.policies
                for change in _changes(f"the policy {name!r}", self.policies[name], more.policies[name])
            ),
        ]
        if self.plans and more.plans:
            old, new = _common(self.plans), _common(more.plans)
            changes += _changes("the study", {name: old.get(name, value) for name, value in new.items()}, new)
        for plan in more.plans:
            changes = changes or _changes(plan.key, vars(plans.setdefault(plan.key, plan)), vars(plan))
        if changes:
            listed = "; ".join(sorted(changes))
            moved = ". If only a model's server has moved, pass --new-urls" if "base_url" in listed else ""
            raise InputError(f"{listed}. Undo that, or use a new name or another folder{moved}")
        joined = {"tariffs": self.tariffs | more.tariffs, "policies": self.policies | more.policies}
        return more.model_copy(update={**joined, "plans": list(plans.values())})


def _common(plans: list[Plan]) -> dict[str, int]:
    """What all trials must share to be compared. An outside scaffold numbers its own repeats."""
    seeds = [plan.seed - plan.repeat for plan in plans if not plan.outside]
    return {"days": plans[0].days} | ({"seed": seeds[0]} if seeds else {})


def _changes(subject: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changed = (name for name in {**old, **new} if old.get(name) != new.get(name))
    return [
        f"the code of {subject}, or code that it imports, has been edited"
        if name == "source"
        else f"{subject} had {name} = {old.get(name)!r} and now has {new.get(name)!r}"
        for name in changed
    ]
