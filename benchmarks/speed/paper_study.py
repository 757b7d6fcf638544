"""A study of the paper's size: 28 scripted models, 138 paired trajectories of 324 races, its report and its audit.

It takes many minutes, so it is not among the jobs that run by default. From the repository's root:

    python -m jockey_env.benchmarks.speed.paper_study [SHARE [FOLDER]]

SHARE is the part of the trajectories to run, such as 0.1. The study is kept in FOLDER, if one is named.
"""

import importlib
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from jockey_env.benchmarks.audit.checks import audit
from jockey_env.benchmarks.report.page import write_report
from jockey_env.benchmarks.speed.__main__ import line
from jockey_env.benchmarks.speed.timing import Figure
from jockey_env.benchmarks.study.running import run_study

CONFIGURATIONS, TRAJECTORIES, RACES = 28, 138, 324
scripted: Any = importlib.import_module("tests.scripted_server")

_PROGRAM = """import numpy as np

def chances(sdk, context):
    card = sdk.call("card", race_id=context["race_id"])["runners"]
    form = sdk.call("form", race_id=context["race_id"], k=5)["runners"]
    prize = np.log1p([each["facts"]["earned_prize"] or 0 for each in card])
    finish = np.array([np.mean([start["values"]["finish"] or 9 for start in each["starts"]] or [9]) for each in form])
    weights = np.exp({prize} * prize - {finish} * finish - 0.001 * np.arange(len(card)))
    return dict(zip(context["runner_numbers"], (weights / weights.sum()).tolist()))

def predict(sdk, context):
    return dict(probabilities=chances(sdk, context))

def acquire(sdk, context):
    return dict(chances=chances(sdk, context))
"""
_EXPLORE = "result = [len(sdk.call('history', limit=8, include_form=5)['examples']) for _ in range(3)]"


def script(turns: Iterator[int], request: Any) -> Any:
    """It reads, computes and saves a new program in every phase, so from day two the arms share no execution."""
    if request.phase == "forecast":
        return scripted.saves()(request)
    step = len(request.results)
    if step < 2:
        return (scripted.call("history", limit=2), scripted.call("compute", code=_EXPLORE))[step]
    if step > 2:
        return "Done."
    turn, skill = next(turns), int(request.body["model"][-2:])
    source = _PROGRAM.format(prize=0.005 * skill, finish=0.1 + turn % 997 / 5000)
    return scripted.save(source, **{"NOTES.md": f"Revision {turn}: changed the weight of past finishes."})


def policies(url: str, share: float) -> list[dict[str, Any]]:
    """Five repeats each, and what is left for the last. Every seventh, from the second, is Adaptive."""
    total, model = round(TRAJECTORIES * share), {"base_url": url, "prices": {"input": 1, "output": 4}}
    return [
        model
        | {"model": f"scripted-{number:02}", "repeats": min(5, total - first)}
        | {"workflow": "adaptive" if number % 7 == 1 else "program"}
        for number, first in enumerate(range(0, total, 5))
    ]


def measure(scratch: Path, share: float = 1) -> Iterator[Figure]:
    with scripted.ScriptedServer(partial(script, iter(range(10**9)))) as server:
        settings = {"policy": policies(server.url, share)}
        done, seconds = _timed(lambda: run_study(settings, scratch, report=False))
    done.raise_for_failures()
    assert share != 1 or len(settings["policy"]) == CONFIGURATIONS
    assert all((each.figures["races"], each.figures["delivered"]) == (RACES, 1) for each in done.trials)
    assert all(each.figures["revision_gain"] for each in done.trials)
    job = f"study of {len(done.trials)} paired trajectories"
    yield Figure(f"{job}: run", seconds / 60, "min", at_most=30 * share)
    yield Figure(f"{job}: peak memory of one process", _peak_gigabytes(), "GB")
    yield Figure(f"{job}: records", sum(each.record.stat().st_size for each in done.trials) / 1e6, "MB")
    page, seconds = _timed(lambda: write_report(scratch))
    yield Figure(f"{job}: report", seconds, "s", at_most=30)
    yield Figure(f"{job}: report's page", page.stat().st_size / 1e6, "MB")
    audited, seconds = _timed(lambda: audit(scratch))
    assert audited.passed, audited.findings
    yield Figure(f"{job}: audit", seconds, "s")


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def _peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9


def main(share: str = "1", folder: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for row in measure(Path(folder or scratch), float(share)):
            print(line(row), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
