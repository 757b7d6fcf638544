"""`jockeybench inspect`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(inspect)


def inspect(
    folder: Annotated[Path | None, typer.Argument(help="An archive. Default: the built-in world.")] = None,
) -> None:
    """Verify an archive, and show its races, gates and fields."""
    from jockey_env.benchmarks.overview import show_archive, show_fields
    from jockey_env.sources.locate import locate

    archive = locate(folder)
    show_archive(archive)
    show_fields(archive)
