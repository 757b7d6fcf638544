"""`jockeybench import table|jrdb|netkeiba`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from jockey_env.archive.store import Archive

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, or folders of them.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder of the new archive. It must be empty or absent.")]
KeyFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The private key of the pseudonyms, made if absent. Default: a throwaway key."),
]


def register(app: typer.Typer) -> None:
    imports = typer.Typer(help="Make an archive from your own race data.", no_args_is_help=True, rich_markup_mode=None)
    for command in (table, jrdb, netkeiba):
        imports.command()(command)
    app.add_typer(imports, name="import")


def table(
    paths: Paths,
    out: Out,
    mapping: Annotated[
        str | None,
        typer.Option(metavar="netkeiba|hkjc|FILE.toml", help="Not needed if the columns bear our field names."),
    ] = None,
    key_file: KeyFile = None,
) -> None:
    """Import tables of results: CSV, TSV, gzip, Parquet or xlsx."""
    from jockey_env.sources.table.importing import import_table

    _show(lambda: import_table(paths, out, mapping, key_file))


def jrdb(paths: Paths, out: Out, key_file: KeyFile = None) -> None:
    """Import JRDB's files: .zip and .lzh, nested or unpacked."""
    from jockey_env.sources.jrdb.importing import import_jrdb

    _show(lambda: import_jrdb(paths, out, key_file=key_file))


def netkeiba(paths: Paths, out: Out, key_file: KeyFile = None) -> None:
    """Import result pages that you have saved from netkeiba. Nothing is downloaded."""
    from jockey_env.sources.netkeiba.importing import import_netkeiba

    _show(lambda: import_netkeiba(paths, out, key_file=key_file))


def _show(importing: Callable[[], "Archive"]) -> None:
    from rich.console import Console

    from jockey_env.benchmarks.overview import show_archive

    with Console(stderr=True).status("Importing"):
        archive = importing()
    show_archive(archive)
