"""A study's results, as DataFrames.

    from jockey_env.benchmarks import analysis

    study = analysis.load("runs/first")
    analysis.leaderboard(study)
    analysis.revision(study, against="S+T")

Each table takes what `load` returns, or the folder's path. Rates are fractions, NaN means "not available", and
`attrs` names the data and how bets are settled.
`estimate`, `holm`, `days_needed`, `drawdown` and `sharpe` need no study.
"""

from jockey_env.benchmarks.analysis.bets import (
    betting,
    break_even,
    calibration,
    calibration_curve,
    concentration,
    drawdown,
    odds_bands,
    profit_paths,
    sharpe,
)
from jockey_env.benchmarks.analysis.contrasts import power, revision, workflows
from jockey_env.benchmarks.analysis.costs import fees, net_against_fee, repriced, spend
from jockey_env.benchmarks.analysis.findings import Findings, load
from jockey_env.benchmarks.analysis.inference import Estimate, days_needed, estimate, holm
from jockey_env.benchmarks.analysis.scores import (
    delivery,
    ladder,
    leaderboard,
    quality,
    stability,
    trajectories,
    windows,
)

__all__ = [
    "Estimate",
    "Findings",
    "betting",
    "break_even",
    "calibration",
    "calibration_curve",
    "concentration",
    "days_needed",
    "delivery",
    "drawdown",
    "estimate",
    "fees",
    "holm",
    "ladder",
    "leaderboard",
    "load",
    "net_against_fee",
    "odds_bands",
    "power",
    "profit_paths",
    "quality",
    "repriced",
    "revision",
    "sharpe",
    "spend",
    "stability",
    "trajectories",
    "windows",
    "workflows",
]
