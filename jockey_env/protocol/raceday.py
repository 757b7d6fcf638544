"""A day of a code workflow: each arm's program runs on each race, with its fallbacks."""

import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from typing import Any

from jockey_env.protocol.answers import Answer, BadForecast, assemble, parse
from jockey_env.protocol.forecast import Delivery
from jockey_env.protocol.program import Program
from jockey_env.protocol.runner import Context, context_of
from jockey_env.protocol.trajectory import Trajectory
from jockey_env.record.events import Arm, Executed, Position, Run
from jockey_env.record.log import Journal

Forecaster = Callable[..., Any]
"""Takes one race's evidence, and if it has a second parameter a `RaceContext`, and returns a forecast.

With an attribute `concurrency`, it is called from that many threads.
"""


class RaceContext(dict[str, Any]):
    """A program's context, with the `journal` in which a forecaster records its model calls."""

    journal: Journal


class RaceDay:
    def __init__(self, trajectory: Trajectory, forecaster: Forecaster | None) -> None:
        self._trajectory, self._forecaster = trajectory, forecaster
        self._view = view = trajectory.view
        self._contexts = [context_of(view, race, trajectory.seed) for race in view.today]
        # Where both arms have the very same execution they share its answer, so unrevised arms never differ by chance.
        self._answers: dict[str, tuple[Run, Answer | BadForecast]] = {}

    def run(self) -> None:
        trajectory = self._trajectory
        if trajectory.day == 0:
            trajectory.frozen = trajectory.workspace.versions
        for arm in trajectory.results.arms:
            self._run_arm(arm, trajectory.workspace.versions if arm == "A" else trajectory.frozen)

    def _run_arm(self, arm: Arm, versions: tuple[Program, ...]) -> None:
        failures: dict[str, str] = {}
        answers: list[Answer | Delivery]
        if not versions or versions[0].mode == "uniform":
            answers = [Delivery.explicit_uniform if versions else Delivery.no_strategy] * len(self._contexts)
        else:
            runs = [self._with_fallback(arm, versions, context, failures) for context in self._contexts]
            answers = []
            for run, answer in zip(runs, self._answer_all(arm, runs), strict=True):
                if isinstance(answer, BadForecast):
                    failures.setdefault(run.race, f"bad forecast: {answer}".encode(errors="replace").decode())
                answers.append(answer if isinstance(answer, Answer) else Delivery.execution_fallback)
        forecast = assemble(answers, self._view.slots(self._view.today)[1], self._trajectory.lots())
        self._trajectory.seal(arm, forecast, failures)

    def _with_fallback(
        self, arm: Arm, versions: tuple[Program, ...], context: Context, failures: dict[str, str]
    ) -> Run:
        for attempt, program in enumerate(each for each in versions if each.mode == "code"):
            run = self._execute(
                Position(arm, self._trajectory.day, "race", context["race_id"], attempt), program, context
            )
            if not run.error:
                break
            failures.setdefault(run.race, run.error)
        return run

    def _execute(self, at: Position, program: Program, context: Context) -> Run:
        trajectory = self._trajectory

        def make() -> Executed:
            assert trajectory.entry is not None
            paid_for = trajectory.results.accounts.digests(at.arm)
            twin = trajectory.record.get(at._replace(arm="A"))
            if isinstance(twin, Executed) and twin.run.program == program.digest and _same_bills(twin.run, paid_for):
                return Executed(at, twin.run)
            return Executed(at, trajectory.runner.on_race(program, trajectory.entry, self._view, context, paid_for))

        return trajectory.record.once(at, Executed, make).run

    def _answer_all(self, arm: Arm, runs: list[Run]) -> list[Answer | BadForecast]:
        arms = [arm] * len(runs)
        if (threads := getattr(self._forecaster, "concurrency", 1)) == 1:
            return list(map(self._answer, arms, runs, self._contexts))
        pool = ThreadPoolExecutor(threads)
        try:
            return list(pool.map(self._answer, arms, runs, self._contexts))
        finally:
            pool.shutdown(cancel_futures=True)

    def _answer(self, arm: Arm, run: Run, context: Context) -> Answer | BadForecast:
        if run.error:
            return BadForecast(run.error)
        if run.race not in self._answers or self._answers[run.race][0] != run:
            try:
                value = self._forecast(arm, run, context)
                answer = parse(value, context["runner_numbers"], self._trajectory.limits.sum_tolerance)
                self._answers[run.race] = run, answer
            except BadForecast as error:
                self._answers[run.race] = run, error
        return self._answers[run.race][1]

    def _forecast(self, arm: Arm, run: Run, context: Context) -> object:
        if self._forecaster is None:
            return run.value
        evidence, given = deepcopy(run.value), RaceContext(deepcopy(context))
        given.journal = Journal(self._trajectory.record, Position(arm, self._trajectory.day, "forecast", run.race))
        try:
            inspect.signature(self._forecaster).bind(evidence, given)
        except TypeError:
            return self._forecaster(evidence)
        return self._forecaster(evidence, given)


def _same_bills(run: Run, paid_for: set[str]) -> bool:
    """Whether an arm that has paid for these reads would have got the same receipts, and so the same execution."""
    earlier: set[str] = set()
    for read in run.reads:
        if read.refusal:
            # A refusal over `max_spend` depends on whether the read would have been a repeat.
            if "max_spend" in read.arguments:
                return False
        elif read.repeat != (read.digest in paid_for or read.digest in earlier):
            return False
        earlier.add(read.digest)
    return True
