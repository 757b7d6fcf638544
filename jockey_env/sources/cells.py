"""A sheet's cells as values, by a mapping's rules. Each distinct cell is read once."""

from collections.abc import Callable, Sequence
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from jockey_env.archive.catalogue import IDENTITIES
from jockey_env.arrays import Bools, Ints
from jockey_env.errors import InputError
from jockey_env.sources import spelling
from jockey_env.sources.mapping import Layout, Rule, TableMapping, Where, folded
from jockey_env.sources.sheets import Sheet

BLANKS = ("", "-", "--", "---", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "NaT")
TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
Readings = dict[str, float]


class Cells:
    """Reads one sheet under one mapping."""

    def __init__(self, sheet: Sheet, mapping: TableMapping) -> None:
        self._sheet, self._mapping = sheet, mapping
        self._distinct: dict[str, tuple[Ints, list[str]]] = {}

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
            texts = [*map(spelling.tidy, np.asarray(distinct)), ""]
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
                label = folded(header)
                holds |= self._marked(header, lambda text, label=label: text and folded(text) != label)  # type: ignore[misc]
        return holds

    def _column(self, key: str, rule: Rule, rows: Ints) -> Any:
        place, texts = self._joined(rule.column)
        place = place[rows]
        if rule.where:
            place = np.where(self._matching(rule.where)[rows], place, len(texts) - 1)
        blanks = {*BLANKS, *map(spelling.tidy, (*self._mapping.missing, *rule.missing))} - {*rule.codes}
        used = [at for at in np.flatnonzero(np.bincount(place)).tolist() if texts[at] not in blanks]

        def refuse(at: int, problem: object) -> InputError:
            row = self._sheet.cells.index[rows[np.argmax(place == at)]]
            where = f"{self._sheet.name}, row {row}, column {' + '.join(rule.column)} (for {key})"
            return InputError(f"{where}: {texts[at][:60]!r} {problem}")

        read, values = self._reader(key, rule), {}
        for at in used:
            try:
                if (text := _extract(texts[at], rule)) is not None:
                    values[at] = read(text)
            except ValueError as error:
                raise refuse(at, error) from error
        if self._is_identity(key):
            code, names = pd.factorize(pd.array([values.get(at) for at in range(len(texts))], dtype="str"))
            return pd.Categorical.from_codes(code[place], pd.Index(names), validate=False)
        numbers, mark = np.full(len(texts), nan), self._decimal_mark(list(values.values()), rule)
        for at, value in values.items():
            try:
                numbers[at] = _choose(value, mark, rule) if isinstance(value, dict) else value
            except ValueError as error:
                raise refuse(at, error) from error
        return _scaled(numbers, rule)[place]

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

    def _reader(self, key: str, rule: Rule) -> Callable[[str], Any]:
        if self._is_identity(key):
            joined = len(rule.column) > 1
            return (lambda text: " ".join(map(spelling.identity, text.split()))) if joined else spelling.identity
        if key == "date":
            return lambda text: spelling.day(text, rule.format)
        plain: dict[str, Callable[[str], Any]] = {"post_minute": spelling.minute, "time_sec": spelling.seconds}
        words = self._words(key, rule)

        def read(text: str) -> Any:
            if (word := _word(text)) in words:
                return words[word]
            for pattern, value in rule.cases.items():
                if pattern.search(text):
                    return value
            if rule.codes or rule.cases:
                raise ValueError("is none of the mapping's `codes` or `cases`: correct it, or add it there")
            return plain.get(key, spelling.readings)(text)

        return read

    def _words(self, key: str, rule: Rule) -> dict[str, float]:
        """The rule's code words, over the meanings of the field's codes."""
        field = self._mapping.catalogue[key] if key in self._mapping.catalogue else None
        meanings = [*field.codes.items(), *field.words.items()] if field else []
        flags = TRUTH if key != "finish" and not (rule.codes or rule.cases) else {}
        given = {word: float(code) for code, word in meanings} | rule.codes
        return flags | {_word(spelling.tidy(word)): code for word, code in given.items()}

    def _decimal_mark(self, values: Sequence[object], rule: Rule) -> str | None:
        """The mark that the mapping declares, or the column's other cells prove, or the format implies."""
        proven = {next(iter(value)) for value in values if isinstance(value, dict) and len(value) == 1}
        return self._mapping.decimal or (proven.pop() if len(proven) == 1 else self._sheet.decimal)


def _word(text: str) -> str:
    return text.casefold().removesuffix(".0")


def _extract(text: str, rule: Rule) -> str | None:
    if rule.pattern is None:
        return text
    if found := rule.pattern.search(text):
        return (found[1] or "").strip() or None
    raise ValueError(f"does not match the mapping's pattern {rule.pattern.pattern}")


def _choose(readings: Readings, mark: str | None, rule: Rule) -> float:
    if len({*readings.values()}) == 1 or rule.whole:
        return max(readings.values(), key=abs)
    if mark is None:
        either = " or ".join(f"{value:g}" for value in readings.values())
        raise ValueError(f'could be {either}: set `decimal = "."` or `decimal = ","` in the mapping')
    return readings[mark]


def _scaled(numbers: Any, rule: Rule) -> Any:
    if rule.scale == 1 and rule.decimals is None:
        return numbers + 0.0
    # Rounding makes 34.2 x 10 exactly 342, and adding zero makes -0 the same as 0.
    return np.round(numbers * rule.scale, 9 if rule.decimals is None else rule.decimals) + 0.0
