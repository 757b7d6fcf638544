"""Whether a program may be used. Its accuracy is never looked at."""

from collections.abc import Set
from dataclasses import dataclass

from jockey_env.archive.view import View
from jockey_env.protocol.answers import parse
from jockey_env.protocol.paging import support
from jockey_env.protocol.program import STRATEGY, Program
from jockey_env.protocol.runner import Entry, Runner, context_of
from jockey_env.record.events import Run

FINDINGS = {"flat": "its probabilities were all equal", "unstable": "its output differed between two runs on one race"}


@dataclass(frozen=True)
class Verdict:
    accepted: bool
    message: str
    findings: tuple[str, ...] = ()
    runs: tuple[Run, ...] = ()


def validate(program: Program, entry: Entry, runner: Runner, view: View, paid_for: Set[str], seed: int) -> Verdict:
    """Run it twice on each of the latest support races, each at that race's own card gate, as at race time."""
    if program.mode == "uniform":
        return Verdict(True, "accepted: every race will be uniform")
    if STRATEGY not in program.files:
        return Verdict(False, f"rejected: the workspace has no {STRATEGY}")
    races = support(view)[::-1][: runner.limits.validation_races]
    if not races.size:
        return _load_only(program, entry, runner, view)
    runs: list[Run] = []
    found: set[str] = set()
    paid = set(paid_for)
    for race in races:
        context = context_of(view, race, seed)
        for again in (False, True):
            runs.append(run := runner.on_race(program, entry, view.at_card_of(race), context, paid, again))
            if run.error:
                return Verdict(False, f"rejected: on the support race {run.race}:\n{run.error}", runs=tuple(runs))
            paid.update(read.digest for read in run.reads)
        if _without_receipts(runs[-1].value) != _without_receipts(runs[-2].value):
            found.add("unstable")
        if entry.returns_forecast and parse(run.value, context["runner_numbers"], runner.limits.sum_tolerance).flat:
            found.add("flat")
    findings = tuple(sorted(found))
    remarks = f", but {' and '.join(map(FINDINGS.__getitem__, findings))}" if findings else ""
    return Verdict(True, f"accepted{remarks}", findings, tuple(runs))


def _load_only(program: Program, entry: Entry, runner: Runner, view: View) -> Verdict:
    """A window at the very start of an archive has no race to try a program on."""
    run = runner.load(program, entry, view)
    message = f"rejected:\n{run.error}" if run.error else "accepted, untried: there is no support race"
    return Verdict(not run.error, message, runs=(run,))


def _without_receipts(value: object) -> object:
    """Evidence may quote replies whole, and the second run's receipts differ only because its reads repeat."""
    if isinstance(value, dict):
        return {name: _without_receipts(each) for name, each in value.items() if name not in ("_cost", "_budget")}
    return list(map(_without_receipts, value)) if isinstance(value, list) else value
