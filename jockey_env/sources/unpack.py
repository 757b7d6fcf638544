"""The files behind PATH arguments, through folders and packs within packs. Nothing is extracted under its own name."""

import io
import os
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import lhafile

from jockey_env.errors import InputError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
MB = 1 << 20
MAX_DEPTH = 5
MAX_FILE_BYTES = 64 * MB
"""A day of JRDB's largest series, or a saved page, is a few megabytes at most."""
MAX_GROWTH = 300
FREE_BYTES = 256 * MB
"""A pack may unpack to this, plus `MAX_GROWTH` times its own size. Real ones grow less than 30 times."""
_LEAST_CHARGE = 4096
_LZH_SLACK = 256
"""A header may run on past the part that the library reads."""
_TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


@dataclass(frozen=True)
class Member:
    """A file on disk or in a pack. Read it before asking for the next."""

    label: str
    """Its path, through any packs."""
    size: int
    open: Callable[[], IO[bytes]]
    chosen: bool = False
    """Whether the user named this very file, and not just its folder or pack."""

    @property
    def name(self) -> str:
        return self.label.replace("\\", "/").rpartition("/")[2]

    def read(self) -> bytes:
        if self.size > MAX_FILE_BYTES:
            raise InputError(f"{self.label} has {self.size // MB:,} MB, past the limit of {MAX_FILE_BYTES // MB} MB")
        with _blaming(self.label), self.open() as file:
            return file.read(self.size + 1)


def members(files: Iterable[Member], skip: Callable[[str], object] = lambda name: False) -> Iterator[Member]:
    """Each file, with a pack's contents in place of the pack, unless `skip` says so of its name."""
    for file in files:
        yield from _within(file, _Allowance(file), skip, depth=0)


def files_at(paths: Paths) -> list[Member]:
    """The files named and those under the folders named, each once, in an order that the arguments' does not affect.

    A link keeps its own name, which says what it holds. Hidden files and Office's lock files are passed over.
    """
    given = [Path(each).expanduser() for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not given:
        raise InputError("name at least one file or folder to import")
    found: dict[Path, Member] = {}
    for path in sorted(given, key=os.path.isfile):
        if os.path.isdir(path):  # noqa: PTH112
            found.update(_under(path, set()))
        elif os.path.isfile(path):  # noqa: PTH113
            found[path.parent.resolve() / path.name] = _on_disk(path, chosen=True)
        else:
            raise InputError(f"there is no file or folder {path}")
    return [found[place] for place in sorted(found, key=str)]


def _under(folder: Path, visited: set[Path]) -> Iterator[tuple[Path, Member]]:
    if (real := folder.resolve()) not in visited:
        visited.add(real)
        with _blaming(str(folder)), os.scandir(folder) as entries:
            for entry in (each for each in entries if not each.name.startswith((".", "~$"))):
                if entry.is_dir():
                    yield from _under(folder / entry.name, visited)
                elif entry.is_file() or entry.is_symlink():
                    yield real / entry.name, _on_disk(folder / entry.name)


def _on_disk(path: Path, chosen: bool = False) -> Member:
    with _blaming(str(path)):
        return Member(str(path), path.stat().st_size, lambda: path.open("rb"), chosen)


class _Allowance:
    """How much one file on disk may unpack to. Sizes are charged as packs declare them, before any is unpacked."""

    def __init__(self, file: Member) -> None:
        self._label, self._limit, self._used = file.label, FREE_BYTES + MAX_GROWTH * file.size, 0

    def charge(self, member: Member) -> Member:
        self._used += max(member.size, _LEAST_CHARGE)
        if self._used > self._limit:
            raise InputError(
                f"{self._label} unpacks to more than {self._limit // MB:,} MB, the limit for a pack of its size: "
                "if you trust it, unpack it yourself"
            )
        return member


def _within(file: Member, allowance: _Allowance, skip: Callable[[str], object], depth: int) -> Iterator[Member]:
    name = file.name.lower()
    # macOS leaves a `._` twin beside each file that it copies or packs.
    if not name.endswith((".zip", ".lzh", *_TARS)) or name.startswith("._") or skip(name):
        yield file
        return
    if depth == MAX_DEPTH:
        raise InputError(f"{file.label} is nested past the limit of {MAX_DEPTH} packs")
    contents = _zip if name.endswith(".zip") else _lzh if name.endswith(".lzh") else _tar
    with _blaming(file.label), _seekable(file) if depth else file.open() as stream:
        for member in [allowance.charge(each) for each in contents(stream, file.label)]:
            yield from _within(member, allowance, skip, depth + 1)


@contextmanager
def _seekable(file: Member) -> Iterator[IO[bytes]]:
    with SpooledTemporaryFile(MAX_FILE_BYTES) as copy:
        with file.open() as packed:
            shutil.copyfileobj(packed, copy)
        copy.seek(0)
        yield copy


def _zip(stream: IO[bytes], label: str) -> Iterator[Member]:
    pack = zipfile.ZipFile(stream)
    for info in pack.infolist():
        # Opening compares the two copies of a name. Without that, a damaged name would pass for a file of no interest.
        pack.open(info).close()
        if not info.is_dir():
            yield Member(f"{label}/{info.filename}", info.file_size, partial(pack.open, info))


def _lzh(stream: IO[bytes], label: str) -> Iterator[Member]:
    pack = lhafile.Lhafile(stream)
    if not pack.infolist():
        raise ValueError("it holds no file")

    def opened(info: Any) -> IO[bytes]:
        if info.file_size > FREE_BYTES:
            raise InputError(f"{label}/{info.filename} is past the limit of {FREE_BYTES // MB} MB within an lzh pack")
        # The library reads by name, and a name may occur twice.
        pack.NameToInfo[info.filename] = info
        return io.BytesIO(pack.read(info.filename))

    for info in pack.infolist():
        stream.seek(info.header_offset)
        if not _lzh_header_is_whole(bytearray(stream.read(info.file_offset - info.header_offset + _LZH_SLACK))):
            raise ValueError("a header fails its checksum")
        if info.compress_type != b"-lhd-":
            yield Member(f"{label}/{info.filename}", info.file_size, partial(opened, info))


def _lzh_header_is_whole(header: bytearray) -> bool:
    """The library checks contents only, and a file's name is all that dates some of JRDB's series."""
    if header[20] < 2:
        return sum(header[2 : 2 + header[0]]) % 256 == header[1]
    at = 24
    while size := int.from_bytes(header[at : at + 2], "little"):
        if header[at + 2] == 0:
            stated, header[at + 3 : at + 5] = int.from_bytes(header[at + 3 : at + 5], "little"), bytes(2)
            return _crc16(header[: int.from_bytes(header[:2], "little")]) == stated
        at += size
    return True


def _crc16(data: bytearray) -> int:
    """The library exports one, which raises SystemError on Python 3.11."""
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xA001 * (crc & 1)
    return crc


def _tar(stream: IO[bytes], label: str) -> Iterator[Member]:
    pack: Any = tarfile.open(fileobj=stream)  # noqa: SIM115
    for info in pack:
        if info.isfile():
            yield Member(f"{label}/{info.name}", info.size, partial(pack.extractfile, info))
    # The library takes a damaged header for the end. Reading on also reaches the checksum of a compressed tar.
    pack.fileobj.seek(pack.offset)
    if set(pack.fileobj.read(MB)) != {0}:
        raise ValueError("it does not end as a tar does")


@contextmanager
def _blaming(label: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # On damaged bytes the unpackers raise errors of a dozen types, most undocumented.
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{label} is damaged or cannot be read ({cause}): fetch it again or remove it") from error
