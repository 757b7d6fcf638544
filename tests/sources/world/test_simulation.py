"""The simulated world as a whole: one that was not used for tuning, of four years."""

import datetime as dt
import json
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from jockey_env.archive.catalogue import FIELDS
from jockey_env.archive.clock import date_of
from jockey_env.sources.world.making import make_world
from tests.sources.world.facts import all_entries, documented, facts, starters_of

CARD_FIELDS = [each.key for each in FIELDS if each.gate == "card" and each.kind != "identity"]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return make_world(tmp_path_factory.mktemp("world"), seed=2024, years=4)


@pytest.fixture(scope="module")
def entries(world):
    return all_entries(world)


@pytest.fixture(scope="module")
def starters(entries):
    starters = starters_of(entries)
    log_chance = np.log(starters.true_probability)
    extra = {
        "share_of_win": starters.won / starters.won.groupby(starters.race_id).transform("sum"),
        "strength": log_chance - log_chance.groupby(starters.race_id).transform("mean"),
    }
    return pd.concat([starters, pd.DataFrame(extra)], axis=1)


@pytest.fixture(scope="module")
def measured(entries):
    return facts(entries)


def within_race(values, race):
    return values - values.groupby(race).transform("mean")


def z_score(values, surprise, variance=None):
    """How far `values` go with `surprise`, in standard errors, if each surprise has that variance."""
    centred = (values - values.mean()).fillna(0)
    spread = np.sqrt((centred**2 * (surprise.var() if variance is None else variance)).sum())
    return (centred * surprise).sum() / max(spread, 1e-9)


def test_the_world_is_as_close_to_japan_as_the_docs_say(measured):
    table = documented()
    assert list(table.index) == list(measured.index)
    assert measured.value[~((measured.value - table.japan).abs() <= table.within)].to_dict() == {}


def test_the_docs_give_japans_real_figures(measured, shared):
    real = json.loads((shared / "data" / "jra_facts.json").read_text())
    wanted = [reduce(dict.get, place.split("/"), real) for place in measured.place]
    assert documented().japan.tolist() == pytest.approx(wanted, rel=0.005, abs=0.00005)


def test_the_closing_market_is_as_sharp_as_a_real_one(measured):
    assert 0.62 <= measured.value["Closing market: log gain"] <= 0.72
    assert 0.30 <= measured.value["Closing market: Top-1"] <= 0.36
    assert -0.25 <= measured.value["Flat WIN ROI: favourite"] <= -0.15


def test_a_world_says_that_it_is_simulated_and_has_every_field(world):
    assert world.label == "custom world (simulated data), 97 of 97 fields"


def test_every_field_varies_and_uses_the_catalogues_codes(entries):
    for field in FIELDS:
        values = set(entries[field.key].dropna().unique())
        assert len(values) > 1, field.key
        assert not field.codes or values <= set(field.codes), field.key


def test_a_world_holds_the_default_window_and_months_after_it(world):
    days = [date_of(day) for day in world.race_days]
    assert days[days.index(dt.date(2024, 1, 6)) + 9] == dt.date(2024, 2, 3)
    assert (days[0], days[-1]) == (dt.date(2020, 7, 4), dt.date(2024, 6, 30))


def test_true_chances_lie_on_the_starters_and_sum_to_one(entries, starters):
    assert starters.groupby("race_id").true_probability.sum().to_numpy() == pytest.approx(1, abs=1e-12)
    assert (starters.true_probability > 0).all()
    assert (entries.true_probability.drop(starters.index) == 0).all()


@pytest.mark.parametrize("among", ["surface < 3", "surface == 3", "n < declared_runners"])
def test_true_chances_are_calibrated_even_where_horses_fall_or_are_scratched(starters, among):
    chosen = starters.query(among)
    bands = chosen.groupby(pd.cut(chosen.true_probability, [0, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1]))
    expected, won = bands.true_probability.sum(), bands.share_of_win.sum()
    assert chi2.sf(((won - expected) ** 2 / expected).sum(), len(expected) - 1) > 0.001


def test_no_card_field_or_gap_knows_more_of_the_winner_than_the_truth_does(starters):
    chance = starters.true_probability
    surprise, variance = starters.share_of_win - chance, chance * (1 - chance)
    for key in CARD_FIELDS:
        for values in (starters[key], starters[key].isna()):
            assert abs(z_score(values, surprise, variance)) < 4.5, key
    assert abs(z_score(starters.corner4_rank, surprise, variance)) > 4.5


def test_nothing_known_before_a_race_tells_who_will_be_scratched(entries):
    scratched = entries.abnormal.isin([1, 2])
    for key in [*CARD_FIELDS, "expert_odds", "pre_race_odds"]:
        for values in (entries[key], entries[key].isna()):
            assert abs(z_score(values, scratched - scratched.mean())) < 4.5, key
    assert entries.final_odds[scratched].isna().all()


