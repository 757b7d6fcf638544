"""Imports result pages that a user has saved from netkeiba. Nothing is downloaded."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import pandas as pd

from jockey_env.archive.manifest import Receipt
from jockey_env.archive.store import Archive
from jockey_env.archive.writer import require_free
from jockey_env.errors import InputError
from jockey_env.sources.netkeiba.page import PAYOUT_COLUMNS, RESULT_COLUMNS, Page, Row, read_page
from jockey_env.sources.table.importing import import_frames
from jockey_env.sources.unpack import Member, Paths, files_at, members

_PAGES_A_BATCH = 500
_ROW = re.compile(r"\b(results|payouts), row (\d+)")


def import_netkeiba(
    paths: Paths, out: str | os.PathLike[str], key_file: str | os.PathLike[str] | None = None
) -> Archive:
    """Make an archive of saved `.html` result pages, or of folders or packs that hold them."""
    require_free(out)
    files = files_at(paths)
    left_out: Counter[str] = Counter()
    frames = tables_of(files, left_out)
    receipt = Receipt(files=[file.name for file in files], left_out=dict(left_out))
    try:
        return import_frames(frames, out, "netkeiba", key_file, receipt)
    except InputError as error:
        # The user never sees the tables, so name the page that a row came from.
        raise InputError(_ROW.sub(lambda row: frames[row[1]].index[int(row[2]) - 1], str(error))) from error


def tables_of(files: Iterable[Member], left_out: Counter[str]) -> dict[str, pd.DataFrame]:
    """The tables `results` and `payouts`, as text, laid out as the `netkeiba` mapping reads them, by page."""
    pages, results, payouts = _pages(files, left_out), [], []
    # A frame holds text in far less memory than Python's strings do.
    while batch := list(islice(pages, _PAGES_A_BATCH)):
        results.append(_frame([(label, page.results) for label, page in batch], RESULT_COLUMNS))
        payouts.append(_frame([(label, page.payouts) for label, page in batch], PAYOUT_COLUMNS))
    if not results:
        skipped = "".join(f"; {reason}: {count:,}" for reason, count in left_out.items())
        raise InputError(f"found no saved result page of db.netkeiba.com/race/{skipped}")
    return {"results": pd.concat(results), "payouts": pd.concat(payouts)}


def _frame(pages: list[tuple[str, tuple[Row, ...]]], columns: Row) -> pd.DataFrame:
    labels = [label for label, rows in pages for _ in rows]
    return pd.DataFrame([row for _, rows in pages for row in rows], labels, columns)


def _pages(files: Iterable[Member], left_out: Counter[str]) -> Iterator[tuple[str, Page]]:
    seen: set[tuple[str, int]] = set()
    for file in members(files):
        page = read_page(file.label, file.read()) if _is_page(file.name) else "files that are not .html"
        if isinstance(page, Page) and (mark := (page.race_id, hash(page))) not in seen:
            seen.add(mark)
            yield file.label, page
        else:
            left_out[page if isinstance(page, str) else "repeated pages"] += 1


def _is_page(name: str) -> bool:
    """Download tools may name a page for its race id alone."""
    return (name.lower().endswith((".html", ".htm")) or name.isdigit()) and not name.startswith("._")
