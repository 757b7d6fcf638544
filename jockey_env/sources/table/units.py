"""Columns that read well, but are not in the unit that their key stands for."""

import numpy as np
import pandas as pd

from jockey_env.archive.manifest import WITHHELD
from jockey_env.errors import InputError
from jockey_env.sources.table.mapping import STANDARD, TableMapping
from jockey_env.sources.table.sheets import row_at

_USUAL = {
    "distance": (100, 8000, "furlongs need 201.168"),
    "carried_weight_tenths_kg": (300, 1000, "kilograms need 10, and pounds 4.5359237"),
    "body_weight": (250, 700, "pounds need 0.45359237"),
    "age_days": (365, 8000, "years need 365.25"),
    "age_years": (1, 22, "a year of birth must become an age"),
    "last3f_tenths_sec": (200, 800, "seconds need 10"),
}
_USUAL |= {
    twin: _USUAL[key]
    for key, twin in (
        ("distance", "start_distance"),
        ("carried_weight_tenths_kg", "start_carried_weight_tenths_kg"),
        ("body_weight", "card_body_weight"),
        ("last3f_tenths_sec", "early3f_tenths_sec"),
    )
}
"""Where a field's median lies in any thoroughbred racing, and the likely scales of a source whose median does not."""


def in_our_units(table: pd.DataFrame, mapping: TableMapping) -> pd.DataFrame:
    """A rule with a `scale`, or a field with a `unit` of its own, is taken at its word."""
    vouched = {
        key for each in mapping.layouts for key, rule in each.columns.items() if "scale" in rule.model_fields_set
    }
    for key, (least, most, scales) in _USUAL.items():
        unit = STANDARD[key].unit if key in STANDARD else "years"
        if key not in table or key in vouched or (key in STANDARD and mapping.catalogue[key].unit != unit):
            continue
        if (usual := _usual(table[key])) < least or usual > most:
            raise InputError(
                f"the usual {key} is {usual:g}, but its unit is {unit}: convert the column, or give it a `scale` in "
                f"the mapping ({scales}; 1 takes it as it is)"
            )
    return _priced(table)


def _usual(values: pd.Series) -> float:
    """NaN, if there is no value above 0."""
    numbers = values.to_numpy()
    return float(np.median(known)) if len(known := numbers[numbers > 0]) else np.nan


def _priced(table: pd.DataFrame) -> pd.DataFrame:
    """Sources write 0 for no price. Below 1, odds leave out the stake or are American, and would be misread."""
    prices = [key for key in table if key in WITHHELD and key.endswith(("_odds", "_dividend"))]
    for key in prices:
        if (low := ((table[key] < 1) & (table[key] != 0)).to_numpy()).any():
            raise InputError(
                f"{row_at(table, low.argmax())} has {key} {table[key].iloc[low.argmax()]:g}: odds are decimal, stake "
                "included, and a dividend is the return on 100. Convert the column, or list the value as `missing`"
            )
        # A dead heat may return less than the stake, but most winning tickets cannot.
        if key.endswith("_dividend") and (usual := _usual(table[key])) < 100:
            raise InputError(
                f"the usual {key} is {usual:g}, but a dividend is the return on 100, stake included: "
                "convert the column, or give it a `scale` in the mapping"
            )
    return table.assign(**{key: table[key].where(table[key] != 0) for key in prices})