def test_each_opinion_is_better_than_the_one_before(starters):
    def expected_log_score(weights):
        share = weights / weights.groupby(starters.race_id).transform("sum")
        return (starters.true_probability * np.log(share)).sum() / starters.race_id.nunique()

    opinions = [1 / starters[f"{name}_odds"] for name in ("expert", "pre_race", "final")]
    assert (np.diff([expected_log_score(each) for each in [*opinions, starters.true_probability]]) > 0.03).all()


@pytest.mark.parametrize(
    ("key", "sign"),
    [
        *((key, 1) for key in ("earned_prize", "card_body_weight", "jockey_wins", "trainer_wins")),
        *((key, 1) for key in ("sire_turf_top2", "damsire_dirt_top2")),
        *((key, -1) for key in ("late_time", "partner_result", "rest_reason")),
    ],
)
def test_fields_carry_the_signal_that_they_would_in_life(starters, key, sign):
    assert sign * z_score(within_race(starters[key], starters.race_id), starters.strength) > 4


def test_a_short_break_is_better_than_none_or_a_long_one(starters):
    others = starters[starters.groupby("horse_id").finish.shift().between(4, 8)]
    none, short, long = others.strength.groupby(pd.cut(others.layoff_weeks, [-1, 0, 8, 20, 200])).mean().iloc[[0, 1, 3]]
    assert short > max(none, long) + 0.1


def test_a_horse_that_met_trouble_is_better_than_its_result(starters):
    last = starters.groupby("horse_id")[["finish", "trouble"]].shift()
    beyond_its_result = starters.strength - starters.strength.groupby(last.finish).transform("mean")
    assert beyond_its_result[last.trouble > 0].mean() > 0.05


def test_the_draw_bias_of_a_venue_drifts_from_year_to_year(starters):
    turf = starters[starters.surface == 1]
    # Less the market's view, which takes out the horses' merits and with them most of the noise.
    overlooked = within_race(np.log(turf.true_probability * turf.expert_odds), turf.race_id)
    terms = (within_race(turf.number, turf.race_id) * overlooked).groupby([turf.venue, turf.date.dt.year])
    bias, precision = terms.mean(), terms.size() / terms.var()
    usual = (bias * precision).groupby("venue").transform("sum") / precision.groupby("venue").transform("sum")
    assert chi2.sf((precision * (bias - usual) ** 2).sum(), len(bias) - 10) < 0.001


def test_nobody_is_in_two_places_at_once(entries):
    assert not entries.duplicated(["race_id", "jockey_id"]).any()
    assert entries.groupby(["date", "jockey_id"]).venue.nunique().max() == 1
    assert entries.groupby("horse_id").date.diff().min() >= pd.Timedelta(days=5)


def test_a_card_agrees_with_the_horses_past(starters):
    past = starters.groupby("horse_id")
    gap = past.date.diff().dt.days.dropna()
    assert (past.age_days.diff().dropna() == gap).all()
    assert ((7 * (starters.layoff_weeks[gap.index] + 1) - gap).abs() <= 2).all()
    paid = past.finish.shift()[gap.index] <= 5
    assert ((past.earned_prize.diff()[gap.index] > 0) == paid).all()
    assert (past.body_weight.diff()[gap.index] == starters.body_weight_change[gap.index]).all()


def test_races_are_run_by_horses_that_qualify(starters):
    flat = starters[starters.surface < 3]
    assert flat.layoff_weeks[flat.condition == 1].isna().all()
    assert (flat.class_prize[flat.condition <= 3] == 0).all()
    age = flat.date.dt.year - (flat.date - pd.to_timedelta(flat.age_days, "D")).dt.year
    ages = age[flat.date.dt.day_of_year > 1].groupby(flat.age_class).agg(["min", "max"])
    assert ages["min"].tolist() == [2, 3, 3, 4]
    assert ages["max"].tolist()[:2] == [2, 3]


def test_brackets_are_drawn_as_in_japan(entries):
    brackets = entries.groupby(["declared_runners", "number"]).draw.first()
    assert brackets[7].tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert brackets[10].tolist() == [1, 2, 3, 4, 5, 6, 7, 7, 8, 8]
    assert brackets[17].tolist() == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 8, 8]


def test_dividends_go_to_the_placed_and_a_lone_winner_pays_its_odds(entries, starters):
    assert (entries.win_dividend.notna() == entries.won).all()
    assert (entries.place_dividend.notna() == (entries.finish <= np.where(entries.declared_runners >= 8, 3, 2))).all()
    alone, level = starters[starters.share_of_win == 1], starters[starters.share_of_win == 0.5]
    assert alone.win_dividend.to_numpy() == pytest.approx(100 * alone.final_odds.to_numpy())
    assert len(level) and (level.win_dividend < 100 * level.final_odds).all()
    assert entries[["win_dividend", "place_dividend"]].min().min() >= 100


def test_the_odd_race_is_cancelled_and_has_a_card_but_no_result(world, entries):
    assert 0 < (~world.index.race_decided).mean() < 0.005
    cancelled = entries[~entries.won.groupby(entries.race_id).transform("any")]
    assert cancelled[["finish", "abnormal", "final_odds", "going"]].isna().all(axis=None)
    assert cancelled[["distance", "pre_race_odds"]].notna().all(axis=None)
