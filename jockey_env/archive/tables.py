"""A view, or an observation, as a DataFrame."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jockey_env.archive.cards import Observation
from jockey_env.archive.catalogue import IDENTITIES
from jockey_env.archive.store import started
from jockey_env.arrays import Floats, Ints
from jockey_env.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from jockey_env.archive.view import View


def entries(view: "View", since: int | None) -> "pd.DataFrame":
    import pandas as pd

    def nullable(pseudonyms: Ints) -> Any:
        return pd.arrays.IntegerArray(np.ascontiguousarray(pseudonyms), pseudonyms == 0)

    if not isinstance(since, int | np.integer | None):
        raise InputError(f"since must be a day_index, such as -30, not {since!r}")
    races = np.arange(0 if since is None else view.races_before(since), view.races_published)
    rows = view.rows_of(races)
    race = view.race_of(rows)
    place = races.searchsorted(race)
    leading = {
        "race_id": pd.Categorical.from_codes(place, pd.Index(view.race_ids(races), dtype=str)),
        "day_index": view.day_index(race),
        "scheduled": np.isin(races, view.pages(view.races_published), kind="table")[place],
        "number": view.numbers(rows).astype(np.int64),
        **{name: nullable(ids) for name, ids in zip(IDENTITIES, view.ids(rows).T, strict=True)},
    }
    # One block, since pandas warns whoever adds to a frame of many.
    fields = [field for members in view.catalogue.groups.values() for field in members]
    block, first = np.full((len(fields), len(rows)), np.nan), 0
    for group, members in view.catalogue.groups.items():
        block[first + view.held(group)] = view.stored(group, race if group == "race" else rows).T
        first += len(members)
    table = pd.DataFrame(block.T, columns=[field.key for field in fields], copy=False)
    for field, values in zip(fields, block, strict=True):
        if field.kind == "identity":
            table[field.key] = nullable(view.pseudonyms(values))
    return pd.concat([pd.DataFrame(leading, copy=False), table], axis=1)


def training(view: "View", last: int | None) -> tuple["pd.DataFrame", Ints, Ints]:
    if last is not None and not (isinstance(last, int | np.integer) and last >= 1):
        raise InputError(f"last must be a number of races, at least 1, not {last!r}")
    races = np.sort(view.pages(view.races_run))
    races = races[view.decided(races)][-(last or 0) :]
    rows = view.rows_of(races)
    groups = races.searchsorted(view.race_of(rows))
    slot = np.arange(len(rows)) - groups.searchsorted(groups)
    ran = started(view.fact("abnormal", rows))
    rows, groups = rows[ran], groups[ran]
    table = _runners(view.columns.matrix(view, rows), view.columns.names, groups, slot[ran], view.ids(rows))
    return table, (view.fact("finish", rows) == 1).astype(np.int64), groups


def frame(observation: Observation, names: Sequence[str]) -> "pd.DataFrame":
    runners = observation["runners"].astype(bool)
    values = np.where(observation["known"][runners], observation["cards"][runners], np.float32("nan"))
    race, slot = runners.nonzero()
    return _runners(values, names, race, slot, observation["ids"][runners])


def _runners(values: Floats, names: Sequence[str], race: Ints, slot: Ints, ids: Ints) -> "pd.DataFrame":
    import pandas as pd

    index = pd.MultiIndex.from_arrays([race, slot, *ids.T], names=["race", "slot", *IDENTITIES])
    return pd.DataFrame(values, index=index, columns=list(names), copy=False)
