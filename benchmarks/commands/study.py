"""`jockeybench study`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from jockey_env.benchmarks.commands import NewUrls, Sandbox
from jockey_env.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(study)


def study(
    file: Annotated[Path, typer.Argument(help="The study's TOML file.")],
    out: Annotated[Path | None, typer.Option(help="The study's folder: new, empty, or one to go on with.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Trajectories at once. Default: one a core.")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run them on.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file and keys, and show the cost.")] = False,
    sandbox: Sandbox = "auto",
    new_urls: NewUrls = False,
) -> None:
    """Run policies x workflows x repeats x windows x tariffs, and write the report. Run it again to go on."""
    from jockey_env.benchmarks.study.plan import Study
    from jockey_env.benchmarks.study.preview import preview
    from jockey_env.benchmarks.study.running import run_into, write_report_of

    if out is None and not dry_run:
        raise InputError("name the study's folder with --out, or check the file with --dry-run")
    planned = Study.of(file, sandbox)
    if dry_run or out is None:
        print(preview(planned, out, new_urls))
        return
    try:
        done = run_into(planned, out, jobs=jobs, cluster=cluster, new_urls=new_urls)
    except KeyboardInterrupt:
        print("jockeybench: stopped. The same command goes on from here.", file=sys.stderr)
        raise
    write_report_of(done)
    if done.finished:
        print(f"{len(done.finished)} of {len(done.trials)} trajectories finished: {done.folder.path / 'report.html'}")
    done.raise_for_failures()
