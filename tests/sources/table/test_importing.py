import numpy as np
import pandas as pd
import pytest

from jockey_env.archive.cards import Columns
from jockey_env.errors import InputError
from jockey_env.sources.table.importing import from_frame
from tests.sources.imported import everything
from tests.sources.table.made_up import LEAST, card_gate, least, payouts, race, values, view_at
from tests.toy import KEY, toy_table, write


def test_a_netkeiba_race_gets_jrdb_codes_and_units(importer):
    table = everything(importer.frames(race(), payouts(), mapping="netkeiba"))
    heading = {"distance": 1600, "surface": 1, "direction": 2, "course_layout": 2, "age_class": 13, "condition": 20}
    heading |= {"weight_rule": 2, "grade": 2, "venue": 5, "declared_runners": 5, "going": 2}
    assert {key: table[key][0] for key in heading} == heading
    runners = {
        "number": [1, 2, 3, 4, 5],
        "draw": [1, 1, 2, 2, 3],
        "sex": [2, 1, 1, 1, 3],
        "age_days": [1461, 1096, 1096, 1096, 3652],
        "carried_weight_tenths_kg": [540, 560, 555, 560, 570],
        "finish": [2, None, 1, None, 3],
        "abnormal": [0, 3, 0, 1, 5],
        "margin_tenths_sec": [3, None, 3, None, 0],
        "last3f_tenths_sec": [350, None, 342, None, 339],
        "corner4_rank": [1, None, 3, None, 10],
        "body_weight": [430, 470, 466, None, 502],
        "body_weight_change": [4, 2, -12, None, 0],
        "final_odds": [2.1, 45, 12.5, None, 3.4],
        "win_dividend": [None, None, 1250, None, None],
        "place_dividend": [110, None, 310, None, None],
    }
    assert {key: values(table[key]) for key in runners} == runners


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ({"コース": "芝右 内2周3600m"}, {"distance": 3600, "direction": 1, "course_layout": 1}),
        ({"コース": "芝直線1000m"}, {"direction": 3}),
        ({"コース": "ダ右1200m", "馬場": "ダート : 不良"}, {"surface": 2, "going": 4}),
        (
            {"コース": "障芝 ダート3000m", "条件": "障害4歳以上未勝利 (定量)", "馬場": "芝 : 良 ダート : 重"},
            {"surface": 3, "direction": 9, "course_layout": 3, "age_class": 20, "last3f_tenths_sec": None, "going": 1},
        ),
        ({"条件": "3歳500万下 (馬齢)", "レース名": "3歳500万下"}, {"condition": 5, "age_class": 12, "grade": None}),
        ({"条件": "4歳以上1600万下 (ハンデ)", "レース名": "試し特別"}, {"condition": 16, "grade": 5, "weight_rule": 1}),
        ({"条件": "2歳オープン (馬齢)", "レース名": "試し2歳S(GIII)"}, {"age_class": 11, "grade": 3}),
        ({"レース名": "試し大障害(J.G1)"}, {"grade": 1}),
        ({"レース名": "試しS(L)"}, {"grade": 6}),
    ],
)
def test_netkeiba_headings_are_decoded(importer, heading, expected):
    first = everything(importer.frames(race(**heading), mapping="netkeiba")).iloc[0]
    assert dict(zip(expected, values(first[list(expected)]), strict=True)) == expected


def test_the_command_prints_the_receipt(cli, importer):
    results, paid = (importer.save(each.to_csv(index=False)) for each in (pd.concat([race(), race()[:2]]), payouts()))
    status, output, _ = cli("import", "table", results, paid, "--mapping", "netkeiba", "--out", importer.path())
    assert status == 0
    for line in ("2: identical duplicate rows", "1: rows whose 券種", "unmapped columns, left out: 天候"):
        assert line in output


