"""The reply of the free `describe` tool."""

import numpy as np

from jockey_env.archive.catalogue import Field
from jockey_env.archive.view import View
from jockey_env.protocol.rules import Limits, Tariff
from jockey_env.protocol.tools import Reply

COVERAGE_RACES = 500
RULES = (
    "A day's cards come out the evening before, and all of its forecasts are sealed then.",
    "`finish` and `abnormal` come out after racing. The rest of a start comes out at the review, days later.",
    "Odds, dividends, names and dates are never shown. `day_index` counts days from the window's first race day.",
    "An unknown value is null. `missing` says whether it is absent or not yet released.",
    "fee = scale * (cell * cells + call * calls + cpu_second * CPU seconds). A repeated read pays only the call.",
    "Non-starters are dropped, the rest renormalised, and a share `smoothing` of uniform is mixed in.",
    "revenue = log_gain * ln(starters * the winner's probability) + hit * (top pick won - 1 / starters).",
    "A flat or failed forecast earns exactly 0. net = revenue - fees.",
)


def describe(view: View, tariff: Tariff, limits: Limits) -> Reply:
    """Coverage is the share known in the latest reviewed races, so that it says nothing of later ones."""
    races = view.pages(view.races_reviewed)[-COVERAGE_RACES:]
    fields = []
    for group, members in view.catalogue.groups.items():
        known = ~np.isnan(view.facts(group, races if group == "race" else view.rows_of(races)))
        shares = known.mean(axis=0).round(3).tolist() if races.size else [None] * len(members)
        fields += [_field(field, share) for field, share in zip(members, shares, strict=True)]
    days = len(np.unique(view.day_index(races)))
    return {
        "rules": list(RULES),
        "races_a_day": round(len(races) / days) if days else None,
        "tariff": tariff.model_dump(),
        "limits": limits.model_dump(),
        "fields": fields,
    }


def _field(field: Field, coverage: float | None) -> Reply:
    codes = {str(field.words.get(code, code)): meaning for code, meaning in field.codes.items()}
    return {
        "group": field.group,
        "name": field.name,
        "gate": field.gate,
        "unit": field.unit,
        "coverage": coverage,
        **({"codes": codes} if codes else {}),
    }
