"""Where an agent buys evidence and saves its program, between race days."""

import inspect
from collections.abc import Mapping
from typing import Any

import pydantic

from jockey_env.errors import InputError, explain
from jockey_env.protocol import feedback
from jockey_env.protocol.free_tools import FREE, FREE_WITH_CODE
from jockey_env.protocol.meter import Meter
from jockey_env.protocol.program import Program
from jockey_env.protocol.rules import Limits, Tariff
from jockey_env.protocol.tools import TOOLS, Reply
from jockey_env.protocol.trajectory import Trajectory
from jockey_env.record.events import Asked, Position
from jockey_env.record.log import Journal


class Desk:
    """One trajectory's tools. A refusal is a reply with an `error`, never an exception."""

    def __init__(self, trajectory: Trajectory) -> None:
        self._trajectory = trajectory
        self.tariff: Tariff = trajectory.tariff
        self.limits: Limits = trajectory.limits
        self._journal: Journal | None = None
        self._free = FREE_WITH_CODE if trajectory.entry else FREE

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
        reply = tool(trajectory, request)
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

    def fork(self, trajectory: Trajectory) -> "Desk":
        """The desk of a fork of this one's trajectory."""
        twin = Desk(trajectory)
        twin.journal().next = self.journal().next
        return twin

    def _open(self) -> Trajectory:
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
