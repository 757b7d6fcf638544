"""What `study --dry-run` shows."""

from collections import defaultdict
from pathlib import Path

from jockey_env.benchmarks.leaderboard import table
from jockey_env.benchmarks.policies.names import Prompted
from jockey_env.benchmarks.study.contents import Plan
from jockey_env.benchmarks.study.folder import Folder, require_room, stored_or_new
from jockey_env.benchmarks.study.plan import Study
from jockey_env.benchmarks.study.task import Task

_COLUMNS = {
    "policy": ("policy", "{}"),
    "workflow": ("workflow", "{}"),
    "access": ("access", "{}"),
    "trajectories": ("trajectories", "{:,}"),
    "left": ("to run", "{:,}"),
    "calls": ("most model calls", "{:,}"),
    "dollars": ("most dollars", "{!s}"),
}


def preview(study: Study, out: Path | None = None, new_urls: bool = False) -> str:
    """It writes nothing and calls no model. With `out`, it checks that the study fits what is there."""
    left = set(study.plans) if out is None else _unfinished(study, out.expanduser().resolve(), new_urls)
    groups = defaultdict(list)
    for task in study.tasks:
        groups[task.plan.policy, task.plan.workflow, task.plan.access].append(task)
    rows = []
    for (policy, workflow, access), tasks in [*groups.items(), (("total", "", ""), study.tasks)]:
        due = [task for task in tasks if task.plan in left]
        row = {"policy": policy, "workflow": workflow, "access": access, "trajectories": len(tasks), "left": len(due)}
        rows.append(row | {"calls": sum(study.most_model_calls(task.plan) for task in due), "dollars": _dollars(due)})
    windows = dict.fromkeys(plan.start for plan in study.plans)
    return "\n".join(
        [
            f"Archive: {study.archive.label}, at {study.archive.path}",
            f"Windows of {study.settings.days} race days: "
            + ", ".join(f"{start} ({study.races(start):,} races)" for start in windows),
            f"Tariffs: {', '.join(study.settings.named_tariffs)}",
            "",
            *table(_COLUMNS, rows),
            "",
            "Model calls leave out retries. A cap is checked before each call, so calls under way can pass it.",
            "Each key that is needed is set. None has been tried, and nothing has been run.",
        ]
    )


def _unfinished(study: Study, out: Path, new_urls: bool) -> set[Plan]:
    require_room(out)
    folder = Folder(out, study.archive, stored_or_new(out, study.archive))
    folder.extended(study.plans, study.terms(new_urls))
    return {plan for plan in study.plans if folder.trial(plan).state != "finished"}


def _dollars(tasks: list[Task]) -> str:
    caps = [task.recipe.model.max_dollars for task in tasks if isinstance(task.recipe, Prompted)]
    return "no cap" if None in caps else f"{sum(cap or 0 for cap in caps):,.2f}"
