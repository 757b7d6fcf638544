"""Rewrites what is unpublished in a table of results, and collects all that a policy can see, to be compared."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jockey_env.sources.table.importing import import_table
from tests.programs import BY_NUMBER, make, program
from tests.toy import KEY

READS_ALL = program(
    """
    import json, zlib
    race = {"race_id": context["race_id"]}
    seen = [sdk.call(tool, **race) for tool in ("card", "form", "connections")] + [sdk.call("results", limit=1)]
    """,
    "1 + zlib.crc32(json.dumps([number, context, seen]).encode())",
)
CARD = ["horse_id", "jockey_id", "trainer_id", "性齢", "斤量", "枠番"]


@dataclass(frozen=True)
class Moment:
    """A race day's card gate, or the desk's clock before it: the last result gate, or at first the minute before."""

    start: pd.Timestamp
    steps: int
    gate: str
    time: pd.Timestamp


def dates_of(table):
    return pd.to_datetime(table["日付"], format="%Y年%m月%d日")


def moment_in(table, first, steps, gate):
    """An episode begins on the table's race day `first`, and takes `steps` steps to reach the gate."""
    days = pd.DatetimeIndex(dates_of(table).unique()).sort_values()
    time = days[first + steps] - pd.Timedelta(hours=3)
    if gate == "result":
        time = days[first + steps - 1] + pd.Timedelta(hours=20.5) if steps else time - pd.Timedelta(minutes=1)
    return Moment(days[first], steps, gate, time)


def as_netkeiba(toy):
    """The toy races as the columns of netkeiba's results, with their review fields drawn at random."""
    card = {
        "race_id": (toy["date"].dt.strftime("%Y%m%d") + toy["race_id"].str[-1]),
        "日付": toy["date"].dt.strftime("%Y年%m月%d日"),
        "開催": toy["venue"].map({5: "1回東京1日目", 6: "1回中山1日目"}),
        "R": toy["race_number"],
        "レース名": "3歳未勝利",
        "条件": "3歳未勝利 (馬齢)",
        "コース": toy["surface"].map({1: "芝右", 2: "ダ左"}) + toy["distance"].astype(str) + "m",
        "発走": pd.to_datetime(toy["post_minute"], unit="m").dt.strftime("%H:%M"),
        "着順": toy["finish"].astype("Int64").astype(str).fillna(toy["abnormal"].map({1: "取", 3: "中"})),
        "枠番": toy["draw"],
        "馬番": toy["number"],
        "性齢": toy["sex"].map({1: "牡3", 2: "牝3", 3: "セ4"}),
        "斤量": 52 + toy["number"] % 4,
        **{name: toy[name] for name in ("horse_id", "jockey_id", "trainer_id")},
    }
    table = pd.DataFrame(card).astype(str)
    return table.assign(**_review(table, np.random.default_rng(0)), 単勝="5.0")


