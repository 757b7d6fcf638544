"""Sheets joined into one table of entries, with an account of every row and column that stays out."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from jockey_env.archive.clock import date_of
from jockey_env.archive.entries import REQUIRED
from jockey_env.archive.manifest import Receipt
from jockey_env.arrays import Bools
from jockey_env.errors import InputError
from jockey_env.sources.table.cells import Cells
from jockey_env.sources.table.derive import starters
from jockey_env.sources.table.gaps import close_gaps
from jockey_env.sources.table.mapping import Layout, TableMapping, folded
from jockey_env.sources.table.matching import fits, mismatch
from jockey_env.sources.table.sheets import Sheet, row_at
from jockey_env.sources.table.units import in_our_units

_RUNNER = ["number", "horse_id"]
Parts = dict[str, pd.DataFrame]
"""One layout's tables, by the sheet that each came from."""


def assemble(sheets: Iterable[Sheet], mapping: TableMapping, receipt: Receipt) -> pd.DataFrame:
    """A row for each entry, indexed by sheet and row number. What stays out is added to `receipt`."""
    entries, *others = _interpret(sheets, mapping, receipt)
    if not entries:
        raise _lacking(mapping.layouts[0], mapping)
    table = _stack(entries)
    for layout, parts in zip(mapping.join, others, strict=True):
        if parts:
            table = _join(table, _stack(parts), layout, receipt)
        elif any(key in layout.columns and key not in table for key in REQUIRED):
            raise _lacking(layout, mapping)
        else:
            receipt.notes.append(f"no table of {layout.name} was given (columns {', '.join(layout.headers())})")
    dated = _dated(table, receipt)
    table = in_our_units(_named(dated, receipt), mapping)
    table = _merged(table, ["race_id", "date", "number"], "identical duplicate rows", receipt)
    return close_gaps(table, dated[dated[_RUNNER].isna().any(axis=1)].drop_duplicates(), receipt)


def _interpret(sheets: Iterable[Sheet], mapping: TableMapping, receipt: Receipt) -> list[Parts]:
    """The parts of each layout. A sheet is interpreted as it arrives, while the next is read, and is then let go."""
    parts: list[Parts] = [{} for _ in mapping.layouts]
    unmapped: dict[str, str] = {}
    used_files, strays = set(), []
    for sheet in sheets:
        if not (layouts := [layout for layout in mapping.layouts if fits(sheet, layout)]):
            strays.append(sheet)
            continue
        used_files.add(sheet.file)
        cells = Cells(sheet, mapping)
        for layout, found in zip(mapping.layouts, parts, strict=True):
            if layout in layouts:
                found[sheet.name] = cells.table(layout)
        tested = ", ".join(dict.fromkeys(header for layout in layouts for header in layout.where))
        _count(cells.passed_over(layouts), f"rows whose {tested} the mapping has no use for", receipt)
        mapped = {folded(header) for layout in layouts for header in layout.headers()}
        unmapped |= {folded(each): each.strip() for each in sheet.headers if folded(each) not in {"", *mapped}}
    for sheet in strays:
        # A workbook may have a page of notes, but one with most of a table's headers is a table gone wrong.
        if sheet.file not in used_files or sheet.cells.shape[1] > 2:
            raise mismatch(sheet, mapping)
        receipt.notes.append(f"skipped {sheet.name}, which has none of the mapping's tables")
    if unmapped:
        receipt.notes.append(f"unmapped columns, left out: {', '.join(unmapped.values())}")
    return parts


def _lacking(layout: Layout, mapping: TableMapping) -> InputError:
    needs = ", ".join(layout.headers(optional=False))
    return InputError(f"the mapping {mapping.name} needs a table of {layout.name} too, with the columns {needs}")


def _stack(parts: Parts) -> pd.DataFrame:
    tables = list(parts.values())
    columns = {
        key: union_categoricals([table[key] for table in tables], sort_categories=True)
        if dtype == "category"
        else np.concatenate([table[key] for table in tables])
        for key, dtype in tables[0].dtypes.items()
    }
    rows = np.concatenate([table.index for table in tables])
    sheet = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    index = pd.MultiIndex([list(parts), range(rows.max(initial=0) + 1)], [sheet, rows], verify_integrity=False)
    return pd.DataFrame(columns, index=index, copy=False)


