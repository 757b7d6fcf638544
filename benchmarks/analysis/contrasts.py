"""Tables of paired differences: between arms, between workflows, and how many days it takes to see one."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from jockey_env.benchmarks.analysis.findings import OUTSIDE, Findings, means, table
from jockey_env.benchmarks.analysis.inference import LEVEL, Estimate, days_needed, estimate, holm
from jockey_env.errors import InputError

CONTRASTS = {"S": "revision_gain", "S+T": "gain_over_recalibration"}
DIFFERENCES = (0.01, 0.02, 0.05, 0.1)
_SAME_RACE = ["window", "date", "race_id"]


def family(study: Findings) -> list[str]:
    """The revising configurations: all that were planned with a frozen arm, whatever became of them."""
    known = study.configurations
    return list(known.index[known["paired"]])


@table
def revision(study: Findings, against: str = "S") -> pd.DataFrame:
    """A - S, or with `against="S+T"` A - (S+T), in nats a race, with Holm's correction over the `family`."""
    if against not in CONTRASTS:
        raise InputError(f"against must be {' or '.join(map(repr, CONTRASTS))}, not {against!r}")
    if not (labels := family(study)):
        return pd.DataFrame()
    column, none = CONTRASTS[against], study.races[:0]
    races = [study.by_configuration.get(label, none) for label in labels]
    estimates = [estimate(each, column) for each in races]
    found = pd.DataFrame(estimates, pd.Index(labels, name="configuration")).rename(columns={"mean": "difference"})
    found = found.assign(
        holm_p=holm(found["p"]),
        wide_holm_p=holm(found["wide_p"]),
        repeat_sd=study.repeat_sd(study.by_trajectory(column)).reindex(labels).to_numpy(),
        family=len(labels),
        note=[_why_not(each, rows[column]) for each, rows in zip(estimates, races, strict=True)],
    )
    tests = ["low", "high", "p", "holm_p", "wide_low", "wide_high", "wide_p", "wide_holm_p"]
    return found[["difference", "se", *tests, "repeat_sd", "days", "repeats", "family", "note"]]


@table
def workflows(study: Findings) -> pd.DataFrame:
    """Program beside Adaptive Acquisition, for each policy that has both, on the windows and repeats that both have."""
    known, rows = study.configurations.query("finished > 0").reset_index(), []
    program, adaptive = (known[known["workflow"] == name] for name in ("program", "adaptive"))
    for pair in program.merge(adaptive, on=["policy", "tariff", "access", "outside"]).itertuples():
        if row := _side_by_side(study, pair.configuration_x, pair.configuration_y):
            details = f" ({pair.tariff})" * (known["tariff"].nunique() > 1) + f" {OUTSIDE}" * pair.outside
            rows.append({"policy": pair.policy + details, **row})
    return pd.DataFrame(rows)


@table
def power(
    study: Findings, differences: float | Sequence[float] = DIFFERENCES, against: str | None = None, chance: float = 0.8
) -> pd.DataFrame:
    """Race days needed to detect each difference in log gain with this `chance`, by the day-clustered test at 5%.

    The rows are A - S at the level of Holm's first step, and each configuration against one: by default the priced
    one with the highest log gain.
    """
    against = _leader(study) if against is None else against
    if against not in study.by_configuration:
        raise InputError(f"no finished configuration {against!r}: choose from {', '.join(study.by_configuration)}")
    revising, rows, sizes = family(study), [], np.atleast_1d(differences).tolist()
    other = means(study.by_configuration[against], ["log_gain"], _SAME_RACE)["log_gain"].rename("other")
    for label, races in study.by_configuration.items():
        if label in revising:
            rows.append((label, "its frozen arm", LEVEL / len(revising), estimate(races, "revision_gain")))
        if label != against:
            both = races[[*_SAME_RACE, "repeat", "log_gain"]].join(other, on=_SAME_RACE)
            rows.append((label, against, LEVEL, estimate(both.assign(gap=both["log_gain"] - both["other"]), "gap")))
    return pd.DataFrame(
        {"configuration": label, "against": versus, "level": level, "difference": found.mean, "day_sd": _day_sd(found)}
        | {f"days for {each:g}": days_needed(each, _day_sd(found), chance, level) for each in sizes}
        for label, versus, level, found in sorted(rows, key=lambda row: row[1] == against)
    )


def _day_sd(found: Estimate) -> float:
    return found.se * math.sqrt(found.days)


def _leader(study: Findings) -> str:
    gains = means(study.races, ["log_gain"])["log_gain"].fillna(-np.inf)
    priced = gains[study.configurations["access"].reindex(gains.index) == "priced"]
    return str((priced if len(priced) else gains).idxmax())


def _side_by_side(study: Findings, program: str, adaptive: str) -> dict[str, float]:
    sides, runs = ("_program", "_adaptive"), study.finished[["configuration", "window", "repeat", "net", "dollars"]]
    first, second = (runs[runs["configuration"] == label] for label in (program, adaptive))
    if (pairs := first.merge(second, on=["window", "repeat"], suffixes=sides)).empty:
        return {}
    first, second = (study.by_configuration[each][[*_SAME_RACE, "repeat", "log_gain"]] for each in (program, adaptive))
    races = first.merge(second, on=[*_SAME_RACE, "repeat"], suffixes=sides)
    gap = asdict(estimate(races.assign(gap=races["log_gain_adaptive"] - races["log_gain_program"]), "gap"))
    totals = pairs.groupby("window")[[name + side for name in ("net", "dollars") for side in sides]].mean(skipna=False)
    return {
        "pairs": len(pairs),
        **{f"log_gain{side}": estimate(races, f"log_gain{side}").mean for side in sides},
        "difference": gap["mean"],
        **{name: gap[name] for name in ("low", "high", "wide_low", "wide_high")},
        **totals.mean(skipna=False),
    }


def _why_not(found: Estimate, differences: pd.Series) -> str:
    """Why a test is not available."""
    if not found.days:
        return "no finished races"
    if not (differences.abs() > 0).any():
        return "identical arms"
    if math.isnan(found.p):
        return "one race day" if found.days == 1 else "no spread between days"
    return "one repeat" if math.isnan(found.wide_p) else ""
