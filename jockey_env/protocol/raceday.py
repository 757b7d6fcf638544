"""A day of a code workflow: each arm's program runs on each race, with its fallbacks."""

import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from typing import Any

from jockey_env.protocol.answers import Answer, BadForecast, assemble, parse
from jockey_env.protocol.forecast import Delivery, Forecast
from jockey_env.protocol.program import Program
from jockey_env.protocol.runner import Context, context_of
from jockey_env.protocol.trajectory import Trajectory
from jockey_env.record.events import Arm, Executed, Position, Run, Sealed
from jockey_env.record.log import Journal

Forecaster = Callable[..., Any]
"""Takes one race's evidence, and a `RaceContext` if it asks for one, and returns a forecast.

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
        self._gives_context = forecaster is not None and _takes_context(forecaster)
        self._runs: dict[Arm, list[Run]] = {}

    def run(self) -> None:
        trajectory = self._trajectory
        if trajectory.day == 0:
            trajectory.frozen = trajectory.workspace.versions
        for arm in trajectory.results.arms:
            self._run_arm(arm, trajectory.workspace.versions if arm == "A" else trajectory.frozen)

    def _run_arm(self, arm: Arm, versions: tuple[Program, ...]) -> None:
        trajectory = self._trajectory
        failures: dict[str, str] = {}
        if not versions or versions[0].mode == "uniform":
            delivery = Delivery.explicit_uniform if versions else Delivery.no_strategy
            trajectory.seal(arm, self._assembled([delivery] * len(self._contexts)))
            return
        runs = self._runs[arm] = [self._with_fallback(arm, versions, context, failures) for context in self._contexts]
        sealed = trajectory.record.recorded(Position(arm, trajectory.day, "seal"))
        if self._forecaster and isinstance(sealed, Sealed):
            # A forecaster may cost money and need not repeat itself, so it is not asked again.
            for run in runs:
                self._journal(arm, run).skip_to_end()
            trajectory.seal(arm, Forecast.of(sealed), sealed.failures)
        else:
            trajectory.seal(arm, self._forecasts(arm, runs, failures), failures)

    def _forecasts(self, arm: Arm, runs: list[Run], failures: dict[str, str]) -> Forecast:
        # Where both arms have the same evidence they share its forecast, so that they never differ by chance.
        revised_runs = self._runs.get("A", ()) if arm == "S" else ()
        shared = [race for race, run in enumerate(revised_runs) if _same_output(run, runs[race])]
        own = [race for race, run in enumerate(runs) if not run.error and race not in shared]
        answers: list[Answer | Delivery] = [Delivery.execution_fallback] * len(runs)
        for race, answer in zip(own, self._answer_all(arm, own), strict=True):
            if isinstance(answer, Answer):
                answers[race] = answer
            else:
                failures.setdefault(runs[race].race, f"bad forecast: {answer}".encode(errors="replace").decode())
        forecast = self._assembled(answers)
        if shared:
            revised = self._trajectory.record.get(Position("A", self._trajectory.day, "seal"))
            assert isinstance(revised, Sealed)
            for name, values in vars(forecast).items():
                values[shared] = getattr(revised, name)[shared]
            for race in shared:
                if revised.delivery[race] == Delivery.execution_fallback:
                    failures.setdefault(runs[race].race, revised.failures[runs[race].race])
        return forecast

    def _assembled(self, answers: Sequence[Answer | Delivery]) -> Forecast:
        return assemble(answers, self._trajectory.races.runners, self._trajectory.lots())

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

        return trajectory.record.once(at, Executed, make, lambda event: event.run.program == program.digest).run

    def _answer_all(self, arm: Arm, races: list[int]) -> list[Answer | BadForecast]:
        if (threads := getattr(self._forecaster, "concurrency", 1)) == 1:
            return [self._answer(arm, race) for race in races]
        pool = ThreadPoolExecutor(threads)
        try:
            return list(pool.map(partial(self._answer, arm), races))
        finally:
            pool.shutdown(cancel_futures=True)

    def _answer(self, arm: Arm, race: int) -> Answer | BadForecast:
        run, context = self._runs[arm][race], self._contexts[race]
        try:
            value = run.value
            if self._forecaster:
                given = RaceContext(deepcopy(context))
                given.journal = self._journal(arm, run)
                value = self._forecaster(deepcopy(value), *[given] * self._gives_context)
            return parse(value, context["runner_numbers"], self._trajectory.limits.sum_tolerance)
        except BadForecast as error:
            # A traceback would hold this day, and so the whole record, in a cycle.
            return error.with_traceback(None)

    def _journal(self, arm: Arm, run: Run) -> Journal:
        return Journal(self._trajectory.record, Position(arm, self._trajectory.day, "forecast", run.race))


def _takes_context(forecaster: Forecaster) -> bool:
    second = list(inspect.signature(forecaster).parameters.values())[1:2]
    return any(
        each.kind <= each.POSITIONAL_OR_KEYWORD and (each.default is each.empty or each.name == "context")
        for each in second
    )


def _same_output(first: Run, second: Run) -> bool:
    return not (first.error or second.error) and first.value == second.value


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
