"""The `jockeybench` command."""

import importlib
import pkgutil
import sys
from typing import Annotated

import typer

from jockey_env.benchmarks import commands
from jockey_env.errors import InputError, JockeyError


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("jockeybench-gym"))
        raise typer.Exit


def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    """Those that come before a command."""


def build() -> typer.Typer:
    app = typer.Typer(
        help="Replay horse racing day by day, and measure what an agent's forecasts are worth.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main(arguments: list[str] | None = None) -> None:
    """A user's mistake ends with its cause and status 2, and an outage with status 1."""
    try:
        build()(arguments, prog_name="jockeybench")
    except JockeyError as error:
        print(f"jockeybench: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


if __name__ == "__main__":
    main()
