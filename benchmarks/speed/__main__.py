"""Runs every `job_*` module here, or those named. Each has `measure(scratch)`, which yields races and figures."""

import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

from jockey_env.benchmarks import speed
from jockey_env.benchmarks.speed.timing import Figure, Race


def line(row: Race | Figure) -> str:
    if isinstance(row, Figure):
        verdict = "" if row.at_most is None else f"  at most {row.at_most:g}: {_verdict(row.value <= row.at_most)}"
        return f"{row.job:<64}{row.value:>10.3f} {row.unit}{verdict}"
    ratio = row.peer_seconds / row.our_seconds
    verdict = "" if row.target is None else f"  target {row.target:g}x: {_verdict(ratio >= row.target)}"
    times = f"{1000 * row.our_seconds:>10.3f} ms; {row.peer} {1000 * row.peer_seconds:.3f} ms"
    return f"{row.job:<64}{times}; {ratio:.3g}x{verdict}"


def _verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def main(names: list[str]) -> None:
    found = [module.name for module in pkgutil.iter_modules(speed.__path__) if module.name.startswith("job_")]
    for name in [f"job_{name}" for name in names] or found:
        with tempfile.TemporaryDirectory() as scratch:
            for row in importlib.import_module(f"{speed.__name__}.{name}").measure(Path(scratch)):
                print(line(row), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
