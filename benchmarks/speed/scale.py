"""Every public feature, on a tiny archive and on one ten times the paper's size, and on 1 and 1,000 days.

It takes some minutes and about 8 GB of memory, so it is not among the jobs that run by default:

    python -m jockey_env.benchmarks.speed.scale [FOLDER]

The large archive is kept in FOLDER, if one is named.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jockey_env.archive.catalogue import IDENTITIES
from jockey_env.archive.manifest import Source
from jockey_env.archive.store import Archive, open_archive
from jockey_env.archive.view import View
from jockey_env.archive.withheld import withheld
from jockey_env.archive.writer import write_archive
from jockey_env.baselines import Reference
from jockey_env.benchmarks.speed.timing import best_of
from jockey_env.envs.episode import Episode
from jockey_env.envs.policy import run_episode
from jockey_env.envs.single import JockeyEnv
from jockey_env.sources.locate import locate
from jockey_env.wrappers import FlatSettlement, FrozenPair, KellySettlement, Ledger

Timing = tuple[str, float]
_PLENTY = {"exploration_calls": 10**6, "exploration_cells": 10**10}
_PROGRAM = """
def predict(sdk, context):
    sdk.call("training", race_id=context["race_id"])
    return {"ranking": context["runner_numbers"]}
"""


def main(folder: Path, scratch: Path) -> None:
    world = locate(None)
    archives = {
        "tiny": _resized(world, folder / "tiny", 0.04),
        "world": world,
        "ten times": _resized(world, folder / "large", 10),
    }
    with JockeyEnv(days=1) as keeps_the_sandbox:
        keeps_the_sandbox.reset()
        keeps_the_sandbox.desk.call("compute", code="")
        sizes = {f"{name} ({len(each.index.entry_race):,})": each for name, each in archives.items()}
        _show("ms, by archive (entries)", {name: dict(by_archive(each)) for name, each in sizes.items()})
        _show("ms a day, by days", {days: dict(by_days(world, days, scratch)) for days in (1, 30, 1000)})


def by_archive(archive: Archive) -> Iterator[Timing]:
    def make(**settings: Any) -> JockeyEnv:
        env = JockeyEnv(**{"workflow": "forecast", "data": archive, "limits": _PLENTY, **settings})
        env.reset(seed=0)
        return env

    env = make()
    race, call = env.view.race_ids(env.view.today)[-1], env.desk.call
    deep = call("results", order="oldest", limit=8)["next_cursor"]
    requests: dict[str, tuple[str, dict[str, Any]]] = {
        **{tool: (tool, {"race_id": race}) for tool in ("card", "form", "training", "connections", "coverage")},
        **{tool: (tool, {}) for tool in ("results", "history", "describe", "status")},
        "history, the deepest page": ("history", {"cursor": deep}),
        "history, a filter that nothing passes": ("history", {"filters": {"distance_min": 9000}}),
        "horse_history": ("horse_history", {"race_id": race, "number": "01"}),
        "statistics": ("statistics", {"group_by": "draw"}),
        "compute": ("compute", {"code": "result = 1"}),
    }
    for name, (tool, arguments) in requests.items():
        yield name, best_of(partial(call, tool, **arguments), 20)
    yield "view.training(last=1000)", best_of(partial(env.view.training, last=1000))
    yield "view.entries(since=-7)", best_of(partial(env.view.entries, since=-7))
    yield "make and reset", best_of(make)
    yield "reset, a random window", best_of(make(start=("1800-01-01", "2024-06-30")).reset, 20)
    yield "ten Forecast days", best_of(lambda: run_episode(env, lambda *_: np.ones(archive.shape)))
    yield "jockeybench --help", best_of(_command("--help"), 3)
    yield "jockeybench inspect", best_of(_command("inspect", archive.path), 2)
    yield (
        "jockeybench run, the market",
        best_of(_command("run", "--policy", "closing-market", "--data", archive.path), 2),
    )


def by_days(archive: Archive, days: int, scratch: Path) -> Iterator[Timing]:
    settings: dict[str, Any] = {"data": archive, "start": "2014-06-07", "days": days}
    repeats = 1 if days > 30 else 3

    def timed(name: str, work: Callable[[], object], repeats: int = repeats) -> Timing:
        return name, best_of(work, repeats) / days

    arrays, market = JockeyEnv("forecast", **settings), Reference("closing-market")
    yield timed("Forecast", partial(run_episode, arrays, market), 3)
    for wrapper in (FlatSettlement, KellySettlement, Ledger):
        yield timed(f"Forecast under {wrapper.__name__}", partial(run_episode, wrapper(arrays), market), 3)
    yield timed("its summary", lambda: Episode(arrays.results).summary(), 3)

    code, record = FrozenPair(JockeyEnv(**settings)), scratch / f"{days}.jsonl"
    run = partial(run_episode, code, lambda *_: _PROGRAM, 0, record)
    yield timed("Program under FrozenPair, recorded", run, 1)
    yield timed("resuming it", run)
    yield timed("fork, and its status", lambda: code.bare.fork().desk.call("status"))
    yield timed("its books", lambda: Episode(code.bare.results).books)

    out = scratch / f"study-{days}"
    window = ("--data", archive.path, "--start", settings["start"], "--days", days)
    yield timed("jockeybench run --out", _command("run", "--policy", "closing-market", *window, "--out", out), 1)
    for name in ("audit", "report"):
        yield timed(f"jockeybench {name}", _command(name, out), 1)


def _resized(world: Archive, out: Path, share: float) -> Archive:
    """The world's last races, or the whole world several times over, each copy earlier and with its own horses."""
    if out.exists():
        return open_archive(out)
    table = View(world, world.clock.review_gate(int(world.days[-1])), 0).entries().drop(columns="scheduled")
    table = table.assign(**{name: withheld(world, name) for name in world.manifest.withheld})
    table["race_id"] = table["race_id"].cat.codes.astype(np.int64)
    table = table.astype({name: np.float32 for name in table.select_dtypes(float) if name in world.catalogue})
    table = table.iloc[-int(min(share, 1) * len(table)) :].copy()
    day = table.pop("day_index").to_numpy()
    weeks = (day[-1] - day[0]) // 7 + 1
    copies = pd.concat(
        table.assign(
            date=(day - 7 * weeks * copy).astype("datetime64[D]"), **{each: table[each] - copy for each in IDENTITIES}
        )
        for copy in range(max(int(share), 1))
    )
    began = time.perf_counter()
    archive = write_archive(copies, out, Source(name="resized world", simulated=True), b"scale")
    print(f"writing {len(copies):,} entries: {1e6 * (time.perf_counter() - began) / len(copies):.1f} microseconds each")
    return archive


def _command(*words: object) -> Callable[[], object]:
    command = [sys.executable, "-m", "jockey_env.benchmarks.cli", *map(str, words)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def _show(title: str, columns: dict[Any, dict[str, float]]) -> None:
    print(f"\n{title}\n{(1000 * pd.DataFrame(columns)).to_string(float_format='{:,.2f}'.format)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary), Path(temporary))
