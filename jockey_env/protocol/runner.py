"""Runs programs in the sandbox, with a meter on their calls."""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import orjson

from jockey_env.archive.view import View
from jockey_env.protocol.answers import BadForecast, parse
from jockey_env.protocol.describe import describe
from jockey_env.protocol.forecast import seeds
from jockey_env.protocol.meter import Meter
from jockey_env.protocol.program import Program
from jockey_env.protocol.rules import Allowance, Limits, Tariff
from jockey_env.protocol.tools import runner_numbers
from jockey_env.record.events import Run
from jockey_env.sandbox.host import Mode, Sandbox
from jockey_env.sandbox.job import Files, HelperDied, Job, Unconfined

Context = dict[str, Any]
_ATTEMPTS = 3


@dataclass(frozen=True)
class Entry:
    """The function of `strategy.py` that a workflow calls."""

    name: str
    returns_forecast: bool


def context_of(view: View, race: int, seed: int) -> Context:
    return {
        "race_id": view.race_ids([race])[0],
        "runner_numbers": runner_numbers(view, view.rows(race)),
        "seed": int(seeds(seed, view.race_pseudonyms([race]), 1)[0, 0] >> 33),
    }


class Runner:
    def __init__(self, mode: Mode, tariff: Tariff, limits: Limits) -> None:
        self.tariff, self.limits, self._mode = tariff, limits, mode
        self.vouched: set[str] = set()
        """The digests of programs that may run unconfined where there is no confinement."""
        self._sandboxes: dict[Mode, Sandbox] = {}

    def twin(self) -> "Runner":
        """One that can be closed on its own."""
        twin = Runner(self._mode, self.tariff, self.limits)
        twin.vouched, twin._sandboxes = set(self.vouched), dict(self._sandboxes)
        return twin

    def close(self) -> None:
        self._sandboxes.clear()

    def on_race(
        self, program: Program, entry: Entry, view: View, context: Context, paid_for: Set[str], again: bool = False
    ) -> Run:
        """One execution at the race's card gate. `again` gives the global random generators another seed."""
        job = Job(program.files, f"strategy:{entry.name}", context, seed=context["seed"] + again)
        allowance = self.limits.of_execution(len(context["runner_numbers"]))
        run, _ = self._run(job, program.digest, view, partial(Meter, view, self.tariff, allowance, paid_for))
        run = replace(run, race=context["race_id"])
        if entry.returns_forecast and not run.error:
            try:
                parse(run.value, context["runner_numbers"], self.limits.sum_tolerance)
            except BadForecast as error:
                return replace(run, value=None, error=f"bad output: {error}")
        elif not run.error and (size := len(orjson.dumps(run.value))) > (most := self.limits.evidence_bytes):
            return replace(run, value=None, error=f"bad output: {size:,} bytes of evidence; the limit is {most:,}")
        return run

    def load(self, program: Program, entry: Entry, view: View) -> Run:
        """Only import the program, and check its function's signature."""
        code = f"import inspect, strategy\ninspect.signature(strategy.{entry.name}).bind(sdk, {{}})"
        meter = partial(Meter, view, self.tariff, Allowance(0, 0), set())
        return self._run(Job(program.files, code=code), program.digest, view, meter)[0]

    def compute(
        self, code: str, files: Files, view: View, allowance: Allowance, paid_for: Set[str], seed: int
    ) -> tuple[Run, Files | None]:
        job = Job(files, code=code, seed=seed % 2**32)
        return self._run(job, "", view, partial(Meter, view, self.tariff, allowance, paid_for))

    def _run(self, job: Job, digest: str, view: View, new_meter: Callable[[], Meter]) -> tuple[Run, Files | None]:
        def serve(name: object, given: object) -> object:
            if name == "describe":
                return meter.receipted(describe(view, self.tariff, self.limits))
            return meter.serve(name, given)

        job, mode, attempts = replace(job, bounds=self.limits.bounds), self._mode, _ATTEMPTS
        while True:
            meter = new_meter()
            try:
                finished = self._sandbox(mode).run(job, serve)
            except HelperDied:
                if not (attempts := attempts - 1):
                    raise
            except Unconfined:
                if digest not in self.vouched:
                    raise
                mode = "off"
            else:
                cpu = round(1e6 * finished.cpu_seconds)
                run = Run(
                    digest, "", job.seed, tuple(meter.reads), cpu, finished.value, finished.error, finished.output
                )
                return run, finished.files

    def _sandbox(self, mode: Mode) -> Sandbox:
        if mode not in self._sandboxes:
            self._sandboxes[mode] = Sandbox.shared(mode)
        return self._sandboxes[mode]
