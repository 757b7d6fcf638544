"""Files and DataFrames as sheets: headers, and cells not yet interpreted."""

import codecs
import csv
import io
import os
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import SupportsInt

import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pyarrow.csv import InvalidRow

from jockey_env.errors import InputError
from jockey_env.sources.table.mapping import folded

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx", ".xlsm")
MAX_BYTES = 1 << 30
"""Of one file, unpacked. Ten years of Japanese racing take a tenth of it."""
TITLE_ROWS = 50
TOP = 1 << 16
"""The header must lie within this many bytes, and `TITLE_ROWS` rows."""


@dataclass(frozen=True)
class Sheet:
    name: str
    file: str
    headers: tuple[str, ...]
    cells: pd.DataFrame
    """The wanted columns, under their folded headers. The index is the row number that the user sees."""
    decimal: str | None = "."
    """The decimal mark that the format implies, if any."""
    encoding: str = "utf-8"


def read_sheets(files: Iterable[Path], wanted: Collection[str], encodings: Sequence[str]) -> Iterator[Sheet]:
    """Every table in these files, read ahead in other threads. `wanted` holds folded headers."""
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        yield from chain.from_iterable(pool.map(lambda file: _read(file, wanted, encodings), files))


def frame_sheet(name: str, frame: pd.DataFrame, wanted: Collection[str]) -> Sheet:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} must be a pandas DataFrame, not {type(frame).__name__}")
    if levels := [level for level in frame.index.names if level is not None and level not in frame]:
        frame = frame.reset_index(levels)
    headers = tuple(map(str, frame.columns))
    return Sheet(name, name, headers, _labelled(name, frame, headers, wanted, first_row=1))


def row_at(table: pd.DataFrame, position: SupportsInt) -> str:
    """Where a row came from, in a table that is indexed by sheet and row number."""
    return "{}, row {}".format(*table.index[int(position)])


def _read(file: Path, wanted: Collection[str], encodings: Sequence[str]) -> list[Sheet]:
    try:
        match file.suffix.lower():
            case ".xlsx" | ".xlsm":
                return list(_worksheets(file, wanted))
            case ".parquet":
                return [frame_sheet(str(file), pd.read_parquet(file, dtype_backend="pyarrow"), wanted)]
            case ".xls" | ".ods" | ".zip":
                raise InputError(f"{file} is not a table that we read: save it as one of {', '.join(SUFFIXES)}")
        data, encoding = _as_utf8(file, encodings)
        return [replace(_delimited(file, data, wanted), encoding=encoding)]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A damaged file makes these libraries raise errors of every type.
        raise InputError(f"cannot read {file}: {error}") from error


def _as_utf8(file: Path, encodings: Sequence[str]) -> tuple[bytes, str]:
    with pa.input_stream(file, compression="gzip" if file.suffix.lower() == ".gz" else None) as stream:
        data = stream.read(MAX_BYTES + 1)
    _require_small(file, len(data))
    for encoding in encodings:
        try:
            text = data.decode(encoding)
        except UnicodeError:
            continue
        if "\0" not in text:
            return (data if encoding == "utf-8" else text.encode()).removeprefix(codecs.BOM_UTF8), encoding
    raise InputError(
        f"{file} holds NUL or is not {' or '.join(encodings)}: save it as UTF-8 (in Excel as CSV UTF-8, not Unicode "
        'Text), or name its encoding in the mapping: `encodings = ["cp1252"]` for CSV from a Western Windows, or '
        '`encodings = ["utf-16"]` for Unicode Text'
    )


