"""What a student of form remembers. It learns each race in two steps, as its result and its review come out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jockey_env.archive.catalogue import Field
from jockey_env.arrays import Bools, Floats, Ints
from jockey_env.baselines.careers import Careers
from jockey_env.baselines.logit import Races
from jockey_env.baselines.merits import placings, running
from jockey_env.baselines.racedays import Day, Named
from jockey_env.baselines.ratings import Belief, Ratings
from jockey_env.baselines.tallies import Par, Record, Register, Tallies, with_room

RATED = {"margin": 1.5, "score": 1.0, "late": 1.2, "early": 1.2}
"""The merits that have a rating, and what brings each to the ratings' scale."""
RECORDS = {
    "jockey": Record(("jockey_id",), 500, 80),
    "trainer": Record(("trainer_id",), 700, 80),
    "jockey_lately": Record(("jockey_id",), 50, 40),
    "trainer_lately": Record(("trainer_id",), 50, 25),
    "pair": Record(("jockey_id", "trainer_id"), 700, 30),
    "jockey_surface": Record(("jockey_id", "surface"), 700, 80),
    "trainer_surface": Record(("trainer_id", "surface"), 1000, 80),
    "jockey_venue": Record(("jockey_id", "venue")),
    "trainer_venue": Record(("trainer_id", "venue")),
    "jockey_stage": Record(("jockey_id", "(stage)"), 1000, 60),
    "trainer_stage": Record(("trainer_id", "(stage)"), 1500, 30),
    "trainer_layoff": Record(("trainer_id", "(layoff)"), 1500, 60),
    "trainer_age": Record(("trainer_id", "age_class"), 1000, 60),
    "draw_course": Record(("draw", "venue", "surface", "distance"), 2000, 200),
    "draw_lately": Record(("(side)", "venue", "surface"), 8),
    "draw_rail": Record(("(side)", "surface", "course_variant", "turf_inner"), 2000, 200),
    "age_class": Record(("(age)", "age_class", "condition"), 2000, 200),
    # Seasons have no dates here, but a short memory follows them: mares do better in summer, and the young catch up.
    "age_lately": Record(("(age)", "age_class"), 45, 200),
    "sex_lately": Record(("sex", "surface"), 45, 200),
    "class_move": Record(("(last level)", "(last finish)", "condition"), 2000, 200),
    "venue_move": Record(("(last venue)", "venue", "surface"), 2000, 200),
    "sex_trip": Record(("sex", "surface", "(trip)"), 2000),
}
TALLIED = ("runs", "score", "net", "extra", "mounts")
"""`mounts` is the horses' rating against their fields, `net` the score less that, and `extra` what is left after
the jockey's and the trainer's `net` too."""
CONTEXT = {
    **{name: name for name in ("distance", "surface", "venue")},
    "level": "condition",
    "weight": "carried_weight_tenths_kg",
}
"""Facts of the card that the review repeats, and their fields."""
REVIEWED = ("body_weight", "body_weight_change", "going")
FACTS = (
    *("day", "race", "direction", "prize", "gate", "jockey", *CONTEXT, "gap", "jockey_net", "jockey_mounts"),
    *("size", "score", "log_finish", "won", "effort", "margin", "late", "late_of_best", "early", "front"),
    *("figure", "late_figure", "strength", "surprise", "expected", "late_par", "field_late_par", "flow", *REVIEWED),
)
WORKOUT_TIMES = ("early_time", "middle_time", "late_time")


@dataclass(frozen=True)
class Form:
    """What the formbook held on a card's runners when the card came out."""

    card: Day
    now: Named
    past: Named
    """Facts of the latest runs, as (starts, runners), newest first."""
    totals: Named
    belief: Belief
    records: dict[str, Named]
    places: Ints


@dataclass(frozen=True)
class _Unreviewed:
    """A day's starters, between the result and the review."""

    horses: Ints
    runs: Ints
    """Each horse's rows in `Careers`: this run, then those before it."""
    placings: Named
    help: Floats
    """The part of the score that jockey and draw were expected to give."""


def own(field: Field) -> str:
    """The name under which a further field is kept, which no name of ours can clash with."""
    return f"[{field.key}]"


