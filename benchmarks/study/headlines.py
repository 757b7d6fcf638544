"""A trajectory's headline figures: what `run` prints, a study stores, and the audit works out again."""

import math
from typing import Any

from jockey_env.envs.episode import Episode
from jockey_env.record.log import Record


def figures(episode: Episode) -> dict[str, Any]:
    """The episode's summary, with its frozen arm, its program's failures and its provider's charges if it has them."""
    found, record = episode.summary(), episode.results.record
    if (frozen := episode.frozen_races) is not None:
        log_gain = float(frozen["log_gain"].mean()) if found["races"] else None
        found |= {
            "frozen_log_gain": log_gain,
            "frozen_revenue": episode.results.revenue("S"),
            "frozen_fee": episode.results.accounts.total("S").fee,
            "revision_gain": None if log_gain is None else found["log_gain"] - log_gain,
        }
    if errors := episode.failures["error"].tolist():
        found |= {"failed_races": len(errors), "first_failure": errors[0]}
    saves = [event for event in record.events if event.kind == "saved"]
    if saves and not any(each.accepted and each.program for each in saves) and not saves[-1].accepted:
        found["rejection"] = saves[-1].message
    if calls := sum(each.reached_model for each in record.exchanges()):
        found |= {"model_calls": calls, "dollars": dollars(record)}
    return found


def dollars(record: Record) -> float | None:
    """What the provider charged for both arms, or None if any call was made without prices."""
    charges = [each.dollars for each in record.exchanges()]
    return None if None in charges else math.fsum(each or 0 for each in charges)
