"""What an archive says about itself."""

import hashlib
from pathlib import Path
from typing import Any

import orjson
import pydantic
from pydantic import BaseModel, ConfigDict

from jockey_env.archive.catalogue import FIELDS, Field
from jockey_env.archive.clock import Clock
from jockey_env.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
WITHHELD = ("final_odds", "pre_race_odds", "expert_odds", "win_dividend", "place_dividend", "true_probability")
"""Columns that no view shows. Odds are decimal, and a dividend is the return on 100 staked."""


class Source(BaseModel):
    """Where the races come from, and the rules of that place."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    simulated: bool = False
    clock: Clock = Clock()
    currency: str = "JPY"
    stake_unit: pydantic.PositiveInt = 100
    own_fields: tuple[Field, ...] = ()


class Receipt(BaseModel):
    """What an import did with its input."""

    files: list[str] = []
    left_out: dict[str, int] = {}
    """Rows, records or pages, by reason."""
    notes: list[str] = []


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: int = FORMAT_VERSION
    source: Source
    fields: tuple[str, ...]
    """The keys of the fields that hold a value somewhere, which are the stored columns."""
    withheld: tuple[str, ...]
    max_races: int
    max_runners: int
    checksums: dict[str, str]
    fingerprint: str = ""
    """Identifies the content, however it was imported."""
    receipt: Receipt = Receipt()

    @property
    def standard_fields(self) -> int:
        """How many of the 97 fields the archive has."""
        return len({each.key for each in FIELDS}.intersection(self.fields))

    def write(self, folder: Path) -> None:
        content = self.model_dump(mode="json")
        content["fingerprint"] = _fingerprint(content)
        (folder / MANIFEST).write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2))

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            content = orjson.loads((folder / MANIFEST).read_bytes())
            version = content["format_version"]
            manifest = cls.model_validate(content) if version == FORMAT_VERSION else None
        except OSError as error:
            raise InputError(f"no archive at {folder}: make one with `jockeybench import`") from error
        except (ValueError, KeyError, TypeError) as error:
            raise damaged(folder, f"{MANIFEST} cannot be read") from error
        if manifest is None:
            raise InputError(f"the archive {folder} has format {version}, not {FORMAT_VERSION}: upgrade JockeyBench")
        if manifest.fingerprint != _fingerprint(content):
            raise damaged(folder, f"{MANIFEST} has been altered")
        return manifest


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"the archive {folder} is damaged ({cause}): restore it or import it again")


def _fingerprint(content: dict[str, Any]) -> str:
    kept = {name: value for name, value in content.items() if name not in ("fingerprint", "receipt")}
    return hashlib.sha256(orjson.dumps(kept, option=orjson.OPT_SORT_KEYS)).hexdigest()
