"""The append-only record of one trajectory."""

import os
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from jockey_env.errors import InputError
from jockey_env.record import storage
from jockey_env.record.events import Event, Exchanged, Header, Position

E = TypeVar("E", bound=Event)
_BEFORE_RACING = ("desk", "conversation")


class Record:
    """Events by position. To resume or retry is to run again: what has a position here is answered, not done again."""

    def __init__(self, header: Header, path: str | os.PathLike[str] | None = None) -> None:
        """With a `path`, events are stored as they happen, and those already stored there wait to be reached."""
        self.header = header
        self.events: list[Event] = []
        self._reached: dict[Position, Event] = {}
        self._waiting: dict[Position, Event] = {}
        self._owed: Counter[int] = Counter()
        """By day, the stored events of its exploration or reflection that have not been reached."""
        self._begun: set[int] = set()
        """The days on which something has been run or sealed."""
        self._lock = threading.Lock()
        self._writer = None if path is None else self._attach(_path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Record":
        """A stored record, to be read."""
        header, events = storage.read(_path(path))
        if header is None:
            raise InputError(f"the record {path} is empty")
        return cls._holding(header, events)

    def copy(self) -> "Record":
        """The events so far, in memory only."""
        return self._holding(self.header, self.events)

    def get(self, at: Position) -> Event | None:
        return self._reached.get(at)

    def recorded(self, at: Position) -> Event | None:
        """Whether or not it has been reached."""
        return self._reached.get(at) or self._waiting.get(at)

    def once(self, at: Position, kind: type[E], make: Callable[[], E], same: Callable[[E], bool] | None = None) -> E:
        """The event at a position, made only if the record lacks it. `same` checks one that it has."""
        found, before_racing = self.recorded(at), at.phase in _BEFORE_RACING
        in_order = (found is not None or at.day not in self._begun) if before_racing else not self._owed[at.day]
        if in_order and found is None:
            event = make()
        elif in_order and isinstance(found, kind) and (same is None or same(found)):
            event = found
        else:
            raise InputError(
                f"the policy departs from its record on day {at.day} ({at.phase}, event {at.sequence}): only the same "
                "policy can resume a run, and a day that has begun can be retried only with the same action"
            )
        with self._lock:
            if at not in self._reached:
                if found is None and self._writer:
                    self._writer.append(event)
                self._reached[at] = event
                self.events.append(event)
                if not before_racing:
                    self._begun.add(at.day)
                elif found is not None:
                    self._owed[at.day] -= 1
        return event

    def exchanges(self) -> list[Exchanged]:
        """The model calls reached so far."""
        return [event for event in self.events if isinstance(event, Exchanged)]

    @classmethod
    def _holding(cls, header: Header, events: list[Event]) -> "Record":
        record = cls(header)
        record.events = list(events)
        record._reached = {event.at: event for event in events}
        record._begun = _days_begun(events)
        return record

    def _attach(self, path: Path) -> storage.Writer:
        stored, events = storage.read(path) if path.exists() else (None, [])
        writer = storage.Writer(path)
        if stored is None:
            writer.append(self.header)
        elif changed := [name for name, value in asdict(stored).items() if value != getattr(self.header, name)]:
            raise InputError(f"the record {path} belongs to a run with another {' and '.join(changed)}")
        self._waiting = {event.at: event for event in events}
        self._owed = Counter(at.day for at in self._waiting if at.phase in _BEFORE_RACING)
        self._begun = _days_begun(events)
        return writer


def _days_begun(events: list[Event]) -> set[int]:
    return {event.at.day for event in events if event.at.phase not in _BEFORE_RACING}


def _path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"record must be a file's path, not {given!r}")
    return Path(given).expanduser()


class Journal:
    """One conversation's place in the record."""

    def __init__(self, record: Record, first: Position) -> None:
        self.record = record
        self.next = first

    def exchange(self, ask: Callable[[], dict[str, Any]]) -> Exchanged:
        """The next model call. `ask` makes it, unless it is on record, and returns the fields of `Exchanged`."""
        event = self.record.once(self.next, Exchanged, lambda: Exchanged(self.next, **ask()))
        self.next = self.next._replace(sequence=self.next.sequence + 1)
        return event

    def skip_to_end(self) -> None:
        """Book the calls that are on record, without asking for their replies."""
        while self.record.recorded(self.next):
            self.exchange(dict)
