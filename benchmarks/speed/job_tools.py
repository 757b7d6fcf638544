"""The replies of `card` and `form`, beside the same from indexed SQLite."""

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jockey_env.archive.catalogue import IDENTITIES, Field
from jockey_env.archive.pseudonyms import spell
from jockey_env.archive.view import View
from jockey_env.benchmarks.speed.timing import Race, best_of
from jockey_env.envs.single import JockeyEnv
from jockey_env.protocol import arguments, tools

Reply = dict[str, Any]


def measure(scratch: Path) -> Iterator[Race]:
    env = JockeyEnv("forecast")
    env.reset(seed=0)
    view = env.view
    peer = Database(scratch / "races.sqlite", env)
    races = view.race_ids(np.arange(view.races_published - 1000, view.races_published))

    def ours(race: str) -> tuple[Reply, Reply]:
        return tools.card(view, arguments.Card(race_id=race))[0], tools.form(view, arguments.Form(race_id=race))[0]

    def theirs(race: str) -> tuple[Reply, Reply]:
        return peer.card(race), peer.form(race)

    assert all(ours(race) == theirs(race) for race in races[::20])
    ours_seconds, peer_seconds = (
        best_of(lambda serve=serve: all(map(serve, races)), 3) / len(races)  # type: ignore[misc]
        for serve in (ours, theirs)
    )
    yield Race("the replies of card and form", "indexed SQLite", ours_seconds, peer_seconds, target=5)


class Database:
    """The view's entries, with every value stored as a reply spells it."""

    def __init__(self, path: Path, env: JockeyEnv) -> None:
        view: View = env.view
        self._groups = view.catalogue.groups
        table = view.entries()
        for key, namespace in {name: name for name in IDENTITIES}.items() | {
            (field.key, field.namespace) for field in view.catalogue if field.kind == "identity"
        }:
            table[key] = [spell(namespace, each) for each in table[key].fillna(0).tolist()]
        for field in view.catalogue:
            if field.words:
                table[field.key] = table[field.key].astype(object).replace(field.words)
        day, clock = table["day_index"].to_numpy() + env.trajectory.window[0], env.archive.clock
        table = table.assign(card_gate=clock.card_gate(day), review_gate=clock.review_gate(day))
        table["decided"] = table["finish"].eq(1).groupby(table["race_id"]).transform("any")
        self._sql = sqlite3.connect(path)
        self._sql.execute(f"CREATE TABLE entries ({', '.join(f'{name} NUMERIC' for name in table)})")
        table.to_sql("entries", self._sql, if_exists="append", index=False, chunksize=50_000)
        self._sql.executescript(
            "CREATE INDEX a ON entries (race_id, number); CREATE INDEX b ON entries (horse_id, day_index)"
        )
        keys = {group: ", ".join(field.key for field in fields) for group, fields in self._groups.items()}
        self._race = f"SELECT day_index, {keys['race']} FROM entries WHERE race_id = ? LIMIT 1"
        self._runners = (
            f"SELECT number, horse_id, jockey_id, trainer_id, {keys['runner']}, {keys['workout']} "
            "FROM entries WHERE race_id = ? ORDER BY number"
        )
        self._starts = (
            f"SELECT race_id, day_index, review_gate, {keys['start']} FROM entries "
            "WHERE horse_id = ? AND day_index < ? AND decided ORDER BY day_index DESC LIMIT 5"
        )
        self._names = {group: [field.name for field in fields] for group, fields in self._groups.items()}
        self._reviewed: list[Field] = [field for field in self._groups["start"] if field.gate == "review"]

    def card(self, race_id: str) -> Reply:
        day_index, *facts = self._sql.execute(self._race, [race_id]).fetchone()
        split = 4 + len(self._names["runner"])
        runners = []
        for row in self._sql.execute(self._runners, [race_id]):
            own, own_missing = _named(self._names["runner"], row[4:split])
            workout, workout_missing = _named(self._names["workout"], row[split:])
            runners.append(
                {
                    "number": f"{row[0]:02d}",
                    "horse_id": row[1],
                    "jockey_id": row[2],
                    "trainer_id": row[3],
                    "announced_cancelled": None,
                    "facts": own,
                    "training": workout,
                    "missing": {"facts": own_missing, "training": workout_missing},
                }
            )
        values, missing = _named(self._names["race"], facts)
        return {"race_id": race_id, "day_index": day_index, "facts": values, "missing": missing, "runners": runners}

    def form(self, race_id: str) -> Reply:
        query = "SELECT number, horse_id, day_index, card_gate FROM entries WHERE race_id = ? ORDER BY number"
        runners = []
        for number, horse, day_index, card_gate in self._sql.execute(query, [race_id]).fetchall():
            starts = []
            for row in self._sql.execute(self._starts, [horse, day_index]):
                values, missing = _named(self._names["start"], row[3:])
                if row[2] > card_gate:
                    for field in self._reviewed:
                        values[field.name], missing[field.name] = None, "not_released"
                starts.append({"race_id": row[0], "day_index": row[1], "values": values, "missing": missing})
            runners.append({"number": f"{number:02d}", "starts": starts})
        return {"race_id": race_id, "k": 5, "runners": runners}


def _named(names: list[str], row: Sequence[Any]) -> tuple[Reply, dict[str, str]]:
    values = dict(zip(names, row, strict=True))
    return values, {name: "absent" for name, value in values.items() if value is None}
