"""The offline ladder's features: from a card's form to named values, one for each runner, NaN where unknown."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from jockey_env.archive.catalogue import REPEATED_FROM_CARD, Catalogue, Field
from jockey_env.archive.codes import DIRT, JUMPS, TURF
from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.baselines.careers import STARTS
from jockey_env.baselines.formbook import RATED, Form, own
from jockey_env.baselines.racedays import Day, Named
from jockey_env.baselines.ratings import FORM, STAMINA
from jockey_env.baselines.tallies import key_of

Features = Iterator[tuple[str, Floats | Bools]]
OF_THE_RACE = "race_"
"""Begins the name of a feature that all of a race's runners share."""
UNDERSTOOD = {
    *("distance", "surface", "venue", "direction", "age_class", "condition", "grade", "weight_rule", "draw", "sex"),
    *("declared_runners", "carried_weight_tenths_kg", "layoff_weeks", "earned_prize", "age_days", "finish", "going"),
    *("abnormal", "last3f_tenths_sec", "margin_tenths_sec", "corner4_rank", "body_weight", "body_weight_change"),
    *(f"start_{name}" for name in REPEATED_FROM_CARD),
    *(f"{who}_{count}" for who in ("jockey", "trainer") for count in ("starts", "wins", "top3")),
}
"""The fields that have features of their own. Every other field gets those of its kind."""
LAST = (
    *("log_finish", "effort", "margin", "late", "early", "front", "figure", "late_figure", "strength", "surprise"),
    *("expected", "late_par", "field_late_par", "franked", "flow", "size", "gate", "going", "body_weight_change"),
)
RECENT = (
    *("log_finish", "score", "effort", "late", "late_of_best", "early", "front", "figure", "late_figure", "strength"),
    *("surprise", "late_par", "franked", "flow", "jockey_net", "jockey_mounts", "body_weight"),
)
USUAL = (
    *("log_finish", "won", "effort", "late_of_best", "front", "figure", "strength", "surprise", "expected", "level"),
    *("field_late_par", "franked", "jockey_net", "jockey_mounts", "body_weight"),
)
_BACK = np.arange(STARTS, dtype=np.float32)[:, None]


def further_fields(catalogue: Catalogue, days: Sequence[Day]) -> tuple[Field, ...]:
    """The fields beyond `UNDERSTOOD` that hold a value on some of these days, which share their columns."""

    def held(field: Field) -> bool:
        values = days[0].columns[field.key]
        if field.kind == "identity":
            return field.gate == "card" and bool(values.any())
        return not np.isnan(values).all()

    return tuple(each for each in catalogue if days and each.key not in UNDERSTOOD and held(each))


def features(form: Form, fields: Sequence[Field]) -> tuple[list[str], Floats]:
    """The names, and their values as (features, runners)."""
    reading = _Reading(form)
    with np.errstate(all="ignore"):
        named = dict(reading.all(fields))
        values = np.array([*named.values()], np.float32)
    values[np.isinf(values)] = np.nan
    return list(named), values


def _mean(values: Floats, weights: Floats, prior: float = 0) -> Floats:
    """The weighted mean of the known values of (..., starts, runners), with a weight of `prior` on 0."""
    known = values == values
    total = np.einsum("...sr,sr->...r", np.where(known, values, 0), weights)
    return total / (np.einsum("...sr,sr->...r", known.astype(np.float32), weights) + prior)


def _count(keys: Ints, among: Ints) -> Floats:
    among = np.sort(among)
    return (among.searchsorted(keys, "right") - among.searchsorted(keys)).astype(float)


