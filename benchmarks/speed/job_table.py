"""The import of ten years of Japanese results, beside merely reading their files."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import pyarrow.csv

from jockey_env.benchmarks.speed.timing import SHARED, Figure, best_of
from jockey_env.sources.table.importing import import_table


def measure(scratch: Path) -> Iterator[Figure]:
    files = sorted((SHARED / "data" / "jra").glob("*.csv.gz"))
    if not files:
        return
    outs = (scratch / str(count) for count in itertools.count())
    for label, chosen, at_most in (
        ("ten years", files, 8),
        ("half a year", [f for f in files if "2024" in f.name], None),
    ):
        reading, importing = _timed(chosen, outs)
        yield Figure(f"table import, {label} of JRA results", importing, "s")
        yield Figure(f"  beside pyarrow.csv merely reading them ({reading:.2f} s)", importing / reading, "x", at_most)


def _timed(files: list[Path], outs: Iterator[Path]) -> tuple[float, float]:
    reading = best_of(lambda: [pyarrow.csv.read_csv(file) for file in files], 3)
    return reading, best_of(lambda: import_table(files, next(outs), "netkeiba"), 3)
