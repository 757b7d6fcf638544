"""From the bytes of JRDB files to columns of numbers.

A column holds few distinct values. So each cell is lifted out as one 64-bit word, and only the distinct words are
decoded and checked.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jockey_env.errors import InputError
from jockey_env.sources.jrdb.layouts import Column, Kind, Layout

Words = NDArray[np.uint64]
Columns = dict[str, NDArray[Any]]
_WORD = 8


class Readings(dict[int | bytes, float]):
    """The number that each cell of a kind stands for. An identity's is its place in `names`."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self.names: dict[str, int] = {}

    def __missing__(self, cell: int | bytes) -> float:
        raw = cell.to_bytes(_WORD, "little") if isinstance(cell, int) else cell
        text = raw.decode("cp932", "backslashreplace").strip(" \u3000\0")
        try:
            value = self._kind.parse(text) if text else nan
        except ValueError:
            raise _Unreadable(cell, f"{text!r}, which is not {self._kind.what}") from None
        self[cell] = number = self.names.setdefault(value, len(self.names)) if isinstance(value, str) else value
        return number


class _Unreadable(Exception):
    """Holds the cell, and what is wrong with it."""


@dataclass(frozen=True)
class Sheet:
    """One file, cut down to the words that hold its columns."""

    label: str
    words: Words
    """(words, records)."""

    def __len__(self) -> int:
        return self.words.shape[1]


class Cutter:
    """Reads the files of one layout."""

    def __init__(self, layout: Layout, readings: dict[Kind, Readings]) -> None:
        self._layout, self._readings = layout, readings
        starts: list[int] = []
        self._first_word = {}
        for name, column in layout.columns.items():
            self._first_word[name] = len(starts)
            starts += range(column.start - 1, column.start - 1 + column.size, _WORD)
        # A word that would run past the end of its record is taken from further back, and shifted.
        self._starts = np.minimum(starts, layout.length - _WORD)
        self._overhang = (starts - self._starts).tolist()

    def sheet(self, label: str, data: bytes) -> Sheet:
        length = self._layout.length
        count, rest = divmod(len(data), length)
        if rest or data[length - 2 :: length] != b"\r" * count or data[length - 1 :: length] != b"\n" * count:
            data = _with_standard_line_ends(label, data, length)
        if not data:
            return Sheet(label, np.empty((len(self._starts), 0), np.uint64))
        every_word: Words = np.ndarray((length - _WORD + 1, len(data) // length), "<u8", data, strides=(1, length))
        return Sheet(label, every_word[self._starts])

    def columns(self, sheets: Sequence[Sheet]) -> Columns:
        words = np.concatenate([sheet.words for sheet in sheets], axis=1)
        columns = {}
        for name, column in self._layout.columns.items():
            cells = self._cells(words, self._first_word[name], column)
            try:
                columns[name] = self._numbers(cells, column.kind)
            except _Unreadable as error:
                raise _damage(sheets, cells.tolist().index(error.args[0]), name, column, error.args[1]) from None
            if name in (*self._layout.key, "date", "race", "horse_id") and (lacking := np.isnan(columns[name])).any():
                raise _damage(sheets, int(lacking.argmax()), name, column, f"nothing that could be {column.kind.what}")
        return columns

    def _cells(self, words: Words, first: int, column: Column) -> NDArray[Any]:
        if column.size > _WORD:
            raw = np.ascontiguousarray(words[first : first - (-column.size // _WORD)].T).view(np.uint8)
            return np.ascontiguousarray(raw[:, : column.size]).view(f"S{column.size}").ravel()
        cells = words[first]
        if self._overhang[first]:
            cells >>= np.uint64(8 * self._overhang[first])
        cells &= np.uint64(256**column.size - 1)
        return cells

    def _numbers(self, cells: NDArray[Any], kind: Kind) -> NDArray[Any]:
        which, distinct = (slice(None), cells) if cells.dtype.kind == "S" else pd.factorize(cells, size_hint=1024)
        return np.fromiter(map(self._readings[kind].__getitem__, distinct.tolist()), kind.dtype, len(distinct))[which]


def _with_standard_line_ends(label: str, data: bytes, length: int) -> bytes:
    """Copies come with LF or LF LF, with no last line end, or with DOS's end-of-file mark."""
    lines = (line.rstrip(b"\r") for line in data.removesuffix(b"\x1a").split(b"\n"))
    records = [line for line in lines if line]
    for number, record in enumerate(records, 1):
        if len(record) != length - 2:
            raise InputError(
                f"{label}, record {number}: {len(record)} bytes where this series has {length - 2}; "
                "the file is cut short, or was saved again with other spacing or in an encoding other than CP932"
            )
    return b"\r\n".join([*records, b""])


def _damage(sheets: Sequence[Sheet], row: int, name: str, column: Column, holding: str) -> InputError:
    for sheet in sheets:
        if row < len(sheet):
            break
        row -= len(sheet)
    return InputError(f"{sheet.label}, record {row + 1}: {name} at byte {column.start} holds {holding}")
