"""A sheet's cells as values, by a mapping's rules. Each distinct cell is read once."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property, partial
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from jockey_env.archive.catalogue import IDENTITIES
from jockey_env.archive.manifest import WITHHELD
from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.errors import InputError
from jockey_env.sources.table import spelling
from jockey_env.sources.table.mapping import Layout, Rule, TableMapping, Where, folded
from jockey_env.sources.table.sheets import Sheet

TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_NEITHER = "neither"
"""In a whole number, both marks can only group thousands."""


class _Misfit(Exception):
    """The distinct cell that cannot be read, and why."""


class Cells:
    """Reads one sheet under one mapping."""

    def __init__(self, sheet: Sheet, mapping: TableMapping) -> None:
        self._sheet, self._mapping = sheet, mapping
        self._distinct: dict[str, tuple[Ints, list[str]]] = {}
        self._typed: set[str] = set()
        """The columns that hold numbers rather than text, and so say nothing about how text is written."""

    def passed_over(self, layouts: Sequence[Layout]) -> int:
        """How many rows the `where` of every layout rejects."""
        taken = np.logical_or.reduce([self._matching(layout.where) for layout in layouts])
        return 0 if taken.all() else int((self._holds_data(layouts[0]) & ~taken).sum())

    def table(self, layout: Layout) -> pd.DataFrame:
        """Our columns: identities as categories, all else as floats. Empty rows and repeated headers are skipped."""
        rows = np.flatnonzero(self._holds_data(layout) & self._matching(layout.where))
        columns = {key: self._column(key, rule, rows) for key, rule in layout.columns.items()}
        return pd.DataFrame(columns, index=self._sheet.cells.index[rows], copy=False)

    def _texts(self, header: str) -> tuple[Ints, list[str]]:
        """The distinct cells of a column, and which of them each row has."""
        label, cells = folded(header), self._sheet.cells
        if label not in self._distinct:
            try:
                place, distinct = pd.factorize(cells[label] if label in cells else np.full(len(cells), nan))
            except (TypeError, NotImplementedError) as error:
                raise InputError(f"{self._sheet.name}: the column {header!r} must hold one value a cell") from error
            # As NumPy's own type, a duration would be spelt in nanoseconds.
            values: Any = np.asarray(distinct, object if distinct.dtype.kind == "m" else None)
            if any(issubclass(kind, float | np.floating) for kind in {*map(type, values)}):
                self._typed.add(label)
                values = [*map(spelling.unmistakable, values)]
            texts = [*map(spelling.tidy, values), ""]
            self._distinct[label] = place % len(texts), texts
        return self._distinct[label]

    def _marked(self, header: str, test: Callable[[str], object]) -> Bools:
        place, texts = self._texts(header)
        return np.array([bool(test(text)) for text in texts])[place]

    def _matching(self, where: Where) -> Bools:
        matching = np.ones(len(self._sheet.cells), bool)
        for header, pattern in where.items():
            matching &= self._marked(header, pattern.search)
        return matching

    def _holds_data(self, layout: Layout) -> Bools:
        holds = np.zeros(len(self._sheet.cells), bool)
        for header in layout.headers():
            if not holds.all():
                holds |= self._marked(header, partial(_is_data, folded(header)))
        return holds

    def _column(self, key: str, rule: Rule, rows: Ints) -> Any:
        # Measurements seldom repeat, so reading each distinct cell would be slow.
        if self._is_measurement(key, rule):
            cells = self._sheet.cells[folded(rule.column[0])]
            point = not rule.whole and self._mapping.decimal != ","
            if (numbers := spelling.plain_numbers(cells, point)) is not None:
                return _scaled(numbers[rows], rule)
        return self._cell_by_cell(key, rule, rows)

    def _is_measurement(self, key: str, rule: Rule) -> bool:
        catalogue = self._mapping.catalogue
        if not (key in WITHHELD or (key in catalogue and catalogue[key].kind == "number")):
            return False
        has_words = rule.pattern or rule.codes or rule.cases or re.search(r"\d", "".join(self._missing(rule)))
        return not (has_words or rule.where or rule.column[1:]) and folded(rule.column[0]) in self._sheet.cells

    def _missing(self, rule: Rule) -> set[str]:
        return {*spelling.BLANKS, *map(spelling.tidy, (*self._mapping.missing, *rule.missing))} - {*rule.codes}

    def _cell_by_cell(self, key: str, rule: Rule, rows: Ints) -> Any:
        place, texts = self._joined(rule.column)
        place = np.where(self._matching(rule.where), place, len(texts) - 1)[rows] if rule.where else place[rows]
        blanks = self._missing(rule)
        used = {at: texts[at] for at in np.flatnonzero(np.bincount(place)).tolist() if texts[at] not in blanks}
        try:
            found = _each(partial(_extract, rule.pattern), used) if rule.pattern else used
            values = _each(self._reader(key, rule, found.values()), found)
            if self._is_identity(key):
                code, names = pd.factorize(pd.array([values.get(at) for at in range(len(texts))], dtype="str"))
                return pd.Categorical.from_codes(code[place], pd.Index(names), validate=False)
            numbers = np.full(len(texts), nan)
            numbers[list(values)] = list(values.values())
            return _scaled(numbers, rule)[place]
        except _Misfit as misfit:
            at, problem = misfit.args
            first = rows[np.argmax(place == at)]
            row = self._sheet.cells.index[first]
            if first == rows[-1]:
                problem = f"{problem}. If this last row is a total or a footer, delete it"
            if self._sheet.encoding != "utf-8" and not texts[at].isascii():
                problem = f"{problem}. The file was read as {self._sheet.encoding}: if that is wrong, set `encodings`"
            column = " + ".join(rule.column) + f" (for {key})" * (rule.column != (key,))
            raise InputError(f"{self._sheet.name}, row {row}, column {column}: {texts[at][:60]!r} {problem}") from None

    def _joined(self, headers: Sequence[str]) -> tuple[Ints, list[str]]:
        if len(headers) == 1:
            return self._texts(headers[0])
        places, texts = zip(*map(self._texts, headers), strict=True)
        distinct, place = np.unique(np.column_stack(places), axis=0, return_inverse=True)
        parts = ([column[at] for column, at in zip(texts, row, strict=True)] for row in distinct.tolist())
        return place, [*(" ".join(each) if all(each) else "" for each in parts), ""]

    def _is_identity(self, key: str) -> bool:
        catalogue = self._mapping.catalogue
        return key in ("race_id", *IDENTITIES) or (key in catalogue and catalogue[key].kind == "identity")

    def _reader(self, key: str, rule: Rule, texts: Collection[str]) -> Callable[[str], Any]:
        if self._is_identity(key):
            joined = len(rule.column) > 1
            return (lambda text: " ".join(map(spelling.identity, text.split()))) if joined else spelling.identity
        if key == "date":
            return partial(spelling.day, formats=rule.format or spelling.proven_date_format(texts))
        plain, words = self._plain_reader(key, rule, texts), self._words(key, rule)
        coded = key in self._mapping.catalogue and self._mapping.catalogue[key].kind == "code"

        def read(text: str) -> Any:
            if (word := _word(text)) in words:
                return words[word]
            for pattern, value in rule.cases.items():
                if pattern.search(text):
                    return value
            if rule.codes or rule.cases:
                raise ValueError("is none of the mapping's `codes` or `cases`: correct it, or add it there")
            try:
                return plain(text)
            except spelling.NoNumber:
                if not coded:
                    raise
                own = f'under [fields], as in `{key} = {{ codes = {{ 1 = "{text[:40]}" }} }}`'
                raise ValueError(f"is no code of {key}: map it to one with `codes`, or declare yours {own}") from None

        return read

    def _plain_reader(self, key: str, rule: Rule, texts: Collection[str]) -> Callable[[str], float]:
        if key == "post_minute":
            return partial(spelling.minute, earliest_hour=rule.earliest_hour)
        if key in WITHHELD and key.endswith("_odds") and spelling.has_fractions(texts):
            return spelling.fractional_odds
        return spelling.seconds if key == "time_sec" else self._number_reader(rule, texts)

    def _words(self, key: str, rule: Rule) -> dict[str, float]:
        """The rule's code words, over the meanings of the field's codes."""
        meanings = []
        if key in (catalogue := self._mapping.catalogue):
            meanings = [*catalogue[key].codes.items(), *catalogue[key].words.items()]
        flags = TRUTH if key != "finish" and not (rule.codes or rule.cases) else {}
        given = {word: float(code) for code, word in meanings} | rule.codes
        return flags | {_word(spelling.tidy(word)): code for word, code in given.items()}

    def _number_reader(self, rule: Rule, texts: Collection[str]) -> Callable[[str], float]:
        mark = cache(partial(self._decimal_mark, rule, texts))

        def read(text: str) -> float:
            readings = spelling.readings(text)
            values = {*readings.values()}
            return values.pop() if len(values) == 1 else _choose(readings, mark())

        return read

    def _decimal_mark(self, rule: Rule, texts: Collection[str]) -> str | None:
        """What settles a number such as 1,234, the surest evidence first."""
        if rule.whole:
            return _NEITHER
        written = () if self._typed.intersection(map(folded, rule.column)) else texts
        return self._mapping.decimal or _only(spelling.proven_marks(written)) or self._sheet_mark

    @cached_property
    def _sheet_mark(self) -> str | None:
        columns = {label: self._texts(label)[1] for label in self._sheet.cells}
        written = (text for label, texts in columns.items() if label not in self._typed for text in texts)
        return _only(spelling.proven_marks(written)) or self._sheet.decimal


def _each(read: Callable[[str], Any], texts: dict[int, str]) -> dict[int, Any]:
    values = {}
    for at, text in texts.items():
        try:
            if (value := read(text)) is not None:
                values[at] = value
        except ValueError as error:
            raise _Misfit(at, error) from error
    return values


def _is_data(label: str, text: str) -> bool:
    return text.isdigit() or folded(text) not in ("", label)


def _only(marks: set[str]) -> str | None:
    return marks.pop() if len(marks) == 1 else None


def _word(text: str) -> str:
    return text.casefold().removesuffix(".0")


def _extract(pattern: re.Pattern[str], text: str) -> str | None:
    if found := pattern.search(text):
        return (found[1] or "").strip() or None
    raise ValueError(f"does not match the mapping's pattern {pattern.pattern}")


def _choose(readings: spelling.Readings, mark: str | None) -> float:
    if mark is None:
        either = " or ".join(f"{value:g}" for value in readings.values())
        marks = '`decimal = "."` or `decimal = ","`'
        raise ValueError(f"could be {either}: set {marks} in the mapping, or give the column `whole = true`")
    return max(readings.values(), key=abs) if mark == _NEITHER else readings[mark]


def _scaled(numbers: Floats, rule: Rule) -> Floats:
    if rule.scale != 1 or rule.decimals is not None:
        # Rounding makes 34.2 x 10 exactly 342.
        numbers = np.round(numbers * rule.scale, 9 if rule.decimals is None else rule.decimals)
    return numbers + 0.0  # -0 becomes 0, so that both spellings give one fingerprint.
