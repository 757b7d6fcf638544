"""The report's tables: what each is called, where it comes from, and how to read it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd

from jockey_env.benchmarks import analysis
from jockey_env.benchmarks.analysis import Findings

_NO_ODDS = "the archive lacks the odds or dividends, or no policy placed such a bet"
_NO_REVISION = "the study has no revising configuration with a frozen arm"
_RISK = (
    "Means of a trajectory. Drawdown is the deepest fall of the day-end path. Sharpe is annualised by the archive's "
    "own race days a year. The mean path averages the repeats day by day."
)


@dataclass(frozen=True)
class Section:
    name: str
    """Of its CSV and LaTeX files."""
    title: str
    make: Callable[[Findings], pd.DataFrame]
    method: str
    lacking: str = "no trajectory has finished"
    """Why it may be empty."""
    folded: bool = False
    """A long table, which the page shows on request."""


LEADERBOARD = Section(
    "leaderboard",
    "Leaderboard",
    analysis.leaderboard,
    "Log gain is in nats a race over uniform. Fee and net are score-yen a trajectory. Net is ranked only within one "
    "access and tariff, among configurations that have finished every window.",
)
TRAJECTORIES = Section(
    "trajectories",
    "Trajectories",
    analysis.trajectories,
    "Every planned trajectory. Only the finished count in the other tables. Dollars are for both arms.",
)
CHAPTERS = {
    "Quality": (
        Section(
            "quality",
            "Forecast quality",
            analysis.quality,
            "Repeats are averaged race by race. The 95% interval is clustered by race day. Brier skill is against "
            "uniform. Expected log gain and regret need a simulated world's true probabilities.",
        ),
        Section("delivery", "Delivery", analysis.delivery, "The share of races in each delivery class."),
        Section(
            "ladder",
            "Reference ladder",
            analysis.ladder,
            "The references by log gain, and how many of the other configurations are above each. A published figure "
            "is given only on the races that it was measured on, where it had all 97 fields.",
            "no reference has finished every window",
        ),
        Section(
            "workflows",
            "The two workflows",
            analysis.workflows,
            "The difference is Adaptive less Program, on the windows and repeats that both have finished. Its "
            "intervals are not corrected for the number of policies.",
            "no policy has finished in both workflows",
        ),
        Section(
            "stability",
            "Stability across windows",
            analysis.stability,
            "Log gain is the mean over all races. In its SD and range each window counts once. Ranks are by log gain.",
            "no configuration has finished two windows",
        ),
        Section("windows", "Window by window", analysis.windows, "Ranks are by log gain.", folded=True),
    ),
    "Revision": (
        Section(
            "revision",
            "Revision gain: A − S",
            analysis.revision,
            "Arm A revises daily, and arm S keeps the first day's program. The first interval is clustered by race "
            "day, and speaks only of the programs that were written. The wide one also counts the spread between "
            "repeats: base any claim about a model on it. Holm's correction is over the whole family of revising "
            "configurations, in which a test that is not available counts as p = 1.",
            _NO_REVISION,
        ),
        Section(
            "revision_over_recalibration",
            "Beyond recalibration: A − (S+T)",
            partial(analysis.revision, against="S+T"),
            "Arm S+T is S with a temperature and a mix with uniform, fitted each day on its own earlier days. A fit "
            "on few races can do harm, so this difference is evidence of good revision only if A − S is too.",
            _NO_REVISION,
        ),
        Section(
            "power",
            "Power",
            analysis.power,
            "Race days needed to detect a difference in log gain with a chance of 80%, at the given level, if days "
            "vary as they did here. More days do not shrink the spread between repeats.",
            "there is nothing to compare",
        ),
    ),
    "Costs": (
        Section(
            "fees",
            "Revenue, fees and net",
            analysis.fees,
            "Score-yen a trajectory. The fee is split twice: by what it was paid for, and by cells, calls and CPU. "
            "Compare net only within one access.",
        ),
        Section(
            "net_against_fee",
            "Net under other fees",
            analysis.net_against_fee,
            "Every fee is multiplied, and behaviour is held fixed: a policy that faced those fees might have read "
            "more or less. Net is 0 at the break-even multiple.",
            "no priced policy has finished",
        ),
        Section(
            "spend",
            "Provider spend",
            analysis.spend,
            "Means of a trajectory, never part of net. Dollars need prices. The frozen arm pays only for forecasts "
            "that it could not share with arm A.",
            "no finished trajectory called a model",
        ),
    ),
    "Bets": (
        Section(
            "flat",
            "Flat WIN bets",
            analysis.betting,
            f"One unit on each top pick, which is drawn by lot where nothing was delivered. {_RISK} The 95% interval "
            "of ROI is clustered by race day, and is too narrow where long shots have not yet won.",
            _NO_ODDS,
        ),
        Section(
            "kelly",
            "Capped Kelly bets",
            partial(analysis.betting, bet="kelly"),
            f"A bankroll of 100,000 in each window, and at most 1% of it on a race. {_RISK}",
            _NO_ODDS,
        ),
        Section("place", "Flat PLACE bets", partial(analysis.betting, bet="place"), _RISK, _NO_ODDS, folded=True),
        Section(
            "break_even",
            "Break-even",
            analysis.break_even,
            "The takeout at which the same WIN tickets would have broken even; below 0, even a free pool loses. "
            "Added to the market is the log gain of a logit on the market's and the policy's probabilities, less "
            "that of one on the market's alone, both fitted on earlier days only.",
            _NO_ODDS,
        ),
        Section(
            "calibration",
            "Calibration: all picks and the bets selected",
            analysis.calibration,
            "The top pick's sealed probability beside how often it won. Kelly bets where a forecast is above the "
            "market's, which selects the forecast's errors.",
            "no policy gave probabilities",
        ),
        Section(
            "concentration",
            "The three best tickets",
            analysis.concentration,
            "The share of gross return that each trajectory's three best tickets paid, and ROI without them.",
            _NO_ODDS,
        ),
        Section(
            "odds_bands",
            "Returns by odds band",
            analysis.odds_bands,
            "By the odds that Kelly stakes use. A band includes its lower edge.",
            _NO_ODDS,
            folded=True,
        ),
    ),
}
SECTIONS = (LEADERBOARD, *(section for chapter in CHAPTERS.values() for section in chapter), TRAJECTORIES)
