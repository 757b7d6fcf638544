"""Tables of forecast quality and standing."""

import pandas as pd

from jockey_env.benchmarks.analysis.findings import Findings, Study, as_findings, means, ratio, sums, table
from jockey_env.benchmarks.analysis.inference import estimate
from jockey_env.protocol.expectation import has_truth
from jockey_env.protocol.forecast import Delivery

PAPER_LOG_GAINS = {
    **{"R0": 0.0, "R1": 0.155, "R2": 0.343, "R3": 0.298, "FAGENT": 0.523, "FV5": 0.608},
    **{"expert": 0.679, "pre-race-market": 0.700, "closing-market": 0.757},
}
PAPER_RACES = ("2024-01-06", "2024-02-03", 324)
"""The first day, the last day and the count of the races that those figures are of."""


@table
def leaderboard(study: Findings) -> pd.DataFrame:
    """The headline figures. Net is ranked within one access and tariff, among those that have finished every window."""
    races, known = study.races, study.configurations
    scores = means(races, ["log_gain", "hit"]).rename(columns={"hit": "top1"})
    scores.insert(1, "repeat_sd", study.repeat_sd(study.by_trajectory("log_gain")))
    bets = sums(races, {name: races[name] for name in ("flat_profit", "flat_stake", "kelly_profit")})
    board = known[["access", "tariff", "finished", "planned"]].join(scores)
    board = board.join(study.typical(study.finished[["fee", "net"]])).assign(
        flat_roi=ratio(bets["flat_profit"], bets["flat_stake"]), kelly_profit=bets["kelly_profit"] / known["windows"]
    )
    comparable = board["net"].where(known["windows"] == study.finished["window"].nunique())
    rank = comparable.groupby([board["access"], board["tariff"]]).rank(method="min", ascending=False)
    board.insert(board.columns.get_loc("net") + 1, "net_rank", rank)
    return board


@table
def quality(study: Findings) -> pd.DataFrame:
    """Log gain with its day-clustered interval and its SD between repeats, Top-1, Top-3 and Brier skill."""
    expected = ["expected_log_gain", "regret"] * has_truth(study.archive)
    mean = means(study.races, ["log_gain", "hit", "top3", "brier", "uniform_brier", *expected])
    found = {label: estimate(races, "log_gain") for label, races in study.by_configuration.items()}
    scored = study.races["race_id"].where(study.races["scored"])
    return pd.DataFrame(
        {
            "races": scored.groupby(study.races["configuration"]).nunique(),
            "log_gain": mean["log_gain"],
            "low": [each.low for each in found.values()],
            "high": [each.high for each in found.values()],
            "repeat_sd": study.repeat_sd(study.by_trajectory("log_gain")),
            "top1": mean["hit"],
            "top3": mean["top3"],
            "brier_skill": 1 - ratio(mean["brier"], mean["uniform_brier"]),
            **mean[expected],
        }
    )


@table
def delivery(study: Findings) -> pd.DataFrame:
    """The share of races in each delivery class."""
    shares = sums(study.races, {each.name: study.races["delivery"] == each.name for each in Delivery})
    return shares.div(shares.sum(axis=1), axis=0)


@table
def ladder(study: Findings) -> pd.DataFrame:
    """The references, and how many other configurations are above each. The paper's figure only on its own races."""
    known = study.configurations.join(means(study.races, ["log_gain"]))
    known = known[known["windows"] == study.finished["window"].nunique()]
    others = known.loc[known["reference"].isna(), "log_gain"]
    rungs = known[known["reference"].notna()].sort_values("log_gain")
    found = rungs[["access", "log_gain"]].assign(
        others_above=[int((others > each).sum()) for each in rungs["log_gain"]], others=len(others)
    )
    if _on_paper_races(study):
        found["paper_log_gain"] = rungs["reference"].mask(rungs["altered"]).map(PAPER_LOG_GAINS).astype(float)
    return found


@table
def windows(study: Findings) -> pd.DataFrame:
    """Each configuration in each window. Its rank is by log gain, which no access pays for."""
    by = ["configuration", "window"]
    found = means(study.races, ["log_gain", "revision_gain"], by)
    bets = sums(study.races, {name: study.races[name] for name in ("flat_profit", "flat_stake")}, by)
    return found.assign(
        log_gain_rank=found.groupby("window")["log_gain"].rank(method="min", ascending=False),
        net=study.finished.groupby(by)["net"].mean(),
        flat_roi=ratio(bets["flat_profit"], bets["flat_stake"]),
    )


@table
def stability(study: Findings) -> pd.DataFrame:
    """How log gain and rank move from window to window. Empty with one window."""
    grouped = windows(study).groupby("configuration", sort=False)
    found = grouped["log_gain"].agg(windows="count", window_sd="std", lowest="min", highest="max")
    found.insert(1, "log_gain", means(study.races, ["log_gain"])["log_gain"].rename(str))
    found = found.join(grouped["log_gain_rank"].agg(best_rank="min", worst_rank="max"))
    return found[found["windows"] > 1]


def trajectories(study: Study) -> pd.DataFrame:
    """Every planned trajectory: finished, failed, unfinished or damaged. Only the finished have scores."""
    findings = as_findings(study)
    found = findings.trajectories.assign(
        log_gain=findings.by_trajectory("log_gain") if len(findings.finished) else None
    )
    shown = ["configuration", "window", "repeat", "state", "days_run", "log_gain", "net", "dollars", "cause"]
    found = found.assign(dollars=found["dollars"] + found["frozen_dollars"]).reindex(columns=shown)
    found = found.astype({"configuration": str, "log_gain": float}).reset_index()[[*shown, "trajectory"]]
    found.attrs = findings.about
    return found


def _on_paper_races(study: Findings) -> bool:
    source, races = study.archive.manifest.source, study.races
    span = (f"{races['date'].min():%Y-%m-%d}", f"{races['date'].max():%Y-%m-%d}", races["race_id"].nunique())
    return not source.simulated and source.currency == "JPY" and span == PAPER_RACES
