"""The tools that have no price of their own. Each turns a trajectory and a request into a reply."""

from collections.abc import Callable
from typing import Any, Literal

from jockey_env.protocol import arguments, feedback
from jockey_env.protocol.describe import describe
from jockey_env.protocol.tools import Reply
from jockey_env.protocol.trajectory import Trajectory

Tools = dict[str, tuple[type[arguments.Arguments], Callable[[Trajectory, Any], Reply]]]


def _describe(trajectory: Trajectory, request: arguments.Describe) -> Reply:
    return describe(trajectory.desk_view, trajectory.tariff, trajectory.limits)


def _status(trajectory: Trajectory, request: arguments.Status) -> Reply:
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


def _submissions(trajectory: Trajectory, request: arguments.Submissions) -> Reply:
    days = trajectory.results.days()
    day = len(days) - 1 if request.day is None else request.day
    if not 0 <= day < len(days):
        return {"error": f"{len(days)} days have been run, and they count from 0"}
    return {"day": day, "submissions": feedback.submissions(days[day])}


def _compute(trajectory: Trajectory, request: arguments.Compute) -> Reply:
    run = trajectory.compute(request.code)
    return {"output": run.output, **({"error": run.error} if run.error else {"result": run.value})}


def _save_strategy(trajectory: Trajectory, request: arguments.SaveStrategy) -> Reply:
    verdict = trajectory.revise(request.files, request.mode)
    return {"accepted": verdict.accepted, "message": verdict.message, "findings": list(verdict.findings)}


FREE: Tools = {
    "describe": (arguments.Describe, _describe),
    "status": (arguments.Status, _status),
    "submissions": (arguments.Submissions, _submissions),
    "compute": (arguments.Compute, _compute),
}
FREE_WITH_CODE: Tools = {**FREE, "save_strategy": (arguments.SaveStrategy, _save_strategy)}
