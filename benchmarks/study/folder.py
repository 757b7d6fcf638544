"""A study's folder.

study.json          the format version, the archive, the settings and the trials
records/KEY.jsonl   a trial's record
outcomes/KEY.json   how it ended: its figures, or the cause of its failure
manifest.sha256     the checksums of the above, but for records that are unfinished
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import orjson
import pydantic
from filelock import FileLock, Timeout

from jockey_env.archive.manifest import checksum
from jockey_env.archive.store import Archive
from jockey_env.benchmarks.study.checksums import MANIFEST, Checksums, writing
from jockey_env.benchmarks.study.contents import STUDY, Contents, Plan, State, Terms, Trial
from jockey_env.benchmarks.study.headlines import figures
from jockey_env.envs.episode import Episode
from jockey_env.errors import InputError, OutageError, explain
from jockey_env.protocol.results import Results
from jockey_env.protocol.rules import Tariff
from jockey_env.record import storage
from jockey_env.record.log import Record
from jockey_env.sources.locate import Data, locate
from jockey_env.sources.world.cache import cached_world_path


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

    def alterations(self, trials: Iterable[Trial]) -> dict[str, str]:
        """By key, how a trial's sealed files differ from the manifest. An altered `study.json` is refused."""
        # Read after the trials, so that it lists whatever a running study has finished.
        trials, checksums, found = list(trials), Checksums(self.path), {}
        if (self.path / STUDY).exists() and (fault := checksums.fault(STUDY)):
            raise InputError(f"{self.path / STUDY} {fault}: restore it and {MANIFEST} as they were written")
        for trial in trials:
            finished = trial.state == "finished"
            sealed = finished or (trial.record_name in checksums.listed and trial.record.exists())
            for name in [trial.outcome_name] * finished + [trial.record_name] * sealed:
                if fault := checksums.fault(name):
                    found[trial.key] = f"{name} {fault}"
        return found

    def extended(self, plans: Sequence[Plan], terms: Terms) -> Contents:
        """What `add` would make of the study. It raises if they clash, or if going on would seal an altered file."""
        if altered := list(self.alterations(map(self.trial, plans)).values()):
            raise InputError(f"{self.path}/{altered[0]}: restore it, or delete that trial's record and outcome")
        more = Contents(
            data=location(self.archive),
            archive=self.contents.archive,
            limits=terms.limits,
            tariffs=dict(terms.tariffs),
            policies=orjson.loads(orjson.dumps(terms.policies)),
            plans=list(plans),
        )
        kept = self.contents.without(self._corrected(more))
        try:
            return (kept.at_urls_of(more) if terms.new_urls else kept).extended(more)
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

    def add(self, plans: Sequence[Plan], terms: Terms | None = None) -> list[Trial]:
        """Each plan's trial, be it new or here already. A changed tariff, limit, policy or plan is refused."""
        contents = self.extended(plans, terms or Terms())
        listed = (plan.record_name for plan in plans if plan.record_name in self._checksums.listed)
        self._checksums.remove(name for name in listed if not (self.path / name).exists())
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

    def _end(self, plan: Plan, outcome: _Outcome) -> Trial:
        self._checksums.put(plan.outcome_name, outcome.model_dump_json(indent=2).encode())
        return self.trial(plan)


def stored_or_new(folder: Path, archive: Archive) -> Contents:
    if (folder / STUDY).exists():
        return Contents.read(folder)
    return Contents(data=location(archive), archive=archive.manifest.fingerprint)


def require_room(folder: Path) -> None:
    """A new study takes an empty folder, so that it overwrites nothing, and adopts no stray record."""
    if blocking := [each for each in (folder, *folder.parents) if each.is_file()]:
        raise InputError(f"{blocking[0]} is a file: name a new or empty folder")
    strangers = sorted(each.name for each in folder.glob("[!.]*") if each.name != MANIFEST)
    if strangers and STUDY not in strangers:
        raise InputError(f"{folder} holds {strangers[0]} but no {STUDY}: name a new or empty folder")


def location(archive: Archive) -> str | None:
    return None if archive.path == cached_world_path() else str(archive.path)


def _has_begun(trial: Trial) -> bool:
    events = storage.read(trial.record)[1] if trial.record.exists() else []
    return trial.state == "finished" or any(event.kind in ("sealed", "exchanged") for event in events)
