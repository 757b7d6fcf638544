"""The commands of `jockeybench`, and the options that they share.

Each module has `register(app)`, and imports nothing heavy until its command runs.
"""

import sys
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[Path | None, typer.Option(help="An archive. Default: the built-in world.")]
MovedData = Annotated[Path | None, typer.Option(help="The study's archive, if it has moved.")]
Start = Annotated[str | None, typer.Option(help="The first race day, as YYYY-MM-DD.")]
Days = Annotated[int, typer.Option(min=1, help="Race days to run.")]
Seed = Annotated[int, typer.Option(min=0)]
Sandbox = Annotated[str, typer.Option(help="'off' runs programs unconfined, with all of your rights.")]
NewUrls = Annotated[bool, typer.Option("--new-urls", help="Accept that the folder's models have moved to new URLs.")]


def output_kept_for(as_json: bool) -> AbstractContextManager[object]:
    """What a policy prints must not spoil the JSON."""
    return redirect_stdout(sys.stderr) if as_json else nullcontext()
