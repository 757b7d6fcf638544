"""`jockeybench world`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(world)


def world(
    out: Annotated[Path, typer.Option(help="A new folder for the archive.")],
    seed: Annotated[int | None, typer.Option(help="Decides everything. Default: a new, random one.")] = None,
    years: Annotated[int, typer.Option(help="How many years of racing, ending on 2024-06-30.")] = 12,
) -> None:
    """Simulate a racing world that nobody has seen, and write it as an archive."""
    import secrets

    from jockey_env.benchmarks.overview import show_archive
    from jockey_env.sources.world.making import make_world

    show_archive(make_world(out, secrets.randbits(63) if seed is None else seed, years))