class Formbook:
    """Follows the days in order, so a training race and a race to forecast are looked up by the same code.

    `fields` are further fields, of which it knows only the kind: it keeps their values, and a record by each code.
    """

    def __init__(self, fields: Sequence[Field]) -> None:
        self.fields = fields
        self.carded: int | None = None
        self.reviewed: int | None = None
        """The last days whose card and whose review it has read."""
        self._resulted: int | None = None
        self._kept = [each for each in fields if each.kind != "identity" and each.group != "race"]
        self._records = RECORDS | {name: record for each in fields for name, record in _records_by(each)}
        self._tallies = Tallies([*self._records.values()], len(TALLIED) - 1)
        self._careers = Careers([*FACTS, *map(own, self._kept)])
        self._ratings = Ratings(len(RATED))
        self._jockeys = Register()
        self._late_par = Par("start_venue", "start_surface", "start_distance", "going")
        self._workout_pars = {
            each: Par("course_type", "furlongs", "effort") for each in fields if each.key in WORKOUT_TIMES
        }
        self._franked = np.zeros(1)
        """By race, from 1: how its runners have done since, against their ratings."""
        self._forms: dict[int, Form] = {}
        self._unreviewed: dict[int, _Unreviewed] = {}

    def follow(self, days: list[Day]) -> Iterator[tuple[Day, Form]]:
        """Each new day with its card's form. `days` must reach back to the first day that is not yet `reviewed`."""
        results, reviews = _after(self._resulted, days)[::-1], _after(self.reviewed, days)[::-1]
        for today in _after(self.carded, days):
            while results[-1] is not today:
                self._learn_result(results.pop())
            while reviews[-1].race[0] < today.reviewed:
                self._learn_review(reviews.pop())
            self.carded = today.index
            if len(today.card):
                self._forms[today.index] = self._look_up(today.card)
                yield today, self._forms[today.index]

    def _look_up(self, card: Day) -> Form:
        horses = self._careers.find(card["horse_id"])
        past, totals = self._careers.past(horses), self._careers.totals(horses)
        franked = self._franked[np.fmax(past["race"], 0).astype(np.intp)].astype(np.float32)
        past["franked"] = np.where(np.isnan(past["strength"]), np.nan, franked)
        now = self._context(card) | {"gap": card.index - past["day"][0]}
        now |= {own(each): card[each.key] for each in self.fields if each.gate == "card"}
        for field, par in self._workout_pars.items():
            now[own(field)] = par.compare(card.__getitem__, card.index, card[field.key])
        keys = _bands(card, now, past, totals)
        keys |= {each.key: past[own(each)][0] for each in self._kept if each.group == "start"}
        places = self._tallies.places(lambda name: keys[name] if name in keys else card[name])
        tables = zip(self._records, self._tallies.read(places, card.index), strict=True)
        records = {name: dict(zip(TALLIED, table, strict=True)) for name, table in tables}
        now |= {"jockey_net": records["jockey"]["net"], "jockey_mounts": records["jockey"]["mounts"]}
        belief = self._ratings.believe(horses, card.index, card["surface"], card["distance"])
        return Form(card, now, past, totals, belief, records, places)

    def _context(self, day: Day) -> Named:
        widest = day.races.spread(np.fmax.reduceat(day["draw"], day.races.first))
        return {name: day[key] for name, key in CONTEXT.items()} | {
            "day": np.full(len(day), float(day.index)),
            "race": day.race + 1.0,
            "direction": day["direction"],
            "prize": day["earned_prize"],
            "gate": (day["draw"] - 1) / np.maximum(widest - 1, 1),
            "jockey": np.where(day["jockey_id"], self._jockeys.places(day["jockey_id"]), np.nan),
        }

    def _learn_result(self, day: Day) -> None:
        self._resulted, ran, placed = day.index, day.ran, placings(day)
        self._franked = with_room(self._franked, int(day.race[-1]) + 2)
        horses = self._careers.find(day["horse_id"][ran])
        runs = self._careers.add(horses, day["finish"][ran], day["surface"][ran])
        self._careers.write(runs[:, 0], _only(ran, self._context(day) | placed | self._released(day, "result")))
        help_ = np.zeros(len(day))
        if form := self._forms.pop(day.index, None):
            carded = slice(len(form.card))
            names = ["gap", "jockey_net", "jockey_mounts", *(own(each) for each in self._kept if each.gate == "card")]
            noted = _only(ran[carded], {name: form.now[name] for name in names})
            self._careers.write(runs[: ran[carded].sum(), 0], noted)
            self._tally(form, placed["score"][carded])
            help_[carded] = form.now["jockey_net"] + form.records["draw_course"]["extra"]
        self._unreviewed[day.index] = _Unreviewed(horses, runs, placed, help_[ran])

    def _tally(self, form: Form, score: Floats) -> None:
        races = form.card.races
        mounts = races.centred(np.where(np.isnan(score), np.nan, form.belief.rating[:, 1]))
        connections = races.centred(form.records["jockey"]["net"] + form.records["trainer"]["net"])
        self._tallies.add(form.places, form.card.index, [score, score - mounts, score - mounts - connections, mounts])

    def _learn_review(self, day: Day) -> None:
        self.reviewed, ran, waiting = day.index, day.ran, self._unreviewed.pop(day.index)
        if not ran.any():
            return
        facts = running(day, waiting.placings["size"]) | self._released(day, "review")
        facts |= {name: day[f"start_{key}"] for name, key in CONTEXT.items()} | {name: day[name] for name in REVIEWED}
        quicker = self._late_par.compare(day.__getitem__, day.index, day["last3f_tenths_sec"] / 10)
        facts |= {"late_par": np.arcsinh(quicker), "field_late_par": quicker - day.races.centred(quicker)}
        facts, races = _only(ran, facts | {"score": waiting.placings["score"]}), Races(day.race[ran])
        # How much the race favoured the runner's place in it: some go to those in front, some to those behind.
        front = races.centred(facts["front"])
        favour = races.total(front * np.nan_to_num(facts["score"])) / races.spread(races.sizes)
        facts["flow"] = np.where(np.isnan(facts["front"]), np.nan, front * (favour - 0.12))
        self._careers.write(waiting.runs[:, 0], facts | self._rate(day.index, waiting, facts, races))

    def _rate(self, day: int, waiting: _Unreviewed, facts: Named, races: Races) -> Named:
        belief = self._ratings.believe(waiting.horses, day, facts["surface"], facts["distance"])
        shown = np.column_stack([scale * facts[name] for name, scale in RATED.items()])
        # Where margins are unknown, the finishing order stands in.
        shown[:, 0] = np.where(np.isnan(shown[:, 0]), shown[:, 1], shown[:, 0])
        shown[:, :2] -= waiting.help[:, None]
        strength, surprise = self._ratings.update(waiting.horses, day, belief, races, shown)
        earlier = waiting.runs[:, 1:4]
        credit = surprise[:, :1] * [1, 0.6, 0.36] / self._careers.fact("size", earlier)
        np.add.at(self._franked, np.fmax(self._careers.fact("race", earlier), 0).astype(np.intp), np.nan_to_num(credit))
        return {
            "figure": shown[:, 0] + strength[:, 0],
            "late_figure": shown[:, 2] + strength[:, 2],
            "strength": strength[:, 0],
            "surprise": surprise[:, 0],
            "expected": races.centred(belief.rating[:, 0]),
        }

    def _released(self, day: Day, gate: str) -> Named:
        return {own(each): day[each.key] for each in self._kept if each.gate == gate}


