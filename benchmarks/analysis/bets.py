"""Tables of what the sealed top picks would have returned."""

import itertools
import math

import numpy as np
import pandas as pd

from jockey_env.archive.store import Archive
from jockey_env.arrays import Floats
from jockey_env.benchmarks.analysis.findings import Findings, means, ratio, sums, table
from jockey_env.benchmarks.analysis.inference import NEGLIGIBLE, estimate
from jockey_env.benchmarks.analysis.reading import BETS
from jockey_env.errors import InputError
from jockey_env.protocol.settlement import BANKROLL

ODDS_BANDS = (1, 2, 3, 5, 10, 20, 50, math.inf)
PROBABILITY_BINS = (0, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1)
BEST_TICKETS = 3


def drawdown(profits: Floats) -> float:
    """The deepest fall from a peak of the day-end path, which starts at 0."""
    path = np.append(0, np.cumsum(profits))
    return float((np.maximum.accumulate(path) - path).max())


def sharpe(returns: Floats, days_a_year: float) -> float:
    """NaN with one day, or returns that never vary."""
    spread = np.std(returns, ddof=1) if len(returns) > 1 else 0
    return float(np.mean(returns) / spread * math.sqrt(days_a_year)) if spread > NEGLIGIBLE else math.nan


def race_days_a_year(archive: Archive) -> float:
    days = archive.race_days
    return float(365.25 * (len(days) - 1) / (days[-1] - days[0])) if len(days) > 1 else math.nan


@table
def betting(study: Findings, bet: str = "flat") -> pd.DataFrame:
    """Profit, ROI, drawdown and Sharpe of a trajectory, averaged, and the last two of the repeats' mean path.

    `bet` is `flat` (WIN), `place` or `kelly`.
    """
    if (races := _settled(study, bet)).empty:
        return pd.DataFrame()
    totals = sums(races, {"tickets": races["stake"] > 0, "turnover": races["stake"], "profit": races["profit"]})
    found = totals.div(study.configurations["windows"].reindex(totals.index), axis=0)
    found["profit_sd"] = study.repeat_sd(races.groupby("trajectory")["profit"].sum())
    found["roi"] = ratio(totals["profit"], totals["turnover"])
    if bet != "kelly":
        found[["roi_low", "roi_high"]] = [_roi_interval(each) for _, each in races.groupby("configuration")]
    own = _risks(study, races.groupby(["trajectory", "day"])["profit"].sum(), bet)
    mean_path = sums(races, {"profit": races["profit"]}, ["configuration", "window", "day"])["profit"]
    together = _risks(study, mean_path, bet).groupby("configuration").mean(skipna=False)
    return found.join(study.typical(own)).join(together.add_prefix("mean_path_"))


@table
def profit_paths(study: Findings, bet: str = "flat") -> pd.DataFrame:
    """Cumulative profit at the end of each race day of a window, from day 0, averaged over repeats and windows."""
    if (races := _settled(study, bet)).empty:
        return pd.DataFrame()
    daily = sums(races, {"profit": races["profit"]}, ["configuration", "window", "day"])["profit"]
    paths = daily.groupby(["configuration", "day"]).mean().unstack().cumsum(axis=1).rename(columns=lambda day: day + 1)
    return paths.reindex(columns=[0, *paths.columns], fill_value=0.0).stack().to_frame("profit")


@table
def calibration(study: Findings) -> pd.DataFrame:
    """The sealed probability of the top pick beside how often it won: of all picks, and of those that Kelly bet on."""
    everything, selected = (_forecast_and_won(picks, ["configuration"]) for picks in _picks(study).values())
    names = {"picks": "bets", "forecast": "bet_forecast", "won": "bet_won", "overconfidence": "bet_overconfidence"}
    return everything.join(selected.rename(columns=names)).fillna({"bets": 0})


@table
def calibration_curve(study: Findings) -> pd.DataFrame:
    """The same in bins of probability."""
    by = ["configuration", "probability"]
    curves = {
        name: _forecast_and_won(picks.assign(probability=_bands(picks["pick_probability"], PROBABILITY_BINS)), by)
        for name, picks in _picks(study).items()
    }
    return pd.concat(curves, names=["selection"])


@table
def concentration(study: Findings) -> pd.DataFrame:
    """The share of a trajectory's gross return that its three best tickets paid, and its ROI without them."""
    found = []
    for bet in ("flat", "kelly"):
        if not (races := _settled(study, bet)).empty:
            paid = races["stake"] + races["profit"]
            place = paid.groupby(races["trajectory"]).rank(method="first", ascending=False)
            best = (place <= BEST_TICKETS) & (paid > 0)
            parts = {"paid": paid, "best": paid * best, "profit": races["profit"], "stake": races["stake"]}
            total = sums(races, parts | {f"other_{name}": races[name] * ~best for name in ("profit", "stake")})
            found.append(ratio(total["profit"], total["stake"]).rename(f"{bet}_roi"))
            found.append(ratio(total["best"], total["paid"]).rename(f"{bet}_best_three_share"))
            found.append(ratio(total["other_profit"], total["other_stake"]).rename(f"{bet}_roi_without"))
    return pd.concat(found, axis=1) if found else pd.DataFrame()


