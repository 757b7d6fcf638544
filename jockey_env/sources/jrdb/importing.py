"""Imports what a JRDB subscriber downloads."""

import os
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jockey_env.archive.catalogue import FIELDS
from jockey_env.archive.manifest import Receipt, Source
from jockey_env.archive.pseudonyms import private_key
from jockey_env.archive.store import Archive
from jockey_env.archive.writer import require_free, write_archive
from jockey_env.errors import InputError
from jockey_env.sources.jrdb.entries import Joiner
from jockey_env.sources.jrdb.layouts import OLDER_EDITIONS
from jockey_env.sources.jrdb.records import Records, read_records
from jockey_env.sources.unpack import Paths, files_at

_GIVES = {
    "BAC": "post time, distance, surface and class",
    "KAB": "the state of the track and the forecasts",
    "UKC": "age and pedigree",
    "KKA": "the sires' records",
    "CHA": "the last workout",
    "CYB": "the kind of training",
    "TYB": "pre-race odds",
    "HJC": "dividends, other than those in the final SED",
}


def import_jrdb(paths: Paths, out: str | os.PathLike[str], key_file: str | os.PathLike[str] | None = None) -> Archive:
    """Make an archive of JRDB's `.txt`, `.zip` and `.lzh` files, or of folders that hold them."""
    require_free(out)
    files = files_at(paths)
    records = read_records(files)
    _require_entries(records)
    joiner = Joiner(records)
    table = joiner.table()
    notes = [*joiner.notes, *_coverage(records, joiner, int(table["has_card"].sum())), *_undocumented(table)]
    receipt = Receipt(
        files=[file.name for file in files], left_out=dict(sorted((+records.left_out).items())), notes=notes
    )
    return write_archive(table, out, Source(name="JRDB"), private_key(key_file), receipt)


def _require_entries(records: Records) -> None:
    if any(records.read[series] for series in ("KYI", "SED", "ZED")):
        return
    if not records.files:
        raise InputError("found no JRDB files: they are named like KYI170107.txt, and may be in .zip or .lzh packs")
    found = ", ".join(
        f"{series} ({records.read[series]:,} records)" if records.read[series] else series
        for series in sorted(records.files)
    )
    older = ", ".join(sorted(OLDER_EDITIONS.keys() & records.files))
    raise InputError(
        f"found {found}, but no runner's card or result: add the KYI (or PACI) and SED files"
        + f"; older editions ({older}) are not read" * bool(older)
    )


def _coverage(records: Records, joiner: Joiner, runners: int) -> Iterator[str]:
    if not runners:
        yield "no KYI records: with no card there is nothing to forecast, until you add the KYI or PACI files"
        return
    if not records.read["SED"]:
        yield "no SED records: without results, races cannot be scored"
    for series, gives in _GIVES.items():
        if not records.read[series]:
            yield f"no {series} records: the archive lacks {gives}"
        elif joiner.lacking[series]:
            yield f"{series} has no record for {joiner.lacking[series]:,} of {runners:,} runners, which lack {gives}"


def _undocumented(table: pd.DataFrame) -> Iterator[str]:
    for field in FIELDS:
        # The catalogue names JRA's venues only, and a start may have been anywhere.
        if field.codes and field.key in table and field.key != "start_venue":
            counts = table[field.key].value_counts().drop(list(field.codes), errors="ignore")
            if len(counts):
                listed = ", ".join(f"{code:g}" for code in np.sort(counts.index)[:10])
                yield f"{field.key} has undocumented codes on {counts.sum():,} entries, kept as they are: {listed}"
