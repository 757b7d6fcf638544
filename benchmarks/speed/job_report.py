"""The report of a study of the paper's size: 28 configurations, 138 paired trajectories, ten race days.

The records are written rather than run. They are as long as a talkative model's: it uses every call that it is
allowed, and each call is answered with a whole card. Both arms run, and in Adaptive ask the model, on every race.
"""

import itertools
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from jockey_env.archive.clock import date_of
from jockey_env.archive.store import Archive
from jockey_env.archive.view import View
from jockey_env.benchmarks.report.page import write_report
from jockey_env.benchmarks.speed.timing import Figure
from jockey_env.benchmarks.study.contents import Plan
from jockey_env.benchmarks.study.folder import Folder
from jockey_env.envs.windows import Windows
from jockey_env.protocol.expectation import truth_on
from jockey_env.protocol.forecast import from_weights
from jockey_env.protocol.rules import Limits, Tariff
from jockey_env.record.events import Asked, Event, Exchanged, Executed, Header, Position, Read, Run, Saved, Sealed
from jockey_env.record.storage import Writer
from jockey_env.sources.locate import locate

MODELS, REPEATS, TRAJECTORIES, DAYS = 14, 5, 138, 10
WORKFLOWS = ("program", "adaptive")


def measure(scratch: Path) -> Iterator[Figure]:
    folder = write_study(scratch / "study")
    size = sum(each.stat().st_size for each in (folder / "records").iterdir())
    began = time.perf_counter()
    page = write_report(folder)
    job = f"report of {TRAJECTORIES} paired trajectories"
    yield Figure(f"{job}, {size / 1e6:,.0f} MB of records", time.perf_counter() - began, "s", at_most=30)
    yield Figure(f"{job}: its page", page.stat().st_size / 1e6, "MB")


def write_study(path: Path) -> Path:
    archive, rng = locate(None), np.random.default_rng(0)
    days = Windows(archive, None, DAYS).draw(0)
    shared: dict[str, Any] = {"access": "priced", "start": str(date_of(days[0])), "days": DAYS, "paired": True}
    plans = [
        Plan(policy=f"scripted-{model}", model="scripted", workflow=workflow, repeat=repeat, **shared)
        for repeat, model, workflow in itertools.product(range(REPEATS), range(MODELS), WORKFLOWS)
    ]
    for workflow in WORKFLOWS:
        writer = Writer(path.with_name(workflow))
        writer.append(Header(archive.manifest.fingerprint, workflow, days, 0, True, dict(Tariff()), dict(Limits())))
        for day in range(DAYS):
            for event in (*_phase(day, rng), *_races(archive, days, day, workflow, rng)):
                writer.append(event)
    with Folder.lock(path) as folder:
        (path / "records").mkdir()
        for trial in folder.add(plans[:TRAJECTORIES]):
            shutil.copy(path.with_name(trial.workflow), trial.record)
            writer = Writer(trial.record)
            for event in _seals(archive, days, 0.2 + 0.04 * int(trial.policy.split("-")[1]), rng):
                writer.append(event)
            folder.finish(trial, {"days": DAYS})
    return path


def _phase(day: int, rng: np.random.Generator) -> Iterator[Event]:
    for call in range(20 if day else 40):
        yield _exchange(Position("A", day, "conversation", sequence=call), "tool", _numbers(rng, 14, 43), rng)
        yield Asked(Position("A", day, "desk", sequence=call + 1), Read("card", {}, 627, digest=rng.bytes(8).hex()))
    source = "".join(f"WEIGHT_{line} = {rng.normal() if line % 10 == 0 else line}\n" for line in range(200))
    files = {"strategy.py": source.encode(), "NOTES.md": _prose(rng, 300).encode()}
    yield Saved(Position("A", day, "desk"), files, "code", f"version {day}", True, "accepted")


def _races(
    archive: Archive, days: tuple[int, ...], day: int, workflow: str, rng: np.random.Generator
) -> Iterator[Event]:
    view = View(archive, archive.clock.card_gate(days[day]), days[0])
    for race in view.race_ids(view.today):
        reads = tuple(Read(tool, {"race_id": race}, 900, digest=race + tool) for tool in ("card", "form"))
        for at in (Position("A", day, "race", race), Position("S", day, "race", race)):
            value = _numbers(rng, 14, 20 if workflow == "adaptive" else 1)
            yield Executed(at, Run("version", race, 0, reads, 5_000, value, "", ""))
            if workflow == "adaptive":
                yield _exchange(at._replace(phase="forecast"), "user", value, rng)


def _seals(archive: Archive, days: tuple[int, ...], skill: float, rng: np.random.Generator) -> Iterator[Event]:
    revised = skill + rng.normal(0.05, 0.05)
    for number, day in enumerate(days):
        truth, runners = truth_on(archive, day), archive.slots(archive.races_on(day))[1]
        noise = np.exp(rng.normal(0, 0.6, truth.shape))
        for at, power in (
            (Position("A", number, "seal"), revised if number else skill),
            (Position("S", number, "seal"), skill),
        ):
            forecast = from_weights((truth + 1e-3) ** power * noise, runners, noise)
            yield Sealed(at, forecast.probabilities, forecast.ranking, forecast.delivery)


def _exchange(at: Position, role: str, given: object, rng: np.random.Generator) -> Exchanged:
    request = {"api": "chat", "items": [{"role": role, "content": orjson.dumps(given).decode()}]}
    message = {"role": "assistant", "reasoning_content": _prose(rng, 250), "content": _prose(rng, 50)}
    return Exchanged(at, request, {"choices": [{"message": message}]}, 20_000, 500, 0.01)


def _numbers(rng: np.random.Generator, runners: int, fields: int) -> dict[str, dict[str, float]]:
    values = rng.normal(50, 20, (runners, fields)).round(1).tolist()
    return {f"{slot:02}": {f"field_{at}": each for at, each in enumerate(row)} for slot, row in enumerate(values, 1)}


def _prose(rng: np.random.Generator, words: int) -> str:
    """Words as unevenly frequent as a language's, so that it packs no better than real text."""
    return " ".join(f"{each * 2654435761 % 36**4:x}" for each in rng.zipf(1.2, words).clip(max=10**6).tolist())
