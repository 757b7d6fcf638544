"""Plays a stored record through the protocol again, and stops at the first thing that does not follow from the rest.

The trajectory, the meter and the race day are the real ones. Only the policy and the sandbox are stood in for.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Set
from dataclasses import fields, replace
from typing import Any

import numpy as np
import orjson

from jockey_env.archive.cards import Columns
from jockey_env.archive.store import Archive
from jockey_env.archive.view import View
from jockey_env.envs.workflows import CodeWorkflow, workflow_named
from jockey_env.protocol.answers import BadForecast
from jockey_env.protocol.forecast import Delivery, Forecast
from jockey_env.protocol.meter import Meter
from jockey_env.protocol.program import NOTES, Program
from jockey_env.protocol.raceday import Forecaster, RaceDay
from jockey_env.protocol.rules import Allowance, Limits, Tariff
from jockey_env.protocol.runner import Context, Entry, Runner
from jockey_env.protocol.trajectory import Trajectory
from jockey_env.record.events import Asked, Computed, Event, Exchanged, Position, Read, Run, Saved, Sealed, runs_of
from jockey_env.record.log import Record
from jockey_env.sandbox.host import Mode
from jockey_env.sandbox.job import Files


class Discrepancy(Exception):
    """The record is not what the protocol would have written."""


def unknown_forecaster(evidence: object) -> object:
    """Stands for a user's own, which no record holds. The forecasts that it sealed are taken as they are."""
    raise BadForecast("not known")


def replay(archive: Archive, stored: Record, forecaster: Forecaster | None, sandbox: Mode | None) -> None:
    """With a `sandbox`, programs are run again too."""
    workflow = workflow_named(stored.header.workflow, forecaster)
    runner = _Rerunner(sandbox, Tariff.of(stored.header.tariff), Limits.of(stored.header.limits))
    record = _Checked(stored, runner, derives_seals=forecaster is not unknown_forecaster)
    trajectory = Trajectory(archive, Columns(archive.catalogue, None, 1), record, runner, workflow.entry)
    at_desk = defaultdict(list)
    for event in stored.events:
        if event.at.phase == "desk":
            at_desk[event.at.day].append(event)
    while not trajectory.finished:
        for event in at_desk[trajectory.day]:
            _repeat_at_desk(trajectory, event)
        if isinstance(workflow, CodeWorkflow):
            RaceDay(trajectory, forecaster).run()
        else:
            sealed = record.stored(Position("A", trajectory.day, "seal"), Sealed)
            trajectory.seal("A", _array_forecast(sealed, trajectory.view, workflow.name))
        trajectory.advance()
    record.require_all_reached(("conversation", "forecast") if forecaster is unknown_forecaster else ("conversation",))


class _Rerunner(Runner):
    """Answers with the recorded runs, having served their reads again under their allowance."""

    def __init__(self, sandbox: Mode | None, tariff: Tariff, limits: Limits) -> None:
        super().__init__(sandbox or "auto", tariff, limits)
        self._executes = sandbox is not None
        self.runs: deque[Run] = deque()
        self.files: Files | None = None

    def on_race(
        self, program: Program, entry: Entry, view: View, context: Context, paid_for: Set[str], again: bool = False
    ) -> Run:
        run = self._next(view, self.limits.of_execution(len(context["runner_numbers"])), paid_for)
        if run.program != program.digest:
            raise Discrepancy(f"it ran the program {run.program}, and this arm's was {program.digest}")
        if self._executes:
            rerun = super().on_race(program, entry, view, context, paid_for, again)
            if bool(rerun.error) != bool(run.error) or not alike(plain(rerun.value), plain(run.value)):
                raise Discrepancy("the program gives another output when it is run again")
            if plain(rerun.reads) != plain(run.reads):
                raise Discrepancy("the program makes other reads when it is run again")
        return replace(run, race=context["race_id"], seed=context["seed"] + again)

    def load(self, program: Program, entry: Entry, view: View) -> Run:
        return replace(self._next(view, Allowance(0, 0), set()), program=program.digest)

    def compute(
        self, code: str, files: Files, view: View, allowance: Allowance, paid_for: Set[str], seed: int
    ) -> tuple[Run, Files | None]:
        return self._next(view, allowance, paid_for), self.files

    def _next(self, view: View, allowance: Allowance, paid_for: Set[str]) -> Run:
        if not self.runs:
            raise Discrepancy("an execution is missing")
        run, meter = self.runs.popleft(), Meter(view, self.tariff, allowance, paid_for)
        for read in run.reads:
            _serve_again(meter, read)
        if run.cpu_microseconds < 0:
            raise Discrepancy("its CPU time is negative")
        return run


