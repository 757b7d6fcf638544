"""`jockeybench report`."""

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
    from jockey_env.benchmarks.report.page import write_report

    print(write_report(folder, data))
