"""`jockeybench sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from jockey_env.benchmarks.commands import Data, Seed, output_kept_for
from jockey_env.errors import InputError

Values = list[str] | None
Dates = tuple[str, str] | None


def register(app: typer.Typer) -> None:
    app.command()(sweep)


def sweep(
    policy: Annotated[
        Values,
        typer.Option(
            "--policy", "--features", help="F18, FAGENT, FV5, boosted, or a module:object that makes one. Default: FV5."
        ),
    ] = None,
    ridge: Annotated[Values, typer.Option(help="Values, with commas between them.")] = None,
    temperature: Annotated[Values, typer.Option(help="Values.")] = None,
    training_races: Annotated[Values, typer.Option(help="Values: how many of the latest races to train on.")] = None,
    kelly_cap: Annotated[Values, typer.Option(help="Values: the largest share of the bankroll on one race.")] = None,
    other: Annotated[Values, typer.Option("--set", metavar="NAME=VALUES", help="Any other setting.")] = None,
    tune: Annotated[Dates, typer.Option(metavar="FROM TO", help="Default: 50 race days before the test.")] = None,
    test: Annotated[Dates, typer.Option(metavar="FROM TO", help="Default: the default window.")] = None,
    by: Annotated[str | None, typer.Option(help="The measure to choose by. Default: log_gain.")] = None,
    data: Data = None,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="A folder for sweep.csv and sweep.png.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only a JSON list, an object a row.")] = False,
) -> None:
    """Try a grid of settings, choose on a tuning period, and report on a later one.

    Without a policy or a setting, it runs the study of log gain by feature set and training size.
    """
    from rich.console import Console
    from rich.progress import Progress

    from jockey_env.benchmarks.policies.modules import importing_from
    from jockey_env.benchmarks.sweep import options, search, text
    from jockey_env.sources.locate import locate

    # What is dearest to change comes first, and so changes least often.
    named = {"training_races": training_races, "ridge": ridge, "temperature": temperature, "kelly_cap": kelly_cap}
    grid, archive = options.grid_of(policy or [], named, other or []), locate(data)
    if out:
        _make_folder(out)
    progress = Progress(console=Console(stderr=True), transient=True)
    with output_kept_for(as_json), importing_from(Path.cwd()), progress:
        task = progress.add_task("Sweeping", total=None)
        table = search.sweep(
            options.make_policy,
            grid,
            tune,
            test,
            data=archive,
            by=by,
            seed=seed,
            plot=out / "sweep.png" if out else None,
            on_progress=lambda done, steps: progress.update(task, completed=done, total=steps),
        )
    print(text.as_json(table) if as_json else text.summary(archive, table))
    if out:
        (out / "sweep.csv").write_text(text.as_csv(table), "utf-8")


def _make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {out}: {error.strerror}") from None
