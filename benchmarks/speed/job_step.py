"""A Forecast step, beside the same observation and score with pandas."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jockey_env.archive import days
from jockey_env.archive.cards import Observation
from jockey_env.archive.catalogue import IDENTITIES
from jockey_env.archive.view import View
from jockey_env.arrays import Floats
from jockey_env.benchmarks.speed.timing import Race
from jockey_env.envs.single import JockeyEnv

DAYS, START = 100, "2022-01-08"


def measure(scratch: Path) -> Iterator[Race]:
    env = JockeyEnv("forecast", start=START, days=DAYS + 1)
    action = np.random.default_rng(0).random(env.archive.shape)
    env.reset(seed=0)
    peer = WithPandas(env)

    def ours(forget: bool) -> float:
        if forget:
            for cache in (days.races_of, days.outcome_of, days.cards_of):
                cache.cache_clear()
        env.reset(seed=0)
        return _seconds_a_day(lambda day: env.step(action))

    for day in range(DAYS):
        observation, reward, *_ = env.step(action)
        their_observation, their_reward = peer.step(day, action)
        assert np.isclose(reward, their_reward)
        assert all(np.array_equal(observation[name], their_observation[name]) for name in observation)
    theirs = min(_seconds_a_day(lambda day: peer.step(day, action)) for _ in range(3))
    for job, forget in (("on a day that the process has met", False), ("on a new day", True)):
        yield Race(f"a Forecast step, {job}", "pandas", min(ours(forget) for _ in range(10)), theirs, target=30)


def _seconds_a_day(step: Callable[[int], object]) -> float:
    began = time.perf_counter()
    for day in range(DAYS):
        step(day)
    return (time.perf_counter() - began) / DAYS


class WithPandas:
    """One DataFrame of entries, prepared once: sorted by day, with each row's previous start already found."""

    def __init__(self, env: JockeyEnv) -> None:
        archive, window = env.archive, env.trajectory.window
        self._shape, self._days = archive.shape, [day - window[0] for day in window]
        table = View(archive, archive.clock.review_gate(window[-1]), window[0]).entries()
        for field in archive.catalogue:
            if field.kind == "identity":
                table[field.key] = (table[field.key] // 2**39).astype(float)
        day = table["day_index"].to_numpy() + window[0]
        table = table.assign(card_gate=archive.clock.card_gate(day), review_gate=archive.clock.review_gate(day))
        decided = table["finish"].eq(1).groupby(table["race_id"]).transform("any")
        ran = table.index.to_series().where(decided).groupby(table["horse_id"]).shift()
        table["previous"] = ran.groupby(table["horse_id"]).ffill().fillna(-1).astype(int)
        table["race_id"] = table["race_id"].cat.codes
        self._table = table.copy()
        self._card = [field.key for field in archive.catalogue if field.group != "start"]
        self._start = [field.key for field in archive.catalogue.groups["start"]]

    def step(self, day: int, action: Floats) -> tuple[Observation, float]:
        return self._observe(day + 1), self._score(day, action)

    def _runners(self, day: int) -> tuple[pd.DataFrame, Any]:
        first, end = self._table["day_index"].searchsorted([self._days[day], self._days[day] + 1])
        rows = self._table.iloc[first:end]
        by_race = rows.groupby("race_id", sort=False)
        return rows, (by_race.ngroup().to_numpy(), by_race.cumcount().to_numpy())

    def _observe(self, day: int) -> Observation:
        rows, slots = self._runners(day)
        last = self._table.reindex(rows["previous"]).set_axis(rows.index)
        start = last[self._start].copy()
        start.loc[last["review_gate"] > rows["card_gate"], self._start[2:]] = np.nan
        values = pd.concat([rows[self._card], start, rows["day_index"] - last["day_index"]], axis=1)
        parts = {
            "cards": values.fillna(0).to_numpy(np.float32),
            "known": values.notna().to_numpy(),
            "ids": rows[list(IDENTITIES)].fillna(0).to_numpy(np.int64),
            "runners": np.ones(len(rows), bool),
        }
        observation = {name: np.zeros((*self._shape, *part.shape[1:]), part.dtype) for name, part in parts.items()}
        for name, part in parts.items():
            observation[name][slots] = part
        return observation

    def _score(self, day: int, action: Floats) -> float:
        rows, slots = self._runners(day)
        rows = rows[["race_id", "finish", "abnormal"]].assign(weight=action[slots])
        starters = rows[rows["abnormal"].notna() & ~rows["abnormal"].isin([1, 2])]
        by_race = starters.groupby("race_id")["weight"]
        n = by_race.size()
        on_winner = starters[starters["finish"] == 1].groupby("race_id")["weight"].mean() / by_race.sum()
        ranked = starters.sort_values("weight", ascending=False, kind="stable").groupby("race_id")
        hit = ranked.head(1).set_index("race_id")["finish"].eq(1)
        best = ranked.head(3)
        self.top3 = best["finish"].le(3).groupby(best["race_id"]).mean().mean()
        return float((100 * np.log(0.98 * n * on_winner + 0.02) + 100 * (hit - 1 / n)).sum())
