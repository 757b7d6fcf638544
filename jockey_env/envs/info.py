"""What a step reports, as `info` and as text."""

from functools import partial
from typing import Any

import numpy as np

from jockey_env.archive.store import Archive
from jockey_env.protocol import expectation
from jockey_env.protocol.batch import Batch, on_days
from jockey_env.protocol.forecast import DELIVERY_NAMES
from jockey_env.protocol.results import Day, Results
from jockey_env.protocol.rules import Tariff
from jockey_env.protocol.scoring import Scores
from jockey_env.protocol.settlement import top_pick

REWARDS = ("net", "log_gain", "expected_log_gain")


def day_info(results: Results, number: int) -> dict[str, Any]:
    day = results.days()[number]
    scalars = {name: value.item() for name, value in day_totals(day.scores).items()}
    return scalars | results.accounts.of_day(number).summary() | race_info(day)


def day_totals(scores: Scores) -> dict[str, Any]:
    log_gain, top1, top3 = scores.mean(np.array([scores.log_gain, scores.hit, scores.top3]))
    races, revenue = scores.scored.sum(axis=-1), scores.revenue.sum(axis=-1)
    return {"races": races, "log_gain": log_gain, "top1": top1, "top3": top3, "revenue": revenue}


def race_info(day: Day | Batch) -> dict[str, Any]:
    # Environments on one day share its finishes, read-only, as they share its observation.
    finish, shape = day.outcome.finish, day.forecast.ranking.shape
    return {
        "race_log_gain": day.scores.log_gain.copy(),
        "scored": day.scores.scored.copy(),
        "finish": finish.copy() if finish.shape == shape else np.broadcast_to(finish, shape),
        "delivery": DELIVERY_NAMES[day.forecast.delivery],
    }


def reward_of(kind: str, results: Results, day: Day, info: dict[str, Any]) -> float:
    reward = float(rewards_of(kind, results.archive, results.tariff, day, info))
    if kind in info:
        info[kind] = reward
    return reward


def rewards_of(kind: str, archive: Archive, tariff: Tariff, day: Day | Batch, info: dict[str, Any]) -> Any:
    """The truth is withheld, so it reaches `info` only when the user has asked to be rewarded by it."""
    if kind == "expected_log_gain":
        truth = on_days(partial(expectation.truth_on, archive), day.calendar_day)
        gains = expectation.expected_log_gain(day.forecast.probabilities, truth, day.outcome.starters, tariff.smoothing)
        info[kind] = day.scores.mean(gains)
    return info["revenue"] - info["fee"] if kind == "net" else info[kind]


def rendered(results: Results) -> str:
    """The last day run, a line a race."""
    days, planned = results.days(), len(results.record.header.days)
    lines = [f"{results.archive.label}: {len(days)} of {planned} race days run"]
    if days:
        day = days[-1]
        picks = top_pick(day.forecast, day.runners)
        lines.append(f"{'race':<20}{'runners':>8}{'pick':>6}{'p':>7}{'won by':>8}{'log gain':>10}  delivery")
        for race, (race_id, pick) in enumerate(zip(day.race_ids, picks, strict=False)):
            winners = "=".join(map(str, day.numbers[race, np.flatnonzero(day.outcome.finish[race] == 1)])) or "void"
            lines.append(
                f"{race_id:<20}{day.runners[race].sum():>8}{day.numbers[race, pick]:>6}"
                f"{day.forecast.probabilities[race, pick]:>7.3f}{winners:>8}{day.scores.log_gain[race]:>10.3f}"
                f"  {DELIVERY_NAMES[day.forecast.delivery[race]]}"
            )
    revenue, fee = results.revenue(), results.accounts.total().fee
    return "\n".join([*lines, f"revenue {revenue:.2f}  fees {fee:.2f}  net {revenue - fee:.2f}", ""])
