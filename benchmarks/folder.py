"""A study's folder.

study.json          the format version, the archive, the settings and the trials
records/KEY.jsonl   a trial's record
outcomes/KEY.json   how it ended: its figures, or the cause of its failure
manifest.sha256     the checksums of the above, but for records that are unfinished
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

import orjson
import pydantic
from filelock import FileLock, Timeout

from jockey_env.archive.manifest import checksum
from jockey_env.archive.store import Archive
from jockey_env.benchmarks.checksums import MANIFEST, Checksums, writing
from jockey_env.benchmarks.figures import figures
from jockey_env.envs.episode import Episode
from jockey_env.envs.policy import Access
from jockey_env.errors import InputError, OutageError, explain
from jockey_env.protocol.results import Results
from jockey_env.protocol.rules import Limits, Tariff
from jockey_env.record import storage
from jockey_env.record.log import Record
from jockey_env.sources.locate import Data, locate
from jockey_env.sources.world_cache import cached_world_path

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
    """Once it has finished: see `benchmarks.figures`."""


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
    """By name, whatever decides how a policy behaves."""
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
            changes += _changes("the study", _common(self.plans[0]), _common(more.plans[0]))
        for plan in more.plans:
            changes = changes or _changes(plan.key, vars(plans.setdefault(plan.key, plan)), vars(plan))
        if changes:
            moved = ". If only a model's server has moved, pass --new-urls" * any(
                "base_url" in each for each in changes
            )
            raise InputError(f"{'; '.join(sorted(changes))}. Undo that, or use a new name or another folder{moved}")
        joined = {"tariffs": self.tariffs | more.tariffs, "policies": self.policies | more.policies}
        return more.model_copy(update={**joined, "plans": list(plans.values())})


class _Outcome(pydantic.BaseModel):
    state: State
    cause: str = ""
    figures: dict[str, Any] = {}


class Folder:
    """A study, to be read. Get one from `open`, or from `lock` to write."""

    def __init__(self, path: Path, archive: Archive, contents: Contents) -> None:
        contents.require_archive(archive, path)
        self.path, self.archive, self.contents = path, archive, contents

    @staticmethod
    def open(path: str | os.PathLike[str], data: Data = None) -> "Folder":
        """`data` says where the archive is, if it has moved. Reading takes no lock, so the study may be running."""
        contents = Contents.read(folder := Path(path).expanduser().resolve())
        return Folder(folder, locate(contents.data if data is None else data), contents)

    @staticmethod
    @contextmanager
    def lock(path: str | os.PathLike[str], data: Data = None) -> Iterator["LockedFolder"]:
        """The study at `path`, made if it is new, for one writer at a time. No `data` is the built-in world."""
        folder, archive = Path(path).expanduser().resolve(), locate(data)
        require_room(folder)
        with ExitStack() as held:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(folder / ".lock", blocking=False, thread_local=False))
            except Timeout:
                raise InputError(f"another run is writing to {folder}: wait for it, or use another folder") from None
            except OSError as error:
                raise InputError(f"cannot write to {folder}: {error.strerror}") from error
            locked = LockedFolder(folder, archive, stored_or_new(folder, archive))
            held.callback(locked.tidy)
            yield locked

    @property
    def tariffs(self) -> dict[str, Tariff]:
        return self.contents.tariffs

    @property
    def trials(self) -> list[Trial]:
        """In the order in which they were added, as they stand now."""
        return [self.trial(plan) for plan in self.contents.plans]

    def trial(self, plan: Plan) -> Trial:
        planned = {each.name: getattr(plan, each.name) for each in fields(Plan)}
        trial, path = Trial(**planned, record=self.path / plan.record_name), self.path / plan.outcome_name
        try:
            return replace(trial, **dict(_Outcome.model_validate_json(path.read_bytes())))
        except FileNotFoundError:
            return trial
        except pydantic.ValidationError as error:
            raise InputError(f"{path} is damaged ({explain(error)}): delete it, and run the study again") from None

    def episode(self, plan: Plan, tariff: Tariff | None = None) -> Episode:
        """A trial's results, from its record. With a `tariff`, the same behaviour is priced again."""
        results = Results(self.archive, Record.load(self.path / plan.record_name), tariff)
        return Episode(results, plan.policy, plan.access)

    def extended(
        self,
        plans: Iterable[Plan],
        tariffs: Mapping[str, Tariff] | None = None,
        limits: Limits | None = None,
        policies: Mapping[str, Mapping[str, Any]] | None = None,
        new_urls: bool = False,
    ) -> Contents:
        """What `add` would make of the study. It raises if they clash."""
        more = Contents(
            data=location(self.archive),
            archive=self.contents.archive,
            limits=limits or Limits(),
            tariffs=dict(tariffs or {STANDARD: Tariff()}),
            policies=orjson.loads(orjson.dumps(policies or {})),
            plans=list(plans),
        )
        kept = self.contents.without(self._corrected(more))
        try:
            return (kept.at_urls_of(more) if new_urls else kept).extended(more)
        except InputError as error:
            raise InputError(f"this is not the study in {self.path}: {error}") from None

    def _corrected(self, more: Contents) -> set[str]:
        """The policies that have changed before they sealed a day or had a model's reply, as after a typing error."""
        stored = self.contents.policies
        changed = {name for name, definition in more.policies.items() if stored.get(name, definition) != definition}
        return {
            name
            for name in changed
            if not any(_has_begun(self.trial(plan)) for plan in self.contents.plans if plan.policy == name)
        }


