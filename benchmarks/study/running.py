"""Runs a study into its folder, or goes on with the one that is there."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

from jockey_env.benchmarks.study import workers
from jockey_env.benchmarks.study.contents import Trial
from jockey_env.benchmarks.study.endings import Ended
from jockey_env.benchmarks.study.folder import Folder, LockedFolder
from jockey_env.benchmarks.study.plan import Study
from jockey_env.benchmarks.study.progress import Watcher, label, printable
from jockey_env.benchmarks.study.settings import Given
from jockey_env.benchmarks.study.task import Task
from jockey_env.errors import InputError, OutageError


@dataclass(frozen=True)
class StudyRun:
    folder: Folder
    trials: list[Trial]
    """Those that the settings asked for. The folder may hold more, from earlier runs."""
    only_mistakes: bool = False
    """Whether each failure lies in what the user gave."""

    @property
    def finished(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "finished"]

    @property
    def failed(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "failed"]

    def raise_for_failures(self) -> None:
        if failed := self.failed:
            first = f"{label(failed[0])}: {headline(failed[0].cause)}"
            count = f"{len(failed)} of {len(self.trials)} trajectories failed, and the same command tries them again"
            where = f"The causes are in {self.folder.path / 'outcomes'}"
            raise (InputError if self.only_mistakes else OutageError)(f"{count}. {where}. First, {first}")


def run_study(
    settings: Given,
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    sandbox: str = "auto",
    new_urls: bool = False,
    progress: bool = True,
    report: bool = True,
) -> StudyRun:
    """Run every trajectory that `out` has not finished, and write the report. One that fails does not stop the rest.

    `settings` is a TOML file, or a dict of the same shape. `jobs` trajectories run at once, by default one a core;
    with 1 they run in this process, unless they are isolated. `cluster` is the address of a Dask scheduler to run them
    on instead. `new_urls` accepts that the same models have moved to another `base_url`.
    """
    study = Study.of(settings, sandbox)
    done = run_into(study, out, jobs=jobs, cluster=cluster, new_urls=new_urls, progress=progress)
    if report:
        write_report_of(done)
    return done


def run_into(
    study: Study,
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    new_urls: bool = False,
    progress: bool = True,
) -> StudyRun:
    if jobs is not None and (jobs < 1 or cluster is not None):
        raise InputError("jobs must be 1 or more, and is for this machine only: a cluster's workers set their own")
    with ExitStack() as held:
        client = None if cluster is None else held.enter_context(workers.connect(cluster))
        folder = held.enter_context(Folder.lock(out, study.archive))
        trials = folder.add(study.plans, study.terms(new_urls))
        due = [
            replace(task, folder=folder.path)
            for task, trial in zip(study.tasks, trials, strict=True)
            if trial.state != "finished"
        ]
        watcher = held.enter_context(Watcher([task.plan for task in due], folder.path, progress))
        if len(due) < len(trials):
            watcher.say(f"{len(trials) - len(due)} of {len(trials)} trajectories have already finished")
        endings = held.enter_context(closing(_endings(due, jobs, client, watcher)))
        mistakes = [ended.mistake for task, ended in endings if not _book(folder, task, ended, watcher)]
        reading = Folder(folder.path, folder.archive, folder.contents)
        return StudyRun(reading, [folder.trial(plan) for plan in study.plans], all(mistakes))


def run_unstored(study: Study) -> dict[str, Ended]:
    """How each policy's one trajectory ended. They run one after another."""
    with workers.sandbox_kept(study.tasks), Watcher(study.plans) as watcher:
        return {task.plan.policy: _unstored(task, watcher) for task in study.tasks}


def raise_for(endings: Mapping[str, Ended]) -> None:
    """With no folder to hold it, a traceback is shown, unless the line above it places the user's own mistake."""
    if failed := {name: ended for name, ended in endings.items() if ended.cause}:
        causes = {name: each.cause if each.mistake else each.in_full for name, each in failed.items()}
        text = "\n".join(cause if cause.startswith(name) else f"{name}: {cause}" for name, cause in causes.items())
        kind = InputError if all(each.mistake for each in failed.values()) else OutageError
        raise kind("\n".join(map(printable, text.splitlines())))


def write_report_of(done: StudyRun) -> None:
    if done.finished:
        from jockey_env.benchmarks.report.page import write_report

        write_report(done.folder.path)


def headline(cause: str) -> str:
    """A cause without its traceback, on one line."""
    return printable(cause.partition("\n\n")[0])[:500]


def _unstored(task: Task, watcher: Watcher) -> Ended:
    if not task.isolated:
        return task.attempt(lambda _: watcher.days_run(1), watcher.of_agent(task.plan))
    ended = workers.apart(task)
    watcher.days_run(task.plan.days)
    return ended


def _endings(tasks: Sequence[Task], jobs: int | None, client: Any, watcher: Watcher) -> workers.Endings:
    if client is not None:
        watcher.say(f"{sum(client.nthreads().values())} threads of the cluster are there; more may join at any time")
        return workers.on_cluster(tasks, client)
    if jobs == 1:
        return workers.here(tasks, watcher)
    return workers.in_processes(tasks, jobs)


def _book(folder: LockedFolder, task: Task, ended: Ended, watcher: Watcher) -> bool:
    """Whether it finished. A folder that cannot be written ends the study, before more is paid for and lost."""
    if ended.cause:
        watcher.ended(task.plan, f"FAILED: {headline(ended.cause)}")
        folder.fail(task.plan, ended.in_full)
        return False
    folder.finish(task.plan, ended.figures)
    log_gain, dollars = ended.figures["log_gain"], ended.figures.get("dollars")
    remark = "no race was scored" if log_gain is None else f"log gain {log_gain:.4f}"
    watcher.ended(task.plan, remark + ("" if dollars is None else f", ${dollars:.2f}"))
    return True