class _Checked(Record):
    """Makes each event again, and holds it against the stored one."""

    def __init__(self, stored: Record, runner: _Rerunner, derives_seals: bool) -> None:
        super().__init__(stored.header)
        self._stored, self._runner, self._derives_seals = stored, runner, derives_seals

    def stored(self, at: Position, kind: Any) -> Any:
        if not isinstance(event := self._stored.get(at), kind):
            raise Discrepancy(f"{place(at)}: nothing is {kind.__name__.lower()} there")
        return event

    def once(self, at: Position, kind: Any, make: Callable[[], Any], same: Any = None) -> Any:
        event = self.stored(at, kind)
        # A model is never asked again.
        if kind is not Exchanged and (kind is not Sealed or self._derives_seals):
            self._runner.runs, self._runner.files = deque(runs_of(event)), getattr(event, "files", None)
            try:
                _require_same(event, make())
            except Discrepancy as found:
                raise Discrepancy(f"{place(at)}: {found}") from None
        return super().once(at, kind, lambda: event)

    def require_all_reached(self, unchecked: tuple[str, ...]) -> None:
        seen = set()
        for event in self._stored.events:
            exempt = isinstance(event, Exchanged) and event.at.phase in unchecked
            if event.at in seen or not (exempt or self.get(event.at)):
                raise Discrepancy(f"{place(event.at)}: the protocol has no room for this event")
            seen.add(event.at)


def _repeat_at_desk(trajectory: Trajectory, event: Event) -> None:
    def ask(at: Position) -> Asked:
        assert isinstance(event, Asked)
        paid_for = trajectory.results.accounts.digests("A")
        _serve_again(Meter(trajectory.desk_view, trajectory.tariff, trajectory.allowance_left(), paid_for), event.read)
        return Asked(at, event.read)

    if isinstance(event, Asked):
        trajectory.book(Asked, ask, lambda _: True)
    elif isinstance(event, Computed):
        trajectory.compute(event.code)
    elif isinstance(event, Saved) and trajectory.entry:
        trajectory.revise(_changes(trajectory.workspace.files, event), event.mode)


def _changes(before: Files, saved: Saved) -> dict[str, str | None]:
    """A revision that leads to the saved files. Only one that names nothing but the notes is spared validation."""
    changed = {name: content for name, content in saved.files.items() if before.get(name) != content}
    if not saved.program and NOTES in saved.files:
        return {NOTES: saved.files[NOTES].decode(errors="replace")}
    deleted = dict.fromkeys(["", *(before.keys() - saved.files.keys())])
    return deleted | {name: content.decode(errors="replace") for name, content in changed.items()}


def _serve_again(meter: Meter, read: Read) -> None:
    """A malformed request's arguments are not recorded. It must still fit the allowance, and deliver nothing."""
    malformed, served = bool(read.refusal) and not read.arguments, len(meter.reads)
    meter.serve(None if malformed else read.tool, read.arguments)
    if len(meter.reads) == served:
        raise Discrepancy(f"a read of {read.tool} is beyond the allowance")
    try:
        _require_same(read, Read(read.tool, {}, refusal=read.refusal) if malformed else meter.reads[-1])
    except Discrepancy as found:
        raise Discrepancy(f"in a read of {read.tool}, {found}") from None


def _array_forecast(sealed: Sealed, view: View, workflow: str) -> Forecast:
    """No record holds a policy's own arithmetic, so only the form of what it sealed can be checked."""
    runners = view.slots_today[1]
    races, given = runners[:, 0], sealed.probabilities
    if not (
        (given.shape, sealed.ranking.shape, sealed.delivery.shape) == (runners.shape, runners.shape, races.shape)
        and (np.where(runners, given >= 0, given == 0)).all()
        and np.allclose(given.sum(axis=-1), races * (workflow == "forecast"))
        and np.isin(sealed.delivery[races], (Delivery.predictor, Delivery.silent_uniform)).all()
    ):
        raise Discrepancy(f"{place(sealed.at)}: it is not a forecast of that day's races")
    return Forecast.of(sealed)


def _require_same(stored: Any, made: Any) -> None:
    if stored is not made and _spelled(stored) != _spelled(made):
        differing = (each.name for each in fields(stored))
        names = [name for name in differing if plain(getattr(stored, name)) != plain(getattr(made, name))]
        if names:
            raise Discrepancy(f"the recorded {' and '.join(names)} cannot be reproduced")


def place(at: Position) -> str:
    race = f" {at.race}" if at.race else ""
    return f"arm {at.arm}, day {at.day}, {at.phase}{race}, event {at.sequence}"


def plain(value: object) -> Any:
    """As JSON has it, where a tuple is a list."""
    return orjson.loads(_spelled(value))


def _spelled(value: object) -> bytes:
    return orjson.dumps(value, lambda each: each.tolist() if isinstance(each, np.ndarray) else list(each))


def alike(first: Any, second: Any) -> bool:
    """Equal, but for the last digits of a float, in which machines may differ."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(alike(first[name], second[name]) for name in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(alike, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=1e-11, abs_tol=1e-11)
    return bool(first == second)