def _join(table: pd.DataFrame, other: pd.DataFrame, layout: Layout, receipt: Receipt) -> pd.DataFrame:
    keys = [key for key in other if key in table]
    if not keys:
        raise InputError(f"the table of {layout.name} joins on a table that was not given")
    other = _without(other, other[keys].isna().any(axis=1).to_numpy(), f"rows of {layout.name} with no key", receipt)
    # A sheet that holds the entries too repeats these rows by its nature.
    flat = {*other.index.levels[0]} <= {*table.index.levels[0]}
    other = _merged(other, keys, f"identical duplicate rows of {layout.name}", Receipt() if flat else receipt)
    place = pd.MultiIndex.from_frame(other[keys]).get_indexer(pd.MultiIndex.from_frame(table[keys]))
    _count(len(other) - len(np.unique(place[place >= 0])), f"rows of {layout.name} that match no entry", receipt)
    return table.assign(**{key: other[key].array.take(place, allow_fill=True) for key in other if key not in keys})


def _dated(table: pd.DataFrame, receipt: Receipt) -> pd.DataFrame:
    """Only a whole race or a non-starter may be dropped: without one of its starters, a race would score wrongly."""
    no_runner = table[_RUNNER].isna().all(axis=1).to_numpy() & ~starters(table)
    table = _without(table, no_runner, "rows that name no runner", receipt)
    _require(table, "race_id")
    if table["date"].isna().any():
        undated = ~table["race_id"].isin(table["race_id"][table["date"].notna()].unique()).to_numpy()
        reason = f"rows of {table['race_id'][undated].nunique():,} races with no date"
        table = _without(table, undated, reason, receipt)
        _require(table, "date")
    return table


def _named(table: pd.DataFrame, receipt: Receipt) -> pd.DataFrame:
    for key in _RUNNER:
        if (unnamed := table[key].isna().to_numpy()).any():
            table = _without(table, unnamed & ~starters(table), f"non-starters with no {key}", receipt)
            _require(table, key)
    if table.empty:
        reasons = "".join(f"; left out {count:,}: {reason}" for reason, count in receipt.left_out.items())
        raise InputError(f"the tables have no entries to import{reasons}")
    return table


def _require(table: pd.DataFrame, key: str) -> None:
    if (absent := table[key].isna().to_numpy()).any():
        where = row_at(table, absent.argmax())
        raise InputError(f"{where} has no {key} (such rows: {absent.sum():,}): fill it in, or delete a row of totals")


def _merged(table: pd.DataFrame, keys: list[str], reason: str, receipt: Receipt) -> pd.DataFrame:
    """One row for each key. Rows may repeat, but not disagree."""
    repeated = table.duplicated(keys, keep=False).to_numpy()
    if not repeated.any():
        return table
    versions = table[repeated].drop_duplicates()
    if len(rivals := versions[versions.duplicated(keys, keep=False)]):
        pair = rivals[(rivals[keys] == rivals[keys].iloc[0]).all(axis=1)].head(2)
        about = ", ".join(f"{key} {_shown(key, pair[key].iloc[0])}" for key in keys)
        differ = ", ".join(key for key in pair if pair[key].nunique(dropna=False) > 1)
        raise InputError(f"{row_at(pair, 0)} and {row_at(pair, 1)} are both {about}, but differ in {differ}")
    return _without(table, table.duplicated(keys).to_numpy(), reason, receipt)


def _without(table: pd.DataFrame, dropped: Bools, reason: str, receipt: Receipt) -> pd.DataFrame:
    _count(int(dropped.sum()), reason, receipt)
    return table[~dropped] if dropped.any() else table


def _count(rows: int, reason: str, receipt: Receipt) -> None:
    if rows:
        receipt.left_out[reason] = receipt.left_out.get(reason, 0) + rows


def _shown(key: str, value: object) -> str:
    if isinstance(value, float):
        return str(date_of(int(value))) if key == "date" else f"{value:g}"
    return str(value)