def rewritten(table, moment, seed):
    """Another future: all that is unpublished at the moment is drawn afresh, and the rows are shuffled."""
    rng, table, date = np.random.default_rng(seed), table.copy(), dates_of(table)
    no_card = date - pd.Timedelta(hours=3) > moment.time
    no_result = date + pd.Timedelta(hours=20.5) > moment.time
    no_review = date + pd.to_timedelta(7 - (date.dt.day_of_week - 3) % 7, "D") + pd.Timedelta(hours=18) > moment.time

    for _, day in table[no_card].groupby("日付"):
        table.loc[day.index, CARD] = day[CARD].to_numpy()[rng.permutation(len(day))]
    table.loc[no_card, "コース"] = f"ダ右{rng.integers(10, 30)}00m"
    table.loc[no_card & (rng.random(len(table)) < 0.2), "horse_id"] += "new"

    order = pd.Series(rng.random(len(table)), table.index).groupby(table["race_id"]).rank().astype(int)
    status = pd.Series(rng.choice(["", "取", "除", "中"], len(table), p=[0.7, 0.1, 0.1, 0.1]), table.index)
    table.loc[no_result, "着順"] = status.where((status != "") & (order > 3), order.astype(str))
    for column, values in _review(table, rng).items():
        table.loc[no_review, column] = values
    table["単勝"] = (1.1 + 50 * rng.random(len(table))).round(1).astype(str)

    cancelled = no_result & table["race_id"].isin(
        rng.choice(table["race_id"].unique(), table["race_id"].nunique() // 8)
    )
    table.loc[cancelled, ["着順", "タイム", "通過", "上り", "賞金(万円)"]] = ""
    return table.sample(frac=1, random_state=seed)


def _review(table, rng):
    def draw(spell, low, high):
        values = pd.Series([spell(each) for each in rng.integers(low, high, len(table))], table.index)
        return values.where(table["着順"].str.match(r"\d"), "")

    going = {race: rng.choice(["良", "稍重", "重"]) for race in table["race_id"].unique()}
    return {
        "タイム": draw(lambda tenths: f"1:{tenths / 10}", 100, 599),
        "通過": draw(lambda rank: f"3-{rank}", 1, 9),
        "上り": draw(lambda tenths: f"{tenths / 10}", 330, 400),
        "馬体重": draw(lambda kg: f"{kg}(+{kg % 9})", 420, 520),
        "賞金(万円)": draw(lambda prize: f"{prize / 10}", 0, 9000),
        "馬場": "芝 : " + table["race_id"].map(going),
    }


def imported(table, folder):
    folder.mkdir(exist_ok=True)
    table.to_csv(folder / "results.csv", index=False)
    (folder / "key").write_bytes(KEY)
    return import_table([folder / "results.csv"], folder / "archive", "netkeiba", folder / "key")


def race_ids(archive):
    """Every race, published or not, as someone with the key could name them. The last is no race."""
    return [f"r_{each:016x}" for each in (*archive.index.race_id, 12345)]


def all_that_is_seen(archive, moment, asked_for, workflow):
    """By name, every observation, view, reply, refusal and fee on the way to the moment and at it."""
    limits = {
        "exploration_calls": 10**5,
        "reflection_calls": 10**5,
        "exploration_cells": 10**9,
        "reflection_cells": 10**9,
    }
    env = make(archive, workflow, start=moment.start, days=moment.steps + 1, starts=3, limits=limits).unwrapped
    observation, info = env.reset(seed=0)
    seen = {}
    for step in range(moment.steps):
        seen[f"observation {step}"] = _bytes(observation), info["race_ids"]
        action = READS_ALL if workflow == "program" else np.nan_to_num(observation["cards"].sum(axis=-1) % 7)
        observation, reward, _, _, info = env.step(action if step < 2 or workflow != "program" else BY_NUMBER)
        seen[f"step {step}"] = (
            reward,
            {name: str(value) for name, value in info.items() if name not in ("cpu_seconds", "race_ids")},
        )
    if moment.gate == "card":
        X, y, groups = env.view.training()
        seen["observation"] = _bytes(observation), info["race_ids"]
        seen["view"] = [pd.util.hash_pandas_object(table).tolist() for table in (env.view.entries(), X)]
        seen["labels"] = y.tolist(), groups.tolist()
    if (moment.gate, workflow) != ("card", "program"):
        seen |= _replies(env.desk, asked_for)
    if workflow == "program":
        # An execution stands at the card gate, so the coming day's forecasts must not depend on its results.
        if moment.gate == "card":
            env.step(READS_ALL)
            seen["sealed"] = env.desk.call("submissions")["submissions"]
        else:
            seen["compute"] = env.desk.call("compute", code="result = sdk.call('history', include_form=2)")["result"]
    return seen


def _bytes(observation):
    return {name: array.tobytes() for name, array in observation.items()}


def _replies(desk, races):
    requests = [("describe", {}), ("submissions", {})]
    for race in races:
        requests += [
            (tool, {"race_id": race}) for tool in ("card", "form", "training", "connections", "results", "coverage")
        ]
        requests += [
            ("horse_history", {"race_id": race, "number": "02", "include_form": 2}),
            ("results", {"cursor": race}),
        ]
    for paging in (
        {},
        {"scope": "support"},
        {"order": "oldest", "filters": {"day_min": 0}},
        {"filters": {"surface": 2}},
    ):
        requests += [(tool, paging | {"limit": 8}) for tool in ("results", "coverage")]
        requests += [("history", paging | {"limit": 8, "include_form": 5})]
        requests += [
            ("statistics", paging | {"group_by": by}) for by in ("surface", "distance", "venue", "draw", "sex")
        ]
    replies = {f"{tool} {arguments}": json.dumps(desk.call(tool, **arguments)) for tool, arguments in requests}
    feedback = desk.feedback()
    del feedback["ledger"]["cpu_seconds"]
    return replies | {"feedback": feedback}


def leaks(table, moment, seed, workflow, folder, asked=slice(None)):
    """The names of whatever differs between the table and another future of it."""
    real, other = imported(table, folder / "real"), imported(rewritten(table, moment, seed), folder / "other")
    assert real.shape == other.shape
    assert real.manifest.fingerprint != other.manifest.fingerprint
    first, second = (all_that_is_seen(archive, moment, race_ids(real)[asked], workflow) for archive in (real, other))
    return [name for name in first if first[name] != second[name]]
