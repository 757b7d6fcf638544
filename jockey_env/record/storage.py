"""A record on disk: JSON lines, the header and then an event a line."""

import contextlib
import os
from functools import cache
from pathlib import Path
from typing import IO, Annotated

import orjson
import pydantic

from jockey_env.errors import InputError, OutageError
from jockey_env.record.events import FORMAT_VERSION, Event, Exchanged, Header

_OPENING = b'{"archive":"'


@cache
def _adapters() -> tuple[pydantic.TypeAdapter[Header], pydantic.TypeAdapter[Event]]:
    return pydantic.TypeAdapter(Header), pydantic.TypeAdapter(Annotated[Event, pydantic.Field(discriminator="kind")])


def read(path: Path) -> tuple[Header | None, list[Event]]:
    """The whole lines. A last line without its end was being written when the run was killed, and does not count."""
    try:
        *lines, torn = path.read_bytes().split(b"\n")
    except OSError as error:
        raise InputError(f"cannot read the record {path}: {error.strerror}") from error
    if not lines and _OPENING.startswith(torn[: len(_OPENING)]):
        return None, []
    headers, events = _adapters()
    found: list[Event] = []
    header = None
    try:
        if (version := orjson.loads(lines[0])["format_version"]) == FORMAT_VERSION:
            header = headers.validate_json(lines[0])
            found.extend(events.validate_python(orjson.loads(line)) for line in lines[1:])
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"the record {path} is damaged at line {len(found) + 2 if header else 1}") from error
    if header is None:
        raise InputError(f"the record {path} has format {version}, not {FORMAT_VERSION}: upgrade JockeyBench")
    return header, found


class Writer:
    """Appends whole lines, or none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._end = path.read_bytes().rfind(b"\n") + 1 if path.exists() else 0

    def append(self, item: Header | Event) -> None:
        headers, events = _adapters()
        line = (headers.dump_json(item) if isinstance(item, Header) else events.dump_json(item)) + b"\n"
        try:
            if not self._end:
                self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a+b") as file:
                if file.tell() != self._end:
                    self._require_only_torn(file)
                    file.truncate(self._end)
                file.write(line)
                if isinstance(item, Exchanged):
                    # Only a model's reply costs money to make again, so only it waits for the disk.
                    file.flush()
                    os.fsync(file.fileno())
        except OSError as error:
            with contextlib.suppress(OSError):
                os.truncate(self._path, self._end)
            raise OutageError(f"cannot write the record {self._path}: {error.strerror}") from error
        self._end += len(line)

    def _require_only_torn(self, file: IO[bytes]) -> None:
        shrunk = file.tell() < self._end
        file.seek(self._end)
        if shrunk or b"\n" in file.read():
            raise InputError(f"something else has changed the record {self._path}: give each run a file of its own")
