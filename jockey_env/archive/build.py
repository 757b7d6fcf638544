"""From checked entries to the arrays of an archive."""

from collections.abc import Iterator

import numpy as np

from jockey_env.archive.catalogue import IDENTITIES, REPEATED_FROM_CARD, Catalogue, Field, Group
from jockey_env.archive.clock import MINUTES_A_DAY, Clock, date_of
from jockey_env.archive.entries import Entries
from jockey_env.archive.history import History
from jockey_env.archive.pseudonyms import pseudonyms
from jockey_env.archive.store import Index, started
from jockey_env.arrays import Floats, Ints
from jockey_env.errors import InputError

CONNECTIONS_DAYS = 365


class Builder:
    """Adds what every archive derives for itself: pseudonyms, careers, field sizes and connections."""

    def __init__(self, entries: Entries, catalogue: Catalogue, clock: Clock, key: bytes) -> None:
        self._entries, self._catalogue, self._key = entries, catalogue, key
        self._card_gate, self._result_gate = clock.card_gate(entries.day), clock.result_gate(entries.day)
        self._ids = {column: self._pseudonyms(column, column.removesuffix("_id")) for column in IDENTITIES}
        self._ids |= {
            each.key: self._pseudonyms(each.key, each.namespace or each.name)
            for each in catalogue
            if each.kind == "identity" and each.key in entries
        }
        named = [np.unique(ids) for column, ids in self._ids.items() if column != "horse_id"]
        self._identities = np.unique(np.concatenate(named))
        self._derived = {"finish": entries.finish, "abnormal": entries.abnormal, **dict(self._connections())}

    def index(self) -> Index:
        entries = self._entries
        day = entries.day[entries.first]
        names = (f"{name}@{date_of(on)}" for name, on in zip(entries.race_names, day, strict=True))
        race_id = pseudonyms(self._key, "race", names)
        page_order = np.lexsort([entries.numbers(column)[entries.first] for column in ("race_number", "venue")] + [day])
        ran = entries.decided[entries.race] | ~np.isnan(entries.abnormal) & ~entries.scheduled[entries.race]
        careers = History(entries.names("horse_id")[0], self._result_gate, ran)
        ids = np.column_stack([self._ids[column] for column in IDENTITIES])
        ids[~entries.has_card, 1:] = 0
        return Index(
            race_id=race_id,
            race_day=day,
            race_rows=entries.race_rows,
            race_decided=entries.decided,
            races_by_id=np.argsort(race_id),
            pages=page_order[entries.scheduled[page_order]],
            entry_race=entries.race.astype(np.int32),
            entry_number=entries.numbers("number").astype(np.int8),
            entry_ids=ids,
            entry_cancelled=entries.numbers("announced_cancelled") == 1,
            careers=careers.rows,
            career_span=np.column_stack(careers.span(self._card_gate)).astype(np.int32),
            identities=self._identities,
        )

    def values(self, group: Group) -> tuple[list[str], Floats]:
        """The keys of the group's fields that hold any value, and their matrix, as float32 if that loses nothing."""
        columns = {}
        for field in self._catalogue.groups[group]:
            column = self._column(field)
            if group != "start":
                # Without a card, these could only have come from the result, which the start fields hold.
                column = np.where(self._entries.has_card, column, np.nan)
            if group == "race":
                column = column[self._entries.first]
            if (np.abs(column) > np.finfo(np.float32).max).any():
                raise InputError(f"{field.key} holds a value that is infinite or beyond 3e38")
            if field.key in ("finish", "abnormal") or not np.isnan(column).all():
                narrow = column.astype(np.float32)
                columns[field.key] = narrow if np.array_equal(narrow, column, equal_nan=True) else column
        return list(columns), np.column_stack([*columns.values()]) if columns else np.empty((len(column), 0))

    def _column(self, field: Field) -> Floats:
        own = self._given(field.key)
        if field.group == "start" and field.name in REPEATED_FROM_CARD:
            return np.where(np.isnan(own), self._given(field.name), own)
        return own

    def _given(self, key: str) -> Floats:
        if key in self._ids:
            return np.where(self._ids[key] == 0, np.nan, self._identities.searchsorted(self._ids[key]))
        if key == "declared_runners":
            counted = np.diff(self._entries.race_rows)[self._entries.race]
            return np.where(self._entries.has_card, counted, self._entries.numbers(key))
        return self._derived[key] if key in self._derived else self._entries.numbers(key)

    def _pseudonyms(self, column: str, namespace: str) -> Ints:
        code, names = self._entries.names(column)
        return np.append(pseudonyms(self._key, namespace, names), 0)[code]

    def _connections(self) -> Iterator[tuple[str, Floats]]:
        entries = self._entries
        ran = started(entries.abnormal)
        for person in ("jockey", "trainer"):
            code = entries.names(f"{person}_id")[0]
            history = History(code + 1, self._result_gate, ran)
            span = history.span(self._card_gate, after=self._card_gate - CONNECTIONS_DAYS * MINUTES_A_DAY)
            for count, marked in (("starts", ran), ("wins", entries.finish == 1), ("top3", entries.finish <= 3)):
                yield f"{person}_{count}", np.where(code >= 0, history.total(marked, span), np.nan)
