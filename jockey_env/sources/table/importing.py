"""Any table of results, as an archive."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from jockey_env.archive.manifest import Receipt
from jockey_env.archive.pseudonyms import private_key
from jockey_env.archive.store import Archive
from jockey_env.archive.writer import require_free, write_archive
from jockey_env.errors import InputError
from jockey_env.sources.table.assemble import assemble
from jockey_env.sources.table.derive import derive
from jockey_env.sources.table.leaks import refuse_leaks
from jockey_env.sources.table.mapping import TableMapping, folded, load_mapping
from jockey_env.sources.table.matching import OUR_NAMES, implied_mapping
from jockey_env.sources.table.sheets import SUFFIXES, Sheet, frame_sheet, read_sheets
from jockey_env.sources.unpack import Paths, files_at

File = str | os.PathLike[str]
Reader = Callable[[Collection[str], Sequence[str]], Iterable[Sheet]]
"""Gives the sheets, from the wanted headers and the encodings."""


def import_table(paths: Paths, out: File, mapping: File | None = None, key_file: File | None = None) -> Archive:
    """Import CSV, TSV, gzip, Parquet and xlsx files, or folders of them, as a new archive in `out`.

    `mapping` is `"netkeiba"`, `"hkjc"` or the path of a TOML file. Columns that bear our names need none; the least
    are `race_id`, `date`, `number`, `horse_id` and `finish`. `key_file` holds the key of the pseudonyms, and is made
    if it is absent. `archive.manifest.receipt` says what was left out.
    """
    tables, receipt = _tables_at(paths)
    return _import(partial(read_sheets, tables), out, mapping, key_file, receipt)


def from_frame(frame: pd.DataFrame, out: File, mapping: File | None = None, key_file: File | None = None) -> Archive:
    """Import a DataFrame with a row for each entry, as `import_table` does a file."""
    return import_frames({"the frame": frame}, out, mapping, key_file)


def import_frames(
    frames: Mapping[str, pd.DataFrame],
    out: File,
    mapping: File | None,
    key_file: File | None = None,
    receipt: Receipt | None = None,
) -> Archive:
    """Import DataFrames that are laid out like a mapping's files. Their names serve in errors.

    `receipt` is what the caller has to report already.
    """

    def read(wanted: Collection[str], _encodings: Sequence[str]) -> list[Sheet]:
        return [frame_sheet(name, frame, wanted) for name, frame in frames.items()]

    return _import(read, out, mapping, key_file, (receipt or Receipt(files=list(frames))).model_copy(deep=True))


def _tables_at(paths: Paths) -> tuple[list[Path], Receipt]:
    """A file that is passed over may be a year of races in another format, so the receipt names it."""
    tables, others = [], []
    for file in files_at(paths):
        if file.chosen or file.name.lower().endswith(SUFFIXES):
            tables.append(Path(file.label))
        else:
            others.append(file.name)
    skipped = ", ".join(others[:10]) + f" and {len(others) - 10:,} more" * (len(others) > 10)
    if not tables:
        raise InputError(f"found no table: looked for {', '.join(SUFFIXES)}, and found {skipped or 'no file at all'}")
    notes = [f"files of other types, not read: {skipped}"] if others else []
    return tables, Receipt(files=[file.name for file in tables], notes=notes)


def _import(read: Reader, out: File, name: File | None, key_file: File | None, receipt: Receipt) -> Archive:
    require_free(out)
    mapping, table = _entries(read, name, receipt)
    refuse_leaks(table, mapping.catalogue)
    table = derive(table, mapping.clock, mapping.catalogue)
    table["date"] = table["date"].to_numpy("int64").astype("datetime64[D]")
    return write_archive(table, out, mapping.source, private_key(key_file), receipt)


def _entries(read: Reader, name: File | None, receipt: Receipt) -> tuple[TableMapping, pd.DataFrame]:
    sheets: Iterable[Sheet]
    mapping = TableMapping() if name is None else load_mapping(name)
    if mapping.columns:
        sheets = read({folded(each) for layout in mapping.layouts for each in layout.headers()}, mapping.encodings)
    else:
        sheets = list(read(OUR_NAMES.keys(), mapping.encodings))
        mapping = implied_mapping(sheets, mapping)
    return mapping, assemble(sheets, mapping, receipt).reset_index(drop=True)