def _require_small(file: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{file} unpacks to more than {MAX_BYTES >> 20:,} MiB: split it into several files")


def _delimited(file: Path, data: bytes, wanted: Collection[str]) -> Sheet:
    top = data[:TOP].decode(errors="ignore")
    tops = {delimiter: list(islice(_records(top, delimiter), TITLE_ROWS)) for delimiter in ",;\t|"}
    delimiter = max(tops, key=lambda each: max((_as_header(row, wanted) for row in tops[each]), default=(0, 0)))
    if not any(map(any, tops[delimiter])):
        raise InputError(f"{file} is empty")
    place = _header_place(tops[delimiter], wanted)
    headers = tops[delimiter][place]
    kept = [at for at, header in enumerate(headers) if folded(header) in wanted]
    data = data[_bytes_before(top, delimiter, place) :]
    table, ragged = _parsed(data, delimiter, len(headers), kept or [0])
    if table.num_rows != data.count(b"\n") + (not data.endswith(b"\n")) or data.count(b'"') % 2:
        _require_closed_quotes(file, data.decode(), delimiter, place)
    if ragged:
        raise InputError(
            f"{file}, row {place + ragged.number}: {ragged.text[:60]!r} has {ragged.actual_columns} cells "
            f"and the header has {len(headers)}: correct the row, or delete it if it is a footer"
        )
    cells = _labelled(str(file), table.slice(1).to_pandas(), [headers[at] for at in kept], wanted, place + 2)
    return Sheet(str(file), str(file), tuple(headers), cells, "." if delimiter == "," else None)


def _bytes_before(top: str, delimiter: str, record: int) -> int:
    lines = io.StringIO(top, newline="")
    list(islice(csv.reader(lines, delimiter=delimiter), record))
    return len(top[: lines.tell()].encode())


def _parsed(data: bytes, delimiter: str, width: int, kept: Sequence[int]) -> tuple[pa.Table, InvalidRow | None]:
    """The kept columns as text, the header's row included, and the first row of another width that is not blank."""
    ragged: list[InvalidRow] = []

    def skip(row: InvalidRow) -> str:
        if not ragged and row.text.strip(f'{delimiter} \t"\x1a'):
            ragged.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.py_buffer(data),
        pyarrow.csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=skip
        ),
        pyarrow.csv.ConvertOptions(
            column_types={str(at): pa.string() for at in kept}, include_columns=list(map(str, kept))
        ),
    )
    return table, next(iter(ragged), None)


def _records(text: str, delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=strict)


def _require_closed_quotes(file: Path, text: str, delimiter: str, rows: int) -> None:
    """Arrow lets a stray quote swallow the rows after it."""
    try:
        for _ in _records(text, delimiter, strict=True):
            rows += 1
    except csv.Error as error:
        raise InputError(f"{file}, row {rows + 1}: a quote is not closed properly ({error})") from error


def _worksheets(file: Path, wanted: Collection[str]) -> Iterator[Sheet]:
    with zipfile.ZipFile(file) as book:
        _require_small(file, sum(member.file_size for member in book.infolist()))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        frames = pd.read_excel(file, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    if all(frame.empty for frame in frames.values()):
        raise InputError(f"{file} is empty")
    for title, frame in frames.items():
        if top := frame.head(TITLE_ROWS).map(str).to_numpy().tolist():
            name, place = f"{file} [{title}]", _header_place(top, wanted)
            cells = _labelled(name, frame.iloc[place + 1 :], top[place], wanted, place + 2)
            yield Sheet(name, str(file), tuple(top[place]), cells, decimal=None)


def _header_place(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int:
    return max(range(len(rows)), key=lambda place: _as_header(rows[place], wanted))


def _as_header(row: Sequence[str], wanted: Collection[str]) -> tuple[int, int]:
    """The header is the first row to name the most wanted columns or, failing that, to hold the most words."""
    return len({folded(cell) for cell in row[:1000] if len(cell) < 100} & {*wanted}), sum(map(_is_word, row))


def _is_word(cell: str) -> bool:
    return cell.strip()[:1].isalpha()


def _labelled(
    name: str, frame: pd.DataFrame, headers: Sequence[str], wanted: Collection[str], first_row: int
) -> pd.DataFrame:
    rows = pd.RangeIndex(first_row, first_row + len(frame))
    columns: dict[str, pd.Series] = {}
    for place, header in enumerate(headers):
        if (label := folded(header)) in wanted:
            cells = frame.iloc[:, place].set_axis(rows)
            if not columns.setdefault(label, cells).equals(cells):
                raise InputError(f"{name} has two different columns named {header!r}: rename or remove one")
    return pd.DataFrame(columns, index=rows, copy=False)