class _Reading:
    """One card's features, by subject."""

    def __init__(self, form: Form) -> None:
        self.form, self.card, self.races, self.past = form, form.card, form.card.races, form.past
        self.now = form.now
        self.starts = form.totals["starts"]
        self.days_ago = np.fmin(form.card.index - form.past["day"], 10_000)
        # Where the surface is unknown, it is taken to be the same.
        self.same_surface = ~(np.abs(form.past["surface"] - form.now["surface"]) > 0)
        self.slowly_fading = 0.9**_BACK * np.exp(-self.days_ago / 700)
        self.quickly_fading = 0.65**_BACK * np.exp(-self.days_ago / 250)
        self.quickly_fading[~self.same_surface] *= 0.3

    def all(self, fields: Sequence[Field]) -> Features:
        subjects = (self.runs, self.likings, self.ratings, self.career, self.changes, self.runner, self.connections)
        for subject in (*subjects, self.pace, self.pedigree, self.race):
            yield from subject()
        for field in fields:
            yield from self.further(field)

    @cached_property
    def recent(self) -> Named:
        return self._means(RECENT, self.quickly_fading)

    @cached_property
    def usual(self) -> Named:
        return self._means(USUAL, self.slowly_fading)

    @cached_property
    def stretch(self) -> Floats:
        """The log of today's distance over each past one."""
        return np.log(self.now["distance"].astype(np.float32) / self.past["distance"])

    def runs(self) -> Features:
        past = self.past
        yield from ((f"last_{name}", past[name][0]) for name in LAST)
        yield from ((f"recent_{name}", values) for name, values in self.recent.items())
        yield from ((f"usual_{name}", values) for name, values in self.usual.items())
        for name in ("log_finish", "effort", "figure", "late", "front"):
            yield f"second_last_{name}", past[name][1]
        for name in ("figure", "front"):
            yield f"third_last_{name}", past[name][2]
        for name in ("score", "effort", "late_par"):
            yield f"best_{name}", np.fmax.reduce(past[name][:5])
        unlike = self.days_ago / 1000 + 0.7 * ~self.same_surface + 1.5 * np.fmax(np.abs(self.stretch), 0)
        yield "peak_figure", np.fmax.reduce(past["figure"] - unlike)
        yield "figure_spread", np.sqrt(_mean((past["figure"] - self.usual["figure"]) ** 2, self.slowly_fading))

    def likings(self) -> Features:
        """How much better than usual the horse has run in races like today's."""
        past, now, same = self.past, self.now, self.same_surface
        layoffs = np.log(np.where(np.isnan(past["gap"]), 150, past["gap"]) / now["gap"].astype(np.float32))
        going = np.where(now["surface"] == DIRT, self.card["forecast_dirt_going"], self.card["forecast_turf_going"])
        likeness = {
            "trip": np.fmax(np.exp(-((self.stretch / 0.15) ** 2)), 0) * same,
            "layoff": np.fmax(np.exp(-2 * layoffs**2), 0),
            "season": np.exp(2 * np.cos(self.days_ago * (2 * np.pi / 365.25)) - 2),
            "level": past["level"] >= now["level"],
            "going": ((past["going"] > 1) == (going > 1)) & (going > 0),
            "jockey": past["jockey"] == now["jockey"],
            **{name: (past[name] == now[name]) & same for name in ("venue", "direction")},
        }
        better = np.stack([past[name] - self.usual[name] for name in ("figure", "effort")])
        for name, like in likeness.items():
            weights = like * self.slowly_fading
            figure, effort = _mean(better, weights, prior=1)
            yield f"like_{name}_figure", figure
            yield f"like_{name}_effort", effort
            yield f"like_{name}_runs", np.log1p(weights.sum(axis=0))

    def ratings(self) -> Features:
        belief = self.form.belief
        yield from zip((f"rating_{name}" for name in RATED), belief.rating.T, strict=True)
        yield "rating_form", belief.mean[:, FORM, 0]
        yield "rating_stamina", belief.mean[:, STAMINA, 0] * belief.needs[:, STAMINA]
        yield "rating_doubt", np.sqrt(belief.variance)
        yield "rating_chance", self.races.log_softmax(1.5 * self.races.centred(belief.rating[:, 0]))

    def career(self) -> Features:
        totals, surface, prize = self.form.totals, self.now["surface"], self.now["prize"]
        on = [surface == TURF, surface == DIRT, surface == JUMPS]
        here = np.select(on, [totals["turf"], totals["dirt"], totals["jumps"]], self.starts)
        yield "debut", self.starts == 0
        yield "starts", np.log1p(self.starts)
        yield "wins", np.log1p(totals["wins"])
        yield "win_rate", (totals["wins"] + 0.2) / (self.starts + 3)
        yield "top3_rate", (totals["top3"] + 0.6) / (self.starts + 3)
        yield "surface_starts", np.log1p(here)
        yield "new_surface", (here == 0) & (self.starts > 0)
        yield "since_win", np.log(np.where(self.past["log_finish"] == 0, self.days_ago, 2000).min(axis=0))
        yield "prize", np.log1p(prize)
        yield "prize_a_start", np.log1p(prize / (self.starts + 1))
        yield "last_prize", np.log1p(np.maximum(prize - self.past["prize"][0], 0))

    def changes(self) -> Features:
        past, now = self.past, self.now
        yield "layoff", np.log(now["gap"])
        yield "short_layoff", np.log(np.minimum(now["gap"], 14))
        yield "previous_layoff", np.log(past["gap"][0])
        yield "busy", (self.days_ago < 90).sum(axis=0, dtype=float)
        yield "stretch", self.stretch[0]
        yield "unusual_trip", np.abs(_mean(self.stretch, self.slowly_fading))
        yield "surface_change", ~self.same_surface[0]
        yield "same_venue", past["venue"][0] == now["venue"]
        yield "class_rise", now["level"] - past["level"][0]
        yield "weight_rise", now["weight"] - past["weight"][0]
        yield "body_trend", past["body_weight"][0] - self.usual["body_weight"]

    def runner(self) -> Features:
        card = self.card
        yield "weight", self.now["weight"]
        yield "handicap_weight", self.races.centred(self.now["weight"]) * (card["weight_rule"] == 1)
        yield "gate", self.now["gate"]
        yield "number", card["number"] / self.races.spread(self.races.sizes)
        # In Japan the even numbers are loaded last, and wait least in the stalls.
        yield "even_number", card["number"] % 2 == 0
        yield "female", card["sex"] == 2
        yield "gelding", card["sex"] == 3
        yield "age", np.log(card["age_days"])

    def connections(self) -> Features:
        card, jockey, last_jockey = self.card, self.now["jockey"], self.past["jockey"][0]
        for who in ("jockey", "trainer"):
            yield f"{who}_win_rate", np.log((card[f"{who}_wins"] + 2) / (card[f"{who}_starts"] + 40))
            yield f"{who}_top3_rate", np.log((card[f"{who}_top3"] + 6) / (card[f"{who}_starts"] + 40))
            meeting = key_of(card["venue"], card[f"{who}_id"])
            yield f"{who}_runners", np.log(_count(meeting, meeting))
            yield f"{who}_net", self.form.records[who]["net"]
            yield f"{who}_mounts", self.form.records[who]["mounts"]
        yield "same_jockey", jockey == last_jockey
        yield "jockey_has_won", ((self.past["jockey"] == jockey) & (self.past["log_finish"] == 0)).any(axis=0)
        # A jockey who last rode several of the runners has chosen among them.
        last_rides = _count(key_of(card.race, jockey), key_of(card.race, last_jockey))
        yield "jockey_choice", np.where(np.isnan(jockey), 0, last_rides - (jockey == last_jockey))
        for name, record in self.form.records.items():
            yield f"{name}_extra", record["extra"]
            if name.startswith(("jockey", "trainer", "pair", "[")):
                yield f"{name}_score", record["score"]
            if name.startswith(("jockey", "trainer")):
                yield f"{name}_runs", np.log1p(record["runs"])

    def pace(self) -> Features:
        past, front = self.past, self.recent["front"]
        rivals_in_front = self.races.total(np.fmax(front - 0.65, 0))
        yield "contested_lead", self.races.centred(front) * (rivals_in_front - 0.5)
        yield "front_from_gate", self.races.centred(front) * (self.now["gate"] - 0.5)
        yield "last_effort_in_front", past["effort"][0] * (past["front"][0] - 0.5)
        yield "last_pace_in_front", past["field_late_par"][0] * (past["front"][0] - 0.5)

    def pedigree(self) -> Features:
        card = self.card
        for who in ("sire", "damsire"):
            turf_edge = card[f"{who}_turf_top2"] - card[f"{who}_dirt_top2"]
            yield f"{who}_surface", np.where(card["surface"] == DIRT, -turf_edge, turf_edge)
            yield f"{who}_trip", np.abs(np.log(card["distance"] / card[f"{who}_average_distance"]))

    def race(self) -> Features:
        now, size = self.now, self.races.spread(self.races.sizes)
        shared = {
            "dirt": now["surface"] == DIRT,
            "jumps": now["surface"] == JUMPS,
            "distance": np.where(now["surface"] == JUMPS, np.nan, np.log(now["distance"])),
            "level": now["level"],
            "age_class": self.card["age_class"],
            "size": size,
            "debuts": self.races.total(1.0 * (self.starts == 0)) / size,
            "experience": self.races.total(np.log1p(self.starts)) / size,
        }
        yield from ((OF_THE_RACE + name, values) for name, values in shared.items())

    def further(self, field: Field) -> Features:
        """For a field known only by its kind. Its scale is unknown too, so large values are compressed."""
        name = own(field)
        if field.kind == "identity":
            return
        if field.group == "race":
            yield OF_THE_RACE + name, np.arcsinh(self.now[name])
            return
        value = self.now[name] if field.gate == "card" else self.past[name][0]
        yield name, np.arcsinh(value)
        if field.kind == "number":
            yield f"{name}_unknown", np.isnan(value)
        if field.kind == "number" or field.group == "start":
            yield f"{name}_recent", np.arcsinh(_mean(self.past[name], self.quickly_fading))

    def _means(self, names: Sequence[str], weights: Floats) -> Named:
        return dict(zip(names, _mean(np.stack([self.past[name] for name in names]), weights), strict=True))