class LockedFolder(Folder):
    """A study, to be written."""

    def __init__(self, path: Path, archive: Archive, contents: Contents) -> None:
        super().__init__(path, archive, contents)
        self._checksums = Checksums(path)
        if (path / STUDY).exists() and (fault := self._checksums.fault(STUDY)):
            raise InputError(f"{path / STUDY} {fault}: restore it, or use another folder")

    def add(
        self,
        plans: Iterable[Plan],
        tariffs: Mapping[str, Tariff] | None = None,
        limits: Limits | None = None,
        policies: Mapping[str, Mapping[str, Any]] | None = None,
        new_urls: bool = False,
    ) -> list[Trial]:
        """Each plan's trial, be it new or here already. A changed tariff, limit, policy or plan is refused."""
        contents = self.extended(plans := list(plans), tariffs, limits, policies, new_urls)
        for plan in plans:
            self._require_unaltered(plan)
        corrected = self._corrected(contents)
        self._checksums.remove(
            name
            for plan in self.contents.plans
            if plan.policy in corrected
            for name in (plan.outcome_name, plan.record_name)
        )
        self._checksums.put(STUDY, contents.model_dump_json(indent=2).encode())
        self.contents = contents
        return [self.trial(plan) for plan in plans]

    def finish(self, plan: Plan, found: Mapping[str, Any] | None = None) -> Trial:
        """Seal a complete record. Its figures are worked out from it, unless they are given."""
        found = figures(self.episode(plan)) if found is None else found
        if found["days"] != plan.days:
            raise InputError(f"{plan.key} has run {found['days']} of its {plan.days} days, so it is not finished")
        record = self.path / plan.record_name
        with writing(record), record.open("ab") as file:
            os.fsync(file.fileno())
        self._checksums.enter(plan.record_name, checksum(record))
        return self._end(plan, _Outcome(state="finished", figures=dict(found)))

    def fail(self, plan: Plan, cause: str) -> Trial:
        """Its record stays, and the next run goes on from there."""
        return self._end(plan, _Outcome(state="failed", cause=cause.encode(errors="replace").decode()))

    def tidy(self) -> None:
        # An untidy manifest is still right, and a full disk must not hide the error that ended the run.
        with suppress(OutageError):
            self._checksums.tidy()

    def _require_unaltered(self, plan: Plan) -> None:
        """Going on must not give an altered file a new checksum. A trial whose files are both gone runs again."""
        record, outcome = plan.record_name, plan.outcome_name
        finished = self.trial(plan).state == "finished"
        sealed = finished or (record in self._checksums.listed and (self.path / record).exists())
        for name in [record] * sealed + [outcome] * finished:
            if fault := self._checksums.fault(name):
                raise InputError(f"{self.path / name} {fault}: restore it, or delete that trial's record and outcome")
        if not sealed:
            self._checksums.remove([record] if record in self._checksums.listed else [])

    def _end(self, plan: Plan, outcome: _Outcome) -> Trial:
        self._checksums.put(plan.outcome_name, outcome.model_dump_json(indent=2).encode())
        return self.trial(plan)


def stored_or_new(folder: Path, archive: Archive) -> Contents:
    if (folder / STUDY).exists():
        return Contents.read(folder)
    return Contents(data=location(archive), archive=archive.manifest.fingerprint)


def require_room(folder: Path) -> None:
    """A new study takes an empty folder, so that it overwrites nothing, and adopts no stray record."""
    strangers = sorted(each.name for each in folder.glob("[!.]*") if each.name != MANIFEST)
    if strangers and STUDY not in strangers:
        raise InputError(f"{folder} holds {strangers[0]} but no {STUDY}: name a new or empty folder")


def location(archive: Archive) -> str | None:
    return None if archive.path == cached_world_path() else str(archive.path)


def _has_begun(trial: Trial) -> bool:
    events = storage.read(trial.record)[1] if trial.record.exists() else []
    return trial.state == "finished" or any(event.kind in ("sealed", "exchanged") for event in events)


def _common(plan: Plan) -> dict[str, int]:
    """What all trials must share to be compared."""
    return {"days": plan.days}


def _changes(subject: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changed = (name for name in {**old, **new} if old.get(name) != new.get(name))
    return [f"{subject} had {name} = {old.get(name)!r} and now has {new.get(name)!r}" for name in changed]