def _bands(card: Day, now: Named, past: Named, totals: Named) -> dict[str, NDArray]:
    """What records are kept by, besides fields. Unknown falls above the last bound."""
    return {
        "(trip)": np.digitize(card["distance"], [1350, 1650, 1950, 2250]),
        "(stage)": np.digitize(totals["starts"], [1, 2, 5, 15]),
        "(layoff)": np.digitize(now["gap"], [18, 45, 100, np.inf]),
        "(side)": np.digitize(now["gate"], [0.3, 0.7]),
        "(age)": card["age_days"] // 180,
        "(last level)": past["level"][0],
        "(last finish)": np.digitize(past["log_finish"][0], np.log([1.5, 3.5, 5.5, 9.5, np.inf])),
        "(last venue)": past["venue"][0],
    }


def _records_by(field: Field) -> Iterator[tuple[str, Record]]:
    if field.kind == "identity":
        for fact in ("surface", "(trip)", "(stage)"):
            yield f"{own(field)}_{fact.strip('()')}", Record((field.key, fact), 2000)
    elif field.kind == "code" and field.group != "race":
        yield f"{own(field)}_record", Record((field.key,), 2000, 200)


def _after(index: int | None, days: list[Day]) -> list[Day]:
    return [day for day in days if index is None or day.index > index]


def _only(rows: Bools, facts: Named) -> Named:
    return {name: values[rows] for name, values in facts.items()}
