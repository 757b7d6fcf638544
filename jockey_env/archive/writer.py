"""The one way to make an archive."""

import os
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jockey_env.archive.build import Builder
from jockey_env.archive.catalogue import GROUPS, Catalogue, Group
from jockey_env.archive.entries import Entries
from jockey_env.archive.manifest import WITHHELD, Manifest, Receipt, Source, checksum
from jockey_env.archive.store import Archive, open_archive
from jockey_env.errors import InputError


def write_archive(
    table: pd.DataFrame, out: str | os.PathLike[str], source: Source, key: bytes, receipt: Receipt | None = None
) -> Archive:
    """Write a table of entries, in any order, as an archive. `out` appears whole or not at all.

    Required columns: `race_id`, `date`, `number`, `horse_id` and `finish`. Optional ones:

    - `jockey_id`, `trainer_id`, and any field of the catalogue under its key. Identities are names or ids of any type;
      all else is numeric, NaN where unknown. A race's fields repeat on its rows.
    - `post_minute` (from midnight) and `race_number`, which order the races.
    - `has_card`: false for a result that had no day-before card, and so serves as history only. An archive of
      nothing else can be inspected, but not run.
    - `announced_cancelled`: true where a day-before source says so.
    - the columns of `WITHHELD`.

    A race with no winner is cancelled. A runner with neither `finish` nor `abnormal` did not start. The writer counts
    `declared_runners` and the connections, and fills the start fields that repeat the card.
    """
    target = require_free(out)
    catalogue = Catalogue(source.own_fields)
    entries = Entries(table, catalogue, source.clock)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
    try:
        (draft / "withheld").mkdir(parents=True)
        manifest = _write_arrays(draft, entries, Builder(entries, catalogue, source.clock, key), source)
        manifest.model_copy(update={"receipt": receipt or Receipt()}).write(draft)
        if require_free(target).is_dir():
            target.rmdir()
        draft.rename(target)
    except OSError as error:
        raise InputError(f"cannot write the archive {target}: {error.strerror or error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return open_archive(target)


def require_free(out: str | os.PathLike[str]) -> Path:
    """Refuse a place that holds anything. Sources call this before their slow work."""
    target = Path(out).expanduser().resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{out} already exists, and an archive never overwrites: choose another folder")
    return target


def _write_arrays(folder: Path, entries: Entries, builder: Builder, source: Source) -> Manifest:
    checksums = {}

    def save(name: str, array: NDArray[Any]) -> None:
        file = folder / f"{name}.npy"
        np.save(file, np.ascontiguousarray(array))
        checksums[f"{name}.npy"] = checksum(file)

    def save_group(group: Group) -> list[str]:
        keys, matrix = builder.values(group)
        save(group, matrix)
        return keys

    # The index is mostly Python's hashing and the groups mostly NumPy's copying, so the two overlap well.
    with ThreadPoolExecutor(1) as pool:
        held = pool.map(save_group, GROUPS)
        for name, array in vars(builder.index()).items():
            save(name, array)
        fields = [key for keys in held for key in keys]
    withheld = [name for name in WITHHELD if not np.isnan(entries.numbers(name)).all()]
    for name in withheld:
        save(f"withheld/{name}", entries.numbers(name))
    return Manifest(
        source=source,
        fields=tuple(fields),
        withheld=tuple(withheld),
        max_races=int(np.unique(entries.day[entries.first][entries.scheduled], return_counts=True)[1].max(initial=0)),
        max_runners=int(np.diff(entries.race_rows)[entries.scheduled].max(initial=0)),
        checksums=dict(sorted(checksums.items())),
    )
