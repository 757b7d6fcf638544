"""One run through a window of race days: the clock, the workspace and the record."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal, TypeVar

from jockey_env.archive.cards import Columns
from jockey_env.archive.days import OVER, Races, races_of
from jockey_env.archive.store import Archive
from jockey_env.archive.view import View
from jockey_env.arrays import Floats
from jockey_env.protocol.accounts import Usage, usage_of
from jockey_env.protocol.forecast import Forecast, alike, draw_lots
from jockey_env.protocol.program import NOTES, STRATEGY, Program, Workspace
from jockey_env.protocol.results import Results
from jockey_env.protocol.rules import Allowance
from jockey_env.protocol.runner import Entry, Runner
from jockey_env.protocol.validation import Verdict, validate
from jockey_env.record.events import Arm, Computed, Event, Position, Run, Saved, Sealed
from jockey_env.record.log import Record
from jockey_env.sandbox import workspace as files_on_disk
from jockey_env.sandbox.job import Fault, Files

E = TypeVar("E", bound=Event)
NO_REVISION = Verdict(True, "no new files")


class Trajectory:
    """Between days the desk is open. A workflow then seals the day for each arm, and `advance` moves the clock."""

    def __init__(self, archive: Archive, columns: Columns, record: Record, runner: Runner, entry: Entry | None) -> None:
        """`entry` is None for a workflow without code."""
        self._archive, self._columns = archive, columns
        self.record, self.runner, self.entry = record, runner, entry
        self.tariff, self.limits = runner.tariff, runner.limits
        self.window, self.seed = record.header.days, record.header.seed
        self.results = Results(archive, record, self.tariff)
        self.workspace = Workspace()
        self.frozen: tuple[Program, ...] = ()
        """The versions that arm A had on its first day."""
        self.retired = False
        self._verdicts: dict[str, Verdict] = {}
        self._views: dict[int, View]
        self._begin(0)

    @property
    def finished(self) -> bool:
        return self.day == len(self.window)

    @property
    def coming_day(self) -> int:
        return OVER if self.finished else self.window[self.day]

    @property
    def races(self) -> Races:
        return races_of(self._archive, self.coming_day)

    @property
    def view(self) -> View:
        """At the coming day's card gate, or in the end at the last result gate."""
        clock = self._archive.clock
        return self._at(clock.result_gate(self.window[-1]) if self.finished else clock.card_gate(self.coming_day))

    @property
    def desk_view(self) -> View:
        """With code, the desk stands before the coming card, so that reflection cannot read it."""
        if self.entry is None or self.finished:
            return self.view
        clock = self._archive.clock
        return self._at(
            clock.result_gate(self.window[self.day - 1]) if self.day else clock.card_gate(self.window[0]) - 1
        )

    def allowance_left(self) -> Allowance:
        whole, used = self.limits.of_phase(self.day), self.results.accounts.against_allowance(self.day)
        return Allowance(whole.calls - used.calls, whole.cells - used.cells)

    def cost_of(self, event: Event) -> Usage:
        return usage_of(event, self.tariff)

    def book(self, kind: type[E], make: Callable[[Position], E], same: Callable[[E], bool]) -> E:
        """The desk's next event."""
        at = Position("A", self.day, "desk", sequence=self._sequence)
        event = self.record.once(at, kind, lambda: make(at), same)
        self._sequence += 1
        return event

    def compute(self, code: str) -> Run:
        def make(at: Position) -> Computed:
            files, paid_for = self.workspace.files, self.results.accounts.digests("A")
            seed = self.seed + 1_000_003 * at.day + at.sequence
            run, left = self.runner.compute(code, files, self.desk_view, self.allowance_left(), paid_for, seed)
            return Computed(at, code, run, None if left == files else left)

        event = self.book(Computed, make, lambda event: event.code == code)
        if event.files is not None:
            self.workspace = replace(self.workspace, files=event.files)
        return copy.deepcopy(event.run)

    def revise(self, changes: Mapping[str, str | None], mode: Literal["code", "uniform"] = "code") -> Verdict:
        """Validate, bill and stage the workspace with these changes. None deletes a file."""
        try:
            files = self._changed(changes)
        except Fault as fault:
            self.verdict = Verdict(False, f"rejected: {fault}")
            return self.verdict
        program = Program.of(files, mode)
        # Notes alone must not bring back code that was given up, nor be rejected for the lack of any.
        has_code = STRATEGY in files and all(each.mode == "code" for each in self.workspace.versions[:1])
        notes_only = set(changes) == {NOTES} and mode == "code" and not has_code

        digest = "" if notes_only else program.digest

        def make(at: Position) -> Saved:
            verdict = Verdict(True, "notes saved") if notes_only else self._validated(program)
            return Saved(at, files, mode, digest, **vars(verdict))

        def same(event: Saved) -> bool:
            return (event.files, event.mode, event.program) == (files, mode, digest)

        # A step that is retried offers its files again, which must not shift the positions of what follows.
        last = self.record.get(Position("A", self.day, "desk", sequence=self._sequence - 1))
        if not (isinstance(last, Saved) and same(last)):
            last = self.book(Saved, make, same)
        self.verdict = self._verdicts[last.program] = Verdict(last.accepted, last.message, last.findings)
        self.workspace = self.workspace.after(last)
        return self.verdict

    def lots(self) -> Floats:
        """(R, N): the coming day's seeded rankings."""
        return draw_lots(self.seed, self.races.pseudonyms, self._archive.shape[1])

    def seal(self, arm: Arm, forecast: Forecast, failures: dict[str, str] | None = None) -> None:
        at = Position(arm, self.day, "seal")
        sealed = Sealed(at, forecast.probabilities, forecast.ranking, forecast.delivery, failures or {})
        # On another machine a resumed policy may differ in its last digits. What was sealed first stands.
        self.record.once(
            at, Sealed, lambda: sealed, lambda first: alike(Forecast.of(first), forecast, self.races.runners)
        )

    def advance(self) -> None:
        self._begin(self.day + 1)

    def fork(self, runner: Runner) -> "Trajectory":
        twin = copy.copy(self)
        twin.record, twin.runner, twin._verdicts = self.record.copy(), runner, dict(self._verdicts)
        twin.results = self.results.continued(twin.record)
        return twin

    def _begin(self, day: int) -> None:
        self.day, self._sequence, self.verdict = day, 0, NO_REVISION
        self._views = {}

    def _at(self, now: int) -> View:
        if now not in self._views:
            self._views[now] = View(self._archive, now, self.window[0], self._columns)
        return self._views[now]

    def _changed(self, changes: Mapping[str, str | None]) -> Files:
        try:
            written = {name: text.encode() for name, text in changes.items() if text is not None}
        except UnicodeEncodeError:
            raise Fault("a file is not valid Unicode text") from None
        files = {name: content for name, content in self.workspace.files.items() if name not in changes} | written
        files_on_disk.check(files, self.limits.workspace_bytes)
        return files

    def _validated(self, program: Program) -> Verdict:
        assert self.entry is not None
        if program.digest in self._verdicts:
            return self._verdicts[program.digest]
        paid_for = self.results.accounts.digests("A")
        return validate(program, self.entry, self.runner, self.desk_view, paid_for, self.seed)
