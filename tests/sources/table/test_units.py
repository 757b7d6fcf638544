import pytest

from jockey_env.errors import InputError
from tests.sources.imported import everything
from tests.sources.table.made_up import LEAST, least, race, values


def in_order(archive):
    return everything(archive).sort_values("number")


def one_race(**columns):
    return least(races=1).assign(**columns)


@pytest.mark.parametrize(
    ("key", "given", "scale", "expected"),
    [("carried_weight_tenths_kg", 55.5, 10, 555), ("distance", 8, 200, 1600), ("body_weight", 1100, 0.5, 550)],
)
def test_a_column_in_another_unit_is_refused_until_it_has_a_scale(importer, key, given, scale, expected):
    table = one_race(**{key: given})
    with pytest.raises(InputError, match=f"the usual {key} is {given}, .* `scale`"):
        importer.frames(table)
    for factor, value in ((scale, expected), (1, given)):
        mapping = f'{LEAST}{key} = {{ column = "{key}", scale = {factor} }}'
        assert set(everything(importer.frames(table, mapping=mapping))[key]) == {value}


def test_a_field_with_its_own_unit_is_taken_as_it_is(importer):
    mapping = f'{LEAST}distance = "distance"\n[fields]\ndistance = {{ unit = "furlongs" }}'
    assert set(everything(importer.frames(one_race(distance=8), mapping=mapping))["distance"]) == {8}


def test_prizes_are_labelled_in_the_currency_of_the_mapping(importer):
    mapping, table = f'{LEAST}prize_won = "prize"', least().assign(prize=500)
    units = [
        importer.frames(table, mapping=currency + mapping).catalogue["earned_prize"].unit
        for currency in ("", 'currency = "GBP"')
    ]
    assert units == ["10,000 yen", "GBP"]


def test_fractional_odds_become_decimal(importer):
    archive = importer.frames(one_race(final_odds=["5/2", "EvsF", "100-30", "4/5JF"]))
    assert values(in_order(archive)["final_odds"]) == pytest.approx([3.5, 2, 13 / 3, 1.8])


def test_a_bare_number_among_fractional_odds_is_ambiguous(importer):
    with pytest.raises(InputError, match="'5' is no fraction"):
        importer.frames(one_race(final_odds=["5/2", "5", "7/2", "4/5"]))


def test_times_that_may_be_on_a_twelve_hour_clock_need_the_hour_at_which_racing_begins(importer):
    def order(table, mapping=None):
        archive = importer.frames(table, mapping=mapping)
        return everything(archive).drop_duplicates("race_id")["distance"].tolist()

    table = least().assign(date="2024-01-13", horse_id=lambda rows: rows["race_id"] + rows["horse_id"])
    table["distance"] = table["race_id"].map({"r0": 1000, "r1": 1100, "r2": 1200})
    bare = table.assign(post_minute=table["race_id"].map({"r0": "2:30", "r1": "12:30", "r2": "11:55"}))
    with pytest.raises(InputError, match=r"'2:30' may be on a 12-hour clock.*earliest_hour"):
        order(bare)
    for unclear in (bare.replace("12:30", "17:45"), bare.replace({"2:30": "230", "12:30": "1230", "11:55": "1155"})):
        with pytest.raises(InputError, match=r"'2:?30'"):
            order(unclear)
    mapping = LEAST + 'distance = "distance"\npost_minute = { column = "post_minute", earliest_hour = %d }'
    assert order(bare, mapping % 11) == order(bare.replace("2:30", "2:30 pm")) == [1200, 1100, 1000]
    assert order(bare, mapping % 0) == [1000, 1200, 1100]


@pytest.mark.parametrize(
    ("table", "mapping", "message"),
    [
        (one_race(age_years=2019), None, "the usual age_years is 2019"),
        (race(), None, "give --mapping netkeiba"),
        (one_race(venue="Ascot"), None, 'venue = { codes = { 1 = "Ascot" } }'),
        (one_race(), f'{LEAST}rating = "a"\ndistanse = "b"', r"give rating, distanse \(did you mean distance\?\):"),
    ],
)
def test_an_error_names_the_fix_that_fits(importer, table, mapping, message):
    with pytest.raises(InputError, match=message):
        importer.frames(table, mapping=mapping)


def test_a_mapping_without_columns_gives_the_settings_of_a_table_under_our_names(importer):
    file = importer.save(least().assign(prize_won="£5").to_csv(index=False).encode("cp1252"))
    with pytest.raises(InputError, match="read as cp932"):
        importer.files(file)
    file = importer.save(least().assign(prize_won=5, note="£ ").to_csv(index=False).encode("cp1252"))
    archive = importer.files(file, mapping='encodings = ["cp1252"]\ncurrency = "GBP"')
    assert (archive.manifest.source.currency, archive.catalogue["earned_prize"].unit) == ("GBP", "GBP")
