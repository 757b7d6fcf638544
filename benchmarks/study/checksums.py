"""A folder's SHA-256 manifest, in the format of `sha256sum`, and files that are written whole or not at all."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from jockey_env.archive.manifest import checksum
from jockey_env.errors import OutageError

MANIFEST = "manifest.sha256"


class Checksums:
    """A file is listed before it is written, and its old line goes last. So a kill never leaves a file unlisted."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / MANIFEST
        content = self._path.read_bytes() if self._path.is_file() else b""
        self._end = content.rfind(b"\n") + 1
        self.listed: dict[str, list[str]] = {}
        for line in content[: self._end].decode(errors="replace").splitlines():
            digest, _, name = line.partition("  ")
            self.listed.setdefault(name, []).append(digest)

    def fault(self, name: str) -> str | None:
        """What is wrong with a file, if anything."""
        if not (self._folder / name).is_file():
            return "is missing"
        if name not in self.listed:
            return f"is not in {MANIFEST}"
        return None if checksum(self._folder / name) in self.listed[name] else "fails its checksum"

    def enter(self, name: str, digest: str) -> None:
        line = f"{digest}  {name}\n".encode()
        with writing(self._path), self._path.open("ab") as file:
            file.truncate(self._end)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._end += len(line)
        self.listed[name] = [digest]

    def put(self, name: str, content: bytes) -> None:
        before = self.listed.get(name, [])
        digest = hashlib.sha256(content).hexdigest()
        self.enter(name, digest)
        self.listed[name] = [*before, digest]
        write_whole(self._folder / name, content)
        self.listed[name] = [digest]

    def remove(self, names: Iterable[str]) -> None:
        names = list(names)
        for name in names:
            with writing(self._folder / name):
                (self._folder / name).unlink(missing_ok=True)
            self.listed.pop(name, None)
        if names:
            self.tidy()

    def tidy(self) -> None:
        """Drop the lines of replaced files. No line is ever added here, so an altered file stays altered."""
        for name, digests in self.listed.items():
            if len(digests) > 1 and not self.fault(name):
                self.listed[name] = [checksum(self._folder / name)]
        content = "".join(f"{each}  {name}\n" for name in sorted(self.listed) for each in self.listed[name]).encode()
        write_whole(self._path, content)
        self._end = len(content)


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.partial")
    with writing(path):
        path.parent.mkdir(exist_ok=True)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutageError(f"cannot write {path}: {error.strerror}") from error
