"""The append-only record of one trajectory."""

import os
import threading
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from jockey_env.errors import InputError
from jockey_env.record import storage
from jockey_env.record.events import Event, Exchanged, Header, Position

E = TypeVar("E", bound=Event)


class Record:
    """Events by position. To resume or retry is to run again: what has a position here is answered, not done again."""

    def __init__(self, header: Header, path: str | os.PathLike[str] | None = None) -> None:
        """With a `path`, events are stored as they happen, and those already stored there wait to be reached."""
        self.header = header
        self.events: list[Event] = []
        self._reached: dict[Position, Event] = {}
        self._waiting: dict[Position, Event] = {}
        self._lock = threading.Lock()
        self._writer = None if path is None else self._attach(Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Record":
        """A stored record, to be read."""
        header, events = storage.read(Path(path))
        if header is None:
            raise InputError(f"the record {path} is empty")
        return cls._holding(header, events)

    def copy(self) -> "Record":
        """The events so far, in memory only."""
        return self._holding(self.header, self.events)

    def get(self, at: Position) -> Event | None:
        return self._reached.get(at)

    def once(self, at: Position, kind: type[E], make: Callable[[], E], same: Callable[[E], bool] | None = None) -> E:
        """The event at a position, made only if the record lacks it. `same` checks one that it has."""
        found = self._reached.get(at) or self._waiting.get(at)
        if found is None:
            event = make()
        elif isinstance(found, kind) and (same is None or same(found)):
            event = found
        else:
            raise InputError(f"the policy departs from its record at {at}: only the same policy can resume a run")
        with self._lock:
            if at not in self._reached:
                if found is None and self._writer:
                    self._writer.append(event)
                self._reached[at] = event
                self.events.append(event)
        return event

    def exchanges(self) -> list[Exchanged]:
        """The model calls reached so far."""
        return [event for event in self.events if isinstance(event, Exchanged)]

    @classmethod
    def _holding(cls, header: Header, events: list[Event]) -> "Record":
        record = cls(header)
        record.events = list(events)
        record._reached = {event.at: event for event in events}
        return record

    def _attach(self, path: Path) -> storage.Writer:
        stored, events = storage.read(path) if path.exists() else (None, [])
        writer = storage.Writer(path)
        if stored is None:
            writer.append(self.header)
        elif changed := [name for name, value in asdict(stored).items() if value != getattr(self.header, name)]:
            raise InputError(f"the record {path} belongs to a run with another {' and '.join(changed)}")
        self._waiting = {event.at: event for event in events}
        return writer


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
