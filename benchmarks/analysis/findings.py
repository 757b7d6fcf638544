"""A study's folder, read once, for every table to draw on."""

import functools
import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, get_args

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from jockey_env.archive.store import Archive
from jockey_env.baselines.ladder import NAMES
from jockey_env.benchmarks.analysis.reading import (
    SPEND,
    Behaviour,
    Reading,
    behaviour_of,
    ledger_of,
    races_of,
    spend_of,
)
from jockey_env.benchmarks.study.contents import Trial
from jockey_env.benchmarks.study.folder import Folder
from jockey_env.envs.episode import Episode
from jockey_env.envs.policy import Access
from jockey_env.errors import InputError
from jockey_env.protocol.settlement import Market
from jockey_env.sources.locate import Data

P = ParamSpec("P")
OUTSIDE = "[outside scaffold]"
PARALLEL_BYTES = 50_000_000
"""Below this much of records, starting workers takes longer than reading."""
_IDENTITY = ["policy", "workflow", "tariff", "access", "outside"]
_TRIAL = [*_IDENTITY, "model", "paired", "start", "repeat", "key"]


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """A configuration is a policy in one workflow under one tariff. Only finished trajectories are ever averaged.

    Each has a `weight`, 1 over the finished repeats of its window, so that a lost repeat does not tilt the windows.
    """

    folder: Folder
    trajectories: pd.DataFrame
    """A row for each that was planned, with its state and totals."""
    races: pd.DataFrame
    """A row for each race of each finished trajectory."""
    behaviours: dict[str, Behaviour]
    stories: dict[str, str]

    def __repr__(self) -> str:
        return f"Findings({self.folder.path}: {len(self.finished)} of {len(self.trajectories)} finished; {self.basis})"

    @property
    def archive(self) -> Archive:
        return self.folder.archive

    @property
    def about(self) -> dict[str, str]:
        """What every table must say."""
        currency = self.archive.manifest.source.currency
        return {"data": self.archive.label, "settlement": f"{currency}: {Market(self.archive).basis}"}

    @property
    def basis(self) -> str:
        return "Data: {data}. Bets in {settlement}.".format(**self.about)

    @cached_property
    def finished(self) -> pd.DataFrame:
        return self.trajectories[self.trajectories["state"] == "finished"]

    @cached_property
    def configurations(self) -> pd.DataFrame:
        """By label: what each is, and how much of it has finished. A reference with arguments is `altered`."""
        planned, finished = (
            each.groupby("configuration", observed=False) for each in (self.trajectories, self.finished)
        )
        counts = {"finished": finished.size(), "planned": planned.size(), "windows": finished["window"].nunique()}
        table = planned[[*_IDENTITY, "model", "paired"]].first().assign(**counts)
        made_from = [self.folder.contents.policies.get(name, {}) for name in table["policy"]]
        references = [each["use"] if each.get("use") in NAMES else None for each in made_from]
        return table.assign(
            reference=pd.array(references, "str"),
            altered=[bool(each.get("arguments")) for each in made_from],
        )

    @cached_property
    def by_configuration(self) -> dict[str, pd.DataFrame]:
        """The races of each configuration that has any."""
        return {str(label): races for label, races in self.races.groupby("configuration")}

    def typical(self, values: pd.DataFrame) -> pd.DataFrame:
        """A trajectory's figures, indexed as `finished`, averaged over repeats and then over windows. NaN spreads."""
        keys = [self.finished["configuration"], self.finished["window"]]
        return values.groupby(keys).mean(skipna=False).groupby("configuration").mean(skipna=False)

    def repeat_sd(self, values: pd.Series) -> pd.Series:
        """The SD between a window's repeats, pooled over windows. NaN with one repeat."""
        by_window = values.groupby([self.finished["configuration"], self.finished["window"]])
        freedom = (by_window.count() - 1).clip(lower=0)
        squares = (by_window.var() * freedom).groupby("configuration").sum()
        return np.sqrt(ratio(squares, freedom.groupby("configuration").sum()))

    def by_trajectory(self, column: str) -> pd.Series:
        """Each finished trajectory's mean over its races."""
        return self.races.groupby("trajectory")[column].mean()


Study = Findings | str | os.PathLike[str]


def load(folder: str | os.PathLike[str], data: Data = None, tell: Callable[[Episode], str] | None = None) -> Findings:
    """Read a study's records. `data` says where its archive is, if that has moved. `tell` makes `stories`."""
    opened = Folder.open(folder, data)
    if not (trials := opened.trials):
        raise InputError(f"the study {opened.path} has no trajectories")
    size = sum(trial.record.stat().st_size for trial in trials if trial.record.is_file())
    workers = min(joblib.cpu_count(), len(trials), 8) if size > PARALLEL_BYTES else 1
    altered, read = opened.alterations(trials), joblib.delayed(_read)
    with threadpool_limits(1):
        readings = joblib.Parallel(workers)(read(opened, trial, altered.get(trial.key), tell) for trial in trials)
    trajectories = _trajectories(trials, readings)
    keyed = {trial.key: reading for trial, reading in zip(trials, readings, strict=True)}
    return Findings(
        opened,
        trajectories,
        _races(trajectories, {key: each.races for key, each in keyed.items() if each.races is not None}),
        {key: each.behaviour for key, each in keyed.items() if each.behaviour},
        {key: each.story for key, each in keyed.items() if each.story},
    )


def as_findings(study: Study) -> Findings:
    return study if isinstance(study, Findings) else load(study)