@table
def odds_bands(study: Findings) -> pd.DataFrame:
    """Tickets and returns by the odds of the pick."""
    races = study.races[(study.races["flat_stake"] > 0) & study.races["pick_odds"].notna()]
    money = {f"{bet}_{amount}": races[f"{bet}_{amount}"] for bet in ("flat", "kelly") for amount in ("stake", "profit")}
    counts = {"tickets": 1, "won": races["pick_won"], "bets": races["kelly_stake"] > 0}
    total = sums(races.assign(odds=_bands(races["pick_odds"], ODDS_BANDS)), money | counts, ["configuration", "odds"])
    return total[["tickets"]].assign(
        won=total["won"] / total["tickets"],
        flat_roi=ratio(total["flat_profit"], total["flat_stake"]),
        bets=total["bets"],
        kelly_roi=ratio(total["kelly_profit"], total["kelly_stake"]),
    )


@table
def break_even(study: Findings) -> pd.DataFrame:
    """The takeout at which the same WIN tickets would have broken even, and the log gain added to the market."""
    races = study.races[study.races["overround"].notna()]
    found = (1 - 1 / means(races, ["overround"])["overround"]).to_frame("takeout")
    for bet in ("flat", "kelly"):
        stake = races[f"{bet}_stake"]
        total = sums(races, {"stake": stake, "fair": (stake + races[f"{bet}_profit"]) * races["overround"]})
        found[f"{bet}_break_even"] = 1 - ratio(total["stake"], total["fair"])
    added = pd.DataFrame(
        [estimate(study.by_configuration[label], "added_to_market") for label in found.index], found.index
    )
    shown = {"mean": "added_to_market", **{name: name for name in ("low", "high", "wide_low", "wide_high")}}
    return found.join(added.reindex(columns=list(shown)).rename(columns=shown))


def _settled(study: Findings, bet: str) -> pd.DataFrame:
    if bet not in BETS:
        raise InputError(f"bet must be one of {', '.join(BETS)}, not {bet!r}")
    keys = ["configuration", "trajectory", "window", "repeat", "weight", "day", "date", "race_id"]
    races = study.races[keys].assign(stake=study.races[f"{bet}_stake"], profit=study.races[f"{bet}_profit"])
    return races[races["stake"].notna()]


def _roi_interval(races: pd.DataFrame) -> tuple[float, float]:
    """ROI is a ratio of sums, so its error is that of the mean of profit - ROI * stake, over the mean stake."""
    stake, profit = (np.average(races[name], weights=races["weight"]) for name in ("stake", "profit"))
    if not stake:
        return math.nan, math.nan
    found = estimate(races.assign(roi=(profit + races["profit"] - profit / stake * races["stake"]) / stake), "roi")
    return float(np.maximum(found.low, -1)), found.high


def _risks(study: Findings, daily: pd.Series, bet: str) -> pd.DataFrame:
    """Of each path in `daily`. A flat bettor has no bankroll, so a day's return is its profit."""
    paths, year, rows = daily.unstack("day"), race_days_a_year(study.archive), []
    for profits in paths.to_numpy():
        opening = BANKROLL + profits.cumsum() - profits if bet == "kelly" else np.ones(len(profits))
        returns = np.divide(profits, opening, out=np.zeros(len(profits)), where=opening > 0)
        rows.append((drawdown(profits), sharpe(returns, year)))
    return pd.DataFrame(rows, paths.index, ["drawdown", "sharpe"])


def _picks(study: Findings) -> dict[str, pd.DataFrame]:
    picks = study.races[study.races["pick_started"] & study.races["has_probabilities"]]
    return {"all picks": picks, "Kelly bets": picks[picks["kelly_stake"] > 0]}


def _forecast_and_won(picks: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    total = sums(picks, {"picks": 1, "forecast": picks["pick_probability"], "won": picks["pick_won"]}, by)
    forecast, won = total["forecast"] / total["picks"], total["won"] / total["picks"]
    return total.assign(forecast=forecast, won=won, overconfidence=forecast - won)


def _bands(values: pd.Series, edges: tuple[float, ...]) -> pd.Series:
    """Each includes its lower edge. The outer bands take whatever lies beyond them."""
    names = [
        f"{low:g} to {high:g}" if high < math.inf else f"{low:g} or more" for low, high in itertools.pairwise(edges)
    ]
    return pd.cut(values, [-math.inf, *edges[1:-1], math.inf], right=False, labels=names)
