"""`jockeybench report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from jockey_env.benchmarks.commands import MovedData


def register(app: typer.Typer) -> None:
    app.command()(report)


def report(
    folder: Annotated[Path, typer.Argument(help="What `study` or `run --out` wrote.")],
    data: MovedData = None,
) -> None:
    """Write a study's report.html, with CSV and LaTeX tables beside it."""
    from jockey_env.benchmarks.report.page import PAGE, left_out, reported

    study = reported(folder, data)
    print(study.folder.path / PAGE)
    if lost := left_out(study).strip():
        states = ", ".join(sorted({*study.trajectories["state"]} - {"finished"}))
        print(f"{lost} They are {states}: the report gives each cause.", file=sys.stderr)