def test_a_failed_import_leaves_no_archive_and_no_key(cli, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    status, _, errors = cli(
        "import", "table", tmp_path / "t.csv", "--out", tmp_path / "o", "--key-file", tmp_path / "k"
    )
    assert (status, "lacks race_id" in errors) == (2, True)
    assert [each.name for each in tmp_path.iterdir()] == ["t.csv"]


def test_a_frame_under_our_names_is_written_as_it_is(tmp_path):
    table = toy_table(weeks=2).assign(layoff_weeks=2)
    (tmp_path / "key").write_bytes(KEY)
    imported = from_frame(table.set_index(["race_id", "number"]), tmp_path / "a", key_file=tmp_path / "key")
    assert imported.manifest.checksums == write(table, tmp_path / "b").manifest.checksums


def test_five_columns_and_forty_runners_will_do(importer):
    assert importer.frames(least(runners=40)).shape == (1, 40)


def test_tables_under_our_names_are_joined(importer):
    whole = least().assign(distance=lambda table: table["race_id"].map({"r0": 1200, "r1": 1400, "r2": 1600}))
    parts = [whole[["race_id", *columns]] for columns in (["number", "horse_id"], ["number", "finish"])]
    joined = importer.frames(whole[["race_id", "date", "distance"]].drop_duplicates(), *parts)
    assert joined.manifest.fingerprint == importer.frames(whole).manifest.fingerprint


def test_codes_may_be_given_by_their_meaning(importer):
    first = everything(importer.frames(least().assign(surface="Dirt", condition="OP", rolling=True))).iloc[0]
    assert first[["surface", "condition", "rolling"]].tolist() == [2, 20, 1]


def test_the_printed_mapping_imports_the_table_that_did_not_match(importer):
    table = least().set_axis(["Race", "Race Date", "Horse No", "Horse", "Pos"], axis=1).assign(**{'a "b"': 1})
    with pytest.raises(InputError, match=r'Its columns are: "Race", "Race Date"') as refused:
        importer.frames(table)
    starter = "[columns]" + str(refused.value).split("[columns]")[1]
    assert importer.frames(table, mapping=starter).manifest.checksums == importer.frames(least()).manifest.checksums


def test_a_table_of_the_wrong_kind_is_not_passed_over(importer):
    with pytest.raises(InputError, match="table 2 lacks 上り, which the table of entries"):
        importer.frames(race(), race("2").drop(columns="上り"), mapping="netkeiba")


def test_own_fields_reach_observations_at_their_gates(importer):
    mapping = f"""{LEAST}rating = {{ column = "Rating", scale = 0.5 }}
        stride = "stride"
        owner = "owner"
        venue = "course"
        [fields]
        rating = {{ group = "runner", gate = "card" }}
        stride = {{ group = "start", gate = "result", unit = "cm" }}
        owner = {{ group = "runner", gate = "card", identity = true }}
        venue = {{ codes = {{ 1 = "Ascot", 2 = "York" }} }}"""
    archive = importer.frames(least().assign(Rating=150, stride=710, owner="A Stud", course="YORK"), mapping=mapping)
    view = view_at(archive, card_gate(archive, "2024-01-14"))
    columns = Columns(archive.catalogue, ["rating", "stride", "venue"])
    shown = dict(zip(columns.names, columns.observation(view)["cards"][0, 0], strict=True))
    assert shown == {"venue": 2, "rating": 75, "start1_stride": 710, "start1_days_since": 1}
    assert values(view.entries()["stride"]) == [710] * 4 + [None] * 4
    assert view.entries()["owner"].nunique() == 1
    assert archive.catalogue["start_venue"].codes == {1: "Ascot", 2: "York"}


def test_a_race_may_be_named_by_several_columns(importer):
    table = least(races=2).assign(date="2024-01-13", course=lambda table: table["race_id"], race_id=1)
    archive = importer.frames(table, mapping=LEAST.replace('= "race_id"', '= ["course", "race_id"]'))
    assert archive.shape == (2, 4)


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        (LEAST + 'distanse = "d"', "did you mean distance"),
        (LEAST.replace('finish = "finish"', ""), "no column is mapped to finish"),
        (LEAST + 'x = "d"\n[fields.x]\ngroup = "runner"', "needs a group and a gate"),
        (LEAST + 'x = "d"\n[fields.x]\ngroup = "runner"\ngate = "review"', "card gate"),
        (LEAST + 'body_weight = "d"\n[fields.body_weight]\ngate = "card"', "belongs to the start group"),
        (LEAST + 'draw = { column = "d", pattern = "(" }', "regular expression"),
        (LEAST + 'draw = { column = "d", pattern = "x" }', "exactly one group"),
        (LEAST + 'final_odds = "d"\nclass_prize = "D"', "class_prize would show final_odds"),
        (LEAST + '[[join]]\nname = "more"\ncolumns = { draw = "d" }', "to join on"),
        ('encodings = ["klingon"]' + LEAST, "not a text encoding"),
        (LEAST + "draw =", "is not TOML"),
        ("netkeba", "give hkjc, netkeiba or a TOML file"),
    ],
)
def test_a_wrong_mapping_is_explained(importer, mapping, message):
    with pytest.raises(InputError, match=message):
        importer.frames(least().assign(d=1), mapping=mapping)


def test_conflicting_duplicates_name_both_rows(importer):
    with pytest.raises(InputError, match=r"table 1, row 1 and table 2, row 1 are both .* differ in final_odds"):
        importer.frames(race(), race()[:1].assign(単勝="9.9"), mapping="netkeiba")


def test_conflicting_payouts_are_an_error(importer):
    with pytest.raises(InputError, match="differ in win_dividend"):
        importer.frames(race(), payouts(), payouts().assign(払戻="100"), mapping="netkeiba")


def test_races_with_no_date_and_non_starters_with_no_number_are_counted(importer):
    table = least()
    table.loc[table["race_id"] == "r2", "date"] = None
    table.loc[table["finish"].idxmax(), ["number", "finish"]] = np.nan
    left_out = importer.frames(table).manifest.receipt.left_out
    assert left_out == {"rows of 1 races with no date": 4, "non-starters with no number": 1}


@pytest.mark.parametrize("key", ["race_id", "date", "number", "horse_id"])
def test_a_starter_is_never_dropped_from_its_race(importer, key):
    table = least()
    table.loc[2, key] = None
    with pytest.raises(InputError, match=f"row 3 has no {key}"):
        importer.frames(table)


def test_absent_payouts_are_noted(importer):
    notes = importer.frames(race(), race("2"), payouts(), mapping="netkeiba").manifest.receipt.notes
    assert "1 races with a winner have no win dividend" in notes
    assert "no table of win payouts" in "".join(importer.frames(race(), mapping="netkeiba").manifest.receipt.notes)


def test_a_price_of_zero_is_no_price(importer):
    zeros, blanks = (
        importer.frames(least(races=1).assign(final_odds=[2, 3, 4, none], win_dividend=[200, none, none, none]))
        for none in (0, None)
    )
    assert zeros.manifest.fingerprint == blanks.manifest.fingerprint


def test_a_mapping_that_is_no_name_or_path_is_refused(importer):
    with pytest.raises(InputError, match="not a dict"):
        importer.frames(least(), mapping={"columns": {}})
