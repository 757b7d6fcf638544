"""Where an agent buys evidence and saves its program, between race days."""

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import pydantic

from jockey_env.errors import InputError, explain
from jockey_env.protocol import arguments, feedback
from jockey_env.protocol.describe import describe
from jockey_env.protocol.meter import Meter
from jockey_env.protocol.program import Program
from jockey_env.protocol.rules import Limits, Tariff
from jockey_env.protocol.tools import TOOLS, Reply
from jockey_env.record.events import Asked, Position
from jockey_env.record.log import Journal

if TYPE_CHECKING:
    from jockey_env.protocol.trajectory import Trajectory


class Desk:
    """One trajectory's tools. A refusal is a reply with an `error`, never an exception."""

    def __init__(self, trajectory: "Trajectory") -> None:
        self._trajectory = trajectory
        self.tariff: Tariff = trajectory.tariff
        self.limits: Limits = trajectory.limits
        self._journal: Journal | None = None
        self._free: dict[str, tuple[type[arguments.Arguments], Callable[[Any], Reply]]] = {
            "describe": (arguments.Describe, self._describe),
            "status": (arguments.Status, self._status),
            "submissions": (arguments.Submissions, self._submissions),
            "compute": (arguments.Compute, self._compute),
        }
        if trajectory.entry:
            self._free["save_strategy"] = (arguments.SaveStrategy, self._save_strategy)

    def call(self, name: str, /, **given: Any) -> Reply:
        """A tool's reply, with its receipt in `_cost` and what is left of the phase's allowance in `_budget`."""
        trajectory = self._open()
        if trajectory.finished and name not in ("describe", "status", "submissions"):
            return self._meter().receipted({"error": "the episode is over"})
        if not isinstance(name, str) or name not in self._free:
            return self._read(name, given)
        model, tool = self._free[name]
        try:
            request = model.model_validate(given)
        except pydantic.ValidationError as error:
            return self._meter().receipted({"error": f"bad arguments: {explain(error)}"})
        recorded = len(trajectory.record.events)
        reply = tool(request)
        reply = self._meter().receipted(reply)
        if len(trajectory.record.events) > recorded:
            reply["_cost"] |= trajectory.cost_of(trajectory.record.events[-1]).summary()
        return reply

    def schemas(self) -> list[dict[str, Any]]:
        """Each tool's `name`, `description` and JSON Schema `parameters`."""
        models = {name: model for name, (model, _) in (TOOLS | self._free).items()}
        return [
            {"name": name, "description": inspect.getdoc(model), "parameters": model.model_json_schema()}
            for name, model in models.items()
        ]

    def feedback(self) -> Reply:
        """The last day's score race by race, its hits, its failures with their tracebacks, and the ledger."""
        return feedback.feedback(self._open().results)

    def files(self) -> dict[str, bytes]:
        """The workspace."""
        return dict(self._open().workspace.files)

    def journal(self) -> Journal:
        """Where this phase's model calls are recorded, and on a resumed run answered from."""
        trajectory = self._open()
        if self._journal is None or self._journal.next.day != trajectory.day:
            self._journal = Journal(trajectory.record, Position("A", trajectory.day, "conversation"))
        return self._journal

    def vouch(self, files: Mapping[str, str]) -> None:
        """Let exactly this program run on a machine without confinement. It is for code that the caller wrote."""
        program = Program.of({name: text.encode() for name, text in files.items()})
        self._open().runner.vouched.add(program.digest)

    def _open(self) -> "Trajectory":
        if self._trajectory.retired:
            raise InputError("this desk belongs to an episode that was reset or closed: use env.unwrapped.desk")
        return self._trajectory

    def _meter(self) -> Meter:
        trajectory = self._trajectory
        paid_for = trajectory.results.accounts.digests("A")
        return Meter(trajectory.desk_view, self.tariff, trajectory.allowance_left(), paid_for)

    def _read(self, name: object, given: dict[str, Any]) -> Reply:
        meter = self._meter()
        reply = meter.serve(name, given)
        for read in meter.reads:
            self._trajectory.book(Asked, lambda at: Asked(at, read), lambda event: event.read == read)  # noqa: B023
        return reply

    def _describe(self, request: arguments.Describe) -> Reply:
        return describe(self._trajectory.desk_view, self.tariff, self.limits)

    def _status(self, request: arguments.Status) -> Reply:
        trajectory = self._trajectory
        phase: Literal["exploration", "reflection", "finished"]
        phase = "finished" if trajectory.finished else "reflection" if trajectory.day else "exploration"
        return {
            "phase": phase,
            "workflow": trajectory.record.header.workflow,
            "days_run": trajectory.day,
            "days": len(trajectory.window),
            "ledger": feedback.ledger(trajectory.results),
            "program": next((program.mode for program in trajectory.workspace.versions), None),
            "file_bytes": {name: len(content) for name, content in trajectory.workspace.files.items()},
        }

    def _submissions(self, request: arguments.Submissions) -> Reply:
        days = self._trajectory.results.days()
        day = len(days) - 1 if request.day is None else request.day
        if not 0 <= day < len(days):
            return {"error": f"{len(days)} days have been run, and they count from 0"}
        return {"day": day, "submissions": feedback.submissions(days[day])}

    def _compute(self, request: arguments.Compute) -> Reply:
        run = self._trajectory.compute(request.code)
        return {"output": run.output, **({"error": run.error} if run.error else {"result": run.value})}

    def _save_strategy(self, request: arguments.SaveStrategy) -> Reply:
        verdict = self._trajectory.revise(request.files, request.mode)
        return {"accepted": verdict.accepted, "message": verdict.message, "findings": list(verdict.findings)}
