"""Joins JRDB's series into entries. Cards are built first, from the day-before series, and results only add to them."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jockey_env.archive import codes
from jockey_env.archive.catalogue import Catalogue
from jockey_env.archive.store import started
from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.sources.by_race import anywhere, count_races
from jockey_env.sources.jrdb.cells import Columns
from jockey_env.sources.jrdb.layouts import HORSE, JOCKEY, LAYOUTS, RACE, SIRE, TICKETS, TRAINER
from jockey_env.sources.jrdb.records import Records, key_of, rows_of, stacked

_CATALOGUE = Catalogue()
_RESULT_COLUMNS = (
    *(name for name in LAYOUTS["SED"].columns if name in _CATALOGUE),
    *("final_odds", "win_dividend", "place_dividend"),
)
_OF_THE_CARD = ("condition", "grade", "age_class")


class Joiner:
    """Makes the table that `write_archive` takes, and keeps count of what did not fit."""

    def __init__(self, records: Records) -> None:
        self._series, self._names, self._left_out = records.series, records.names, records.left_out
        self.lacking: dict[str, int] = {}
        """For each series, the runners on cards that it has no record for."""
        self.notes: list[str] = []

    def table(self) -> pd.DataFrame:
        results = self._results()
        cards = self._series.pop("KYI")
        results, parted = self._reconciled(cards, results)
        self._complete(cards)
        entries = self._with_results(cards, results)
        race = pd.factorize(key_of(entries, ["race"]))[0]
        unpaid = self._pay(entries, race)
        self._account(entries, race, unpaid, parted)
        return self._named(entries)

    def _results(self) -> Columns:
        """A row for each start, from SED, or else from ZED."""
        own, earlier = self._series.pop("SED"), self._series.pop("ZED")
        earlier["final"] = earlier["start_venue"] <= max(codes.VENUE)
        results = stacked([own, rows_of(earlier, _find(earlier, own, "horse_id") < 0)])
        if provisional := len(np.unique(own["date"][~own["final"]])):
            self.notes.append(f"{provisional:,} days have only the provisional SED, which lacks most review fields")
        status = results["abnormal"]
        results["finish"][(status >= codes.SCRATCHED) & (status <= codes.DISQUALIFIED)] = np.nan
        placed = ~np.isnan(results["finish"])
        status[placed & np.isnan(status)] = codes.FINISHED
        results["number"] = np.nan_to_num(results["number"])
        results["slow_start"] = _only(results["final"] & started(status), ~np.isnan(results["slow_start"]))
        results["margin_tenths_sec"] = _only(placed, np.abs(results["margin_tenths_sec"]))
        results["body_weight_change"] = _only(results["body_weight"] > 0, results["body_weight_change"])
        # Elsewhere a placing may be unknown. At a JRA track, a row with no placing and no reason was never run.
        said = placed | (status > codes.FINISHED) | (results["start_venue"] > max(codes.VENUE))
        self._left_out["result records with neither a placing nor a reason for none"] += int((~said).sum())
        return results if said.all() else rows_of(results, said)

    def _reconciled(self, cards: Columns, results: Columns) -> tuple[Columns, int]:
        """The results, with those that differ from their card in starters made races of their own, and how many are.

        Such a card is left without a result, and so void. To add a starter to it would mark that runner by its gaps,
        to count a missing one as scratched would flatter every forecast, and to drop it would let a result change
        what is shown the day before.
        """
        card_race, result_race = key_of(cards, ["race"]), key_of(results, ["race"])
        off_card = np.isin(result_race, card_race) & (_same_runner(results, cards) < 0)
        which, races = pd.factorize(result_race)
        short = races[np.unique(which[~(np.bincount(which)[which] >= results["start_declared_runners"])])]
        unaccounted = (_same_runner(cards, results) < 0) & (cards["announced_cancelled"] != 1)
        broken = np.union1d(
            result_race[off_card & started(results["abnormal"])], np.intersect1d(card_race[unaccounted], short)
        )
        apart = np.isin(result_race, broken)
        which, keys = pd.factorize(results["race"][apart])
        results["race"][apart] = len(self._names[RACE]) + which
        self._names[RACE] += [f"{self._names[RACE][int(key)]} as run" for key in keys]
        stray = off_card & ~apart
        self._left_out["non-starters that are not on their race's card"] += int(stray.sum())
        return rows_of(results, ~stray) if stray.any() else results, len(broken)

    def _complete(self, cards: Columns) -> None:
        for series in ("BAC", "KAB", "KKA", "CHA", "CYB", "TYB"):
            columns, key = self._series.pop(series), LAYOUTS[series].key
            rows = _find(cards, columns, *key)
            self.lacking[series] = int((rows < 0).sum())
            cards |= {name: _at(columns[name], rows) for name in LAYOUTS[series].columns if name not in cards}
        horses = self._series.pop("UKC")
        rows = _latest(cards, horses)
        self.lacking["UKC"] = int((rows < 0).sum())
        cards["age_days"] = cards["date"] - _at(horses["born"], rows)
        for parent in ("sire", "damsire"):
            # Sires have no id, and a name may be used again in a later generation.
            cards[f"{parent}_id"] = _at(horses[f"{parent}_name"] * np.float64(1e4), rows)
            cards[f"{parent}_id"] += np.nan_to_num(_at(horses[f"{parent}_year"], rows))

    def _with_results(self, cards: Columns, results: Columns) -> Columns:
        """The runners on cards, then the results that have no card."""
        rows = _same_runner(cards, results)
        history = np.delete(np.arange(len(results["date"])), rows[rows >= 0])
        entries: Columns = {"has_card": np.arange(len(rows) + len(history)) < len(rows)}
        for name in list(cards):
            values = cards.pop(name)
            if name in ("race", "date", "number", "horse_id", "jockey_id", "trainer_id"):
                entries[name] = np.append(values, results[name][history])
            elif name in _CATALOGUE or name.endswith(("_odds", "post_minute", "race_number", "announced_cancelled")):
                entries[name] = np.append(values, np.full(len(history), np.nan, values.dtype))
        rows = np.append(rows, history)
        entries |= {name: _at(results.pop(name), rows) for name in _RESULT_COLUMNS}
        # The writer takes these from the start's own card, where they are left unknown.
        entries["start_declared_runners"][entries["has_card"]] = np.nan
        for name in _OF_THE_CARD:
            entries[f"start_{name}"][~np.isnan(entries["condition"])] = np.nan
        return entries

    def _pay(self, entries: Columns, race: Ints) -> Bools:
        """Replaces SED's dividends with HJC's, in each race and pool where HJC pays a starter.

        Returns the rows of the races that HJC lacks.
        """
        payouts = self._series.pop("HJC")
        rows = np.where(started(entries["abnormal"]), _find(entries, payouts, "race"), -1)
        for pool in ("win", "place"):
            paid = np.full(len(rows), np.nan, np.float32)
            for ticket in (each for each in TICKETS if each.startswith(pool)):
                holders = np.flatnonzero(_at(payouts[f"{ticket}_number"], rows) == entries["number"])
                paid[holders] = payouts[f"{ticket}_dividend"][rows[holders]]
            entries[f"{pool}_dividend"] = np.where(anywhere(race, paid > 0), paid, entries[f"{pool}_dividend"])
        return ~anywhere(race, rows >= 0)

    def _account(self, entries: Columns, race: Ints, unpaid: Bools, parted: int) -> None:
        races = partial(count_races, race)
        carded = entries["has_card"]
        scored = carded & anywhere(race, entries["finish"] == 1)
        self.lacking["HJC"] = int((scored & unpaid).sum())
        counts = {
            "have a card but no result on that date, and are void": races(carded & ~scored) - parted,
            "have a result that lacks starters of the card or adds some: void, and history only": parted,
            "lack dividends: WIN pays final odds": races(scored & ~anywhere(race, entries["win_dividend"] > 0)),
            "have results but no KYI card, and serve as history only": races(~carded) - parted,
        }
        self.notes += [f"{count:,} races {what}" for what, count in counts.items() if count]

    def _named(self, entries: Columns) -> pd.DataFrame:
        table: dict[str, Any] = entries
        table["race_id"] = _categories(entries.pop("race"), self._names[RACE])
        table["date"] = entries["date"].astype(np.int64).astype("datetime64[D]").astype("datetime64[s]")
        for name, kind in (("horse_id", HORSE), ("jockey_id", JOCKEY), ("trainer_id", TRAINER)):
            table[name] = _categories(entries[name], self._names[kind])
        for name in ("sire_id", "damsire_id"):
            which, sires = pd.factorize(entries[name])
            names = [f"{self._names[SIRE][int(each // 1e4)]}/{int(each % 1e4) or ''}" for each in sires]
            table[name] = _categories(which, names)
        return pd.DataFrame(table, copy=False)


def _find(asking: Columns, among: Columns, *key: str) -> Ints:
    """For each row, the row of `among` with the same date and key, or -1."""
    return pd.Index(key_of(among, key)).get_indexer(key_of(asking, key))


def _same_runner(asking: Columns, among: Columns) -> Ints:
    wanted, held = key_of(asking, ["race", "number"]), key_of(among, ["race", "number"])
    unique = np.flatnonzero(~pd.Index(held).duplicated())
    rows = np.append(unique, -1)[pd.Index(held[unique]).get_indexer(wanted)]
    return np.where(_at(among["horse_id"], rows) == asking["horse_id"], rows, -1)


def _latest(cards: Columns, horses: Columns) -> Ints:
    """Each runner's latest record up to its race. That a later one exists would tell that the horse ran again."""
    asked, held = (
        (each["horse_id"].astype(np.int64) << 20) + each["date"].astype(np.int64) for each in (cards, horses)
    )
    order = np.argsort(held)
    rows = np.append(order, -1)[held[order].searchsorted(asked, "right") - 1]
    return np.where(_at(horses["horse_id"], rows) == cards["horse_id"], rows, -1)


def _at(values: Floats, rows: Ints) -> Floats:
    """NaN where the row is -1."""
    return np.append(values, values.dtype.type("nan"))[rows]


def _only(where: Bools, values: NDArray[Any]) -> Floats:
    return np.where(where, values, np.float32("nan"))


def _categories(places: NDArray[Any], names: list[str]) -> pd.Categorical:
    """Sorted by name, so that the order in which files were read leaves no trace."""
    rank, ordered = pd.factorize(pd.Index(names, dtype=str), sort=True)
    return pd.Categorical.from_codes(np.append(rank, -1)[np.nan_to_num(places, nan=-1).astype(np.intp)], ordered)
