"""Keyed pseudonyms, so that nothing shown to a forecaster can be looked up."""

import hmac
import os
import secrets
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from jockey_env.arrays import Ints
from jockey_env.errors import InputError

BITS = 63
CARD_BITS = 24
"""As many as a float32 holds exactly."""


def private_key(path: str | os.PathLike[str] | None = None) -> bytes:
    """The key in `path`. A new one is saved there if the file is absent, and kept nowhere if there is no path."""
    fresh = secrets.token_hex(32).encode()
    if path is None:
        return fresh
    file = Path(path)
    try:
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch(mode=0o600, exist_ok=False)
            file.write_bytes(fresh + b"\n")
        key = file.read_bytes().strip()
    except OSError as error:
        raise InputError(f"cannot use the key file {file}: {error.strerror}") from error
    if not key:
        raise InputError(f"the key file {file} is empty: name a file that holds a key, or one that does not exist yet")
    return key


def pseudonyms(key: bytes, namespace: str, names: Iterable[object]) -> Ints:
    """The leading 63 bits of each name's HMAC-SHA256."""
    digests = b"".join(hmac.digest(key, f"{namespace}:{name}".encode(), "sha256")[:8] for name in names)
    return (np.frombuffer(digests, ">u8") >> np.uint64(64 - BITS)).astype(np.int64)


def spell(namespace: str, pseudonym: int) -> str | None:
    """A pseudonym as tool replies show it. 0 stands for unknown."""
    return f"{namespace[0]}_{pseudonym.to_bytes(8).hex()}" if pseudonym else None


def spell_all(namespace: str, known: Ints) -> list[str]:
    """The same for many at once."""
    prefix = f"{namespace[0]}_"
    return (prefix + known.astype(">i8").tobytes().hex(" ", 8).replace(" ", f" {prefix}")).split(" ")[: len(known)]