def table(make: Callable[Concatenate[Findings, P], pd.DataFrame]) -> Callable[Concatenate[Study, P], pd.DataFrame]:
    """Lets a table take a folder's path too, and puts its data and settlement in `attrs`."""

    @functools.wraps(make)
    def made(study: Study, /, *arguments: P.args, **named: P.kwargs) -> pd.DataFrame:
        findings = as_findings(study)
        frame = make(findings, *arguments, **named) if len(findings.finished) else pd.DataFrame()
        frame = frame.reset_index(drop=frame.index.names == [None]).rename_axis(columns=None)
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), str))
        frame.attrs = findings.about
        return frame

    return made


def sums(races: pd.DataFrame, values: dict[str, Any], by: Sequence[str] = ("configuration",)) -> pd.DataFrame:
    """Sums over races in which each window's repeats count as one. NaN where nothing is known."""
    weighted = pd.DataFrame(values, races.index, dtype=float).mul(races["weight"], axis=0)
    return weighted.groupby([races[name] for name in by]).sum(min_count=1)


def means(races: pd.DataFrame, columns: Sequence[str], by: Sequence[str] = ("configuration",)) -> pd.DataFrame:
    """Repeats averaged race by race, and then the mean over races."""
    values = {name: races[name] for name in columns}
    return sums(races, values, by) / sums(races, {name: each.notna() for name, each in values.items()}, by)


def ratio(part: pd.Series, whole: pd.Series) -> pd.Series:
    return part / whole.where(whole > 0)


@contextmanager
def _no_collection() -> Iterator[None]:
    """A record is a great many objects without a cycle. Searching them for one takes a quarter of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_no_collection()
def _read(folder: Folder, trial: Trial, alteration: str | None, tell: Callable[[Episode], str] | None) -> Reading:
    finished = trial.state == "finished"
    try:
        episode = folder.episode(trial)
        days = len(episode.results.days())
    except InputError as error:
        return Reading("damaged", str(error)) if finished else Reading(trial.state, trial.cause)
    # An outside scaffold's model calls pass us by, so its spend is unknown rather than nothing.
    totals = {"days_run": days, **({} if trial.outside else spend_of(episode.results.record.exchanges()))}
    reading = Reading(trial.state, trial.cause, totals, story=tell(episode) if tell else "")
    if not finished:
        return reading
    if days != trial.days:
        return replace(reading, state="damaged", cause=f"its record has {days} of its {trial.days} days")
    if alteration:
        return replace(reading, state="damaged", cause=alteration)
    return replace(
        reading, totals=totals | ledger_of(episode), races=races_of(episode), behaviour=behaviour_of(episode)
    )


def _trajectories(trials: Sequence[Trial], readings: Sequence[Reading]) -> pd.DataFrame:
    unread = {"days_run": 0, **dict.fromkeys(("net", *SPEND), np.nan)}
    rows = [
        {name: getattr(trial, name) for name in _TRIAL}
        | {"state": each.state, "cause": each.cause.partition("\n\n")[0]}
        | unread
        | each.totals
        for trial, each in zip(trials, readings, strict=True)
    ]
    frame = pd.DataFrame(rows).rename(columns={"start": "window", "key": "trajectory"}).set_index("trajectory")
    frame["configuration"] = _labels(frame)
    finished = frame["state"] == "finished"
    repeats = finished.groupby([frame["configuration"], frame["window"]]).transform("sum")
    frame["configuration"] = frame["configuration"].cat.reorder_categories(_standing(frame))
    return frame.assign(weight=ratio(finished, repeats)).sort_values(["configuration", "window", "repeat"])


def _standing(frame: pd.DataFrame) -> list[str]:
    """The order of every table: by access, by tariff, and then by net, with whatever lacks a window last."""
    nets = frame.groupby(["configuration", "window"])["net"].mean().unstack().dropna(axis=1, how="all")
    known = frame.groupby("configuration")[["access", "tariff"]].first()
    keys = {
        "access": known["access"].map(get_args(Access).index),
        "tariff": known["tariff"].map(list(frame["tariff"].unique()).index),
        "loss": -nets.mean(axis=1, skipna=False),
    }
    return list(pd.DataFrame(keys).sort_values(list(keys)).index)


def _labels(frame: pd.DataFrame) -> pd.Categorical:
    """The shortest names that tell the configurations apart."""
    distinct = frame[_IDENTITY].drop_duplicates()
    workflows, tariffs = distinct.groupby("policy")["workflow"].nunique(), distinct["tariff"].nunique()
    labels: dict[tuple[Any, ...], str] = {}
    for each in distinct.itertuples(index=False):
        details = ", ".join([each.workflow] * int(workflows[each.policy] > 1) + [each.tariff] * (tariffs > 1))
        label = each.policy + f" ({details})" * bool(details) + f" {OUTSIDE}" * each.outside
        while label in labels.values():
            label += "'"
        labels[each] = label
    return pd.Categorical([labels[each] for each in frame[_IDENTITY].itertuples(index=False)], list(labels.values()))


def _races(trajectories: pd.DataFrame, races: dict[str, pd.DataFrame]) -> pd.DataFrame:
    if not races:
        return pd.DataFrame()
    joined = pd.concat(races, names=["trajectory", None]).reset_index("trajectory")
    joined = joined.join(trajectories[["configuration", "window", "repeat", "weight"]], on="trajectory")
    return joined.reset_index(drop=True).assign(
        revision_gain=lambda each: each["log_gain"] - each["frozen_log_gain"],
        gain_over_recalibration=lambda each: each["log_gain"] - each["recalibrated_log_gain"],
    )
