import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jockey_env.archive.pseudonyms import pseudonyms
from jockey_env.archive.store import open_archive
from jockey_env.archive.view import View
from jockey_env.benchmarks.speed.jrdb_files import Scribe, made_up, payouts_of
from jockey_env.errors import InputError
from jockey_env.sources.jrdb.importing import import_jrdb
from jockey_env.sources.jrdb.layouts import HORSE, JOCKEY, LAYOUTS, RACE
from jockey_env.sources.jrdb.records import read_records
from jockey_env.sources.unpack import Member, files_at
from tests.sources.imported import everything
from tests.sources.test_unpack import tarred, zipped
from tests.toy import KEY

FIRST, LAST = "230107", "230114"
"""Of four days, each with two races of five runners."""


@pytest.fixture(scope="module")
def scribe(shared):
    return Scribe(shared / "jrdb" / "layouts.tsv")


@pytest.fixture(scope="module")
def originals():
    return made_up(2023, days=4, races=2, runners=5)


@pytest.fixture
def tables(originals):
    return {series: table.astype(object).reset_index(drop=True) for series, table in originals.items()}


@pytest.fixture(scope="module")
def load(scribe, tmp_path_factory):
    """Imports tables, and files given as a dict of bytes by name."""

    def load(tables, files=None):
        folder = tmp_path_factory.mktemp("jrdb")
        (folder / "key").write_bytes(KEY)
        scribe.write(tables, folder / "in")
        for name, data in (files or {}).items():
            (folder / "in" / name).write_bytes(data)
        try:
            return import_jrdb([folder / "in"], folder / "out", folder / "key")
        except InputError:
            assert {each.name for each in folder.iterdir()} == {"in", "key"}
            raise

    return load


@pytest.fixture(scope="module")
def clean(load, originals):
    """Its rows are in the order of `tables`."""
    return load(originals)


@pytest.fixture(scope="module")
def files(scribe, originals):
    return dict(scribe.files(originals))


def told(archive):
    receipt = archive.manifest.receipt
    return "\n".join([*receipt.notes, *(f"{count}: {reason}" for reason, count in receipt.left_out.items())])


def without(tables, *series):
    return {name: table for name, table in tables.items() if name not in series}


def provisional(results):
    later = ["idm", "win_dividend", "place_dividend", "first_600m_time", "running_style", "slow_break_adjustment"]
    return results.drop(columns=later)


def test_the_free_samples_give_the_expected_values(shared, tmp_path):
    folder = shared / "jrdb" / "samples"
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    for name in ("BAC080913", "CYB081018", "KAB080913", "KYI150801", "SED080913", "UKC020908"):
        records = read_records(files_at(folder / "free" / f"{name}.txt"))
        assert len(records.series[name[:3]]["date"]) == expected["files"][f"free/{name}.txt"]["records"]

    day = expected["days"]["2008-09-13"]
    records = read_records(files_at(folder / "repacked"))
    sed = pd.DataFrame(records.series["SED"])
    race = [records.names[RACE][int(each)] for each in sed["race"]]
    sed = sed.assign(race=race).set_axis([f"{key}{n:02.0f}" for key, n in zip(race, sed["number"], strict=True)])
    assert sorted(set(sed["race"][sed["start_surface"] == 3])) == day["jump_races"]
    for status, name in enumerate(("scratched", "excluded", "did_not_finish"), 1):
        assert sorted(sed.index[sed["abnormal"] == status]) == day[name]
    ties = sed[sed.duplicated(["race", "finish"]) & sed["finish"].notna()]
    assert [{"race": row.race, "position": row.finish} for row in ties.itertuples()] == day["ties"]
    assert sed["win_dividend"].dropna().to_dict() == day["win_dividends"]
    ours = {"finish_position": "finish", "final_win_odds": "final_odds", "distance": "start_distance"}
    for key, runner in day["runners"].items():
        row = sed.loc[key]
        for name in (*ours, "body_weight", "body_weight_change", "win_dividend", "place_dividend"):
            assert runner[name] == (None if np.isnan(value := row[ours.get(name, name)]) else value)
        assert row["start_carried_weight_tenths_kg"] == 10 * runner["weight_carried_kg"]
        assert records.names[HORSE][int(row["horse_id"])] == runner["horse_id"]
        assert records.names[JOCKEY][int(row["jockey_id"])] == runner["jockey_id"]

    table = everything(import_jrdb(folder, tmp_path / "out")).query("not scheduled")
    assert (table["race_id"].nunique(), len(table)) == (day["races"], day["entries"])
    assert (~table["abnormal"].isin([1, 2])).sum() == day["starters"]
    assert table["win_dividend"].sum() == day["win_dividend_sum"]
    assert table["place_dividend"].sum() == day["place_dividend_sum"]


def test_results_without_any_card_make_an_archive_of_history(shared, cli, tmp_path):
    samples = shared / "jrdb" / "samples"
    day = json.loads((samples / "expected.json").read_text("utf-8"))["days"]["2008-09-13"]
    assert cli("import", "jrdb", samples / "repacked", "--out", tmp_path / "out")[0] == 0
    status, shown, _ = cli("inspect", tmp_path / "out")
    assert status == 0
    assert f"{day['races']}, of which 0 scheduled" in shown
    assert "no KYI records" in shown
    table = everything(open_archive(tmp_path / "out"))
    assert (len(table), table["win_dividend"].sum()) == (day["entries"], day["win_dividend_sum"])


def test_files_with_neither_card_nor_result_are_refused_with_what_was_found(load, originals):
    with pytest.raises(InputError, match=r"BAC \(8 records\), KYH, but no runner's card .* editions \(KYH\)"):
        load({"BAC": originals["BAC"]}, {f"KYH{FIRST}.txt": b"?"})


def test_every_field_comes_from_its_documented_source(shared, clean, originals):
    table, card = everything(clean), originals["KYI"].assign(meeting_key=lambda kyi: kyi["race_key"].str[:6])
    words = {"A1": 1, "A3": 3, "OP": 20, "H": 1, "M": 2, "S": 3}
    fields = pd.read_csv(shared / "fields.tsv", sep="\t").query("jrdb_source.str.fullmatch('[A-Z]{3}[.][^ ]+')")
    fields = fields[~fields["field"].isin(["venue", "sire_id", "damsire_id"])]
    assert len(fields) == 78
    for group, name, source in fields[["group", "field", "jrdb_source"]].to_numpy():
        series = originals[source[:3]]
        keys = [key for key in ("file", "race_key", "meeting_key", "horse_number", "horse_id") if key in series]
        wanted = [float(words.get(each, each)) for each in card[keys].merge(series, how="left")[source[4:]]]
        assert table[clean.catalogue.select([f"{group}.{name}"])[0].key].tolist() == wanted, name

    horses, results = originals["UKC"], originals["SED"]
    age = pd.to_datetime(results["race_date"]) - pd.to_datetime(horses["birth_date"].astype(str))
    assert table["age_days"].tolist() == age.dt.days.tolist()
    assert table["slow_start"].tolist() == results["slow_break_adjustment"].notna().tolist()
    for parent in ("sire", "damsire"):
        names = horses[f"{parent}_name"] + "/" + horses[f"{parent}_birth_year"].astype(str)
        assert table[f"{parent}_id"].tolist() == pseudonyms(KEY, "sire", names).tolist()
    for who in ("horse", "jockey", "trainer"):
        assert table[f"{who}_id"].tolist() == pseudonyms(KEY, who, card[f"{who}_id"]).tolist()
    assert table["expert_odds"].tolist() == card["forecast_win_odds"].tolist()
    assert table["pre_race_odds"].tolist() == originals["TYB"]["win_odds"].tolist()
    assert table["final_odds"].tolist() == results["final_win_odds"].tolist()
    assert (table["venue"] == 1).all()
    assert (clean.manifest.standard_fields, told(clean)) == (97, "")


def test_nothing_in_a_result_file_reaches_the_card(load, clean, tables):
    results = tables["SED"]
    last = results["file"] == LAST
    results.loc[last, ["jockey_id", "trainer_id", "weight_carried", "distance", "race_class"]] = [7, 7, 480, 999, "04"]
    results.loc[last & (results["finish_position"] == 5), ["finish_status", "finish_position", "body_weight"]] = 1, 0, 0
    gate = clean.card_gates[-1]
    for changed in (tables, tables | {name: tables[name].query("file != @LAST") for name in ("SED", "TYB", "HJC")}):
        pd.testing.assert_frame_equal(View(load(changed), gate, 0).entries(), View(clean, gate, 0).entries())


def test_a_later_horse_record_does_not_fill_an_earlier_card(load, tables):
    tables["UKC"] = tables["UKC"].query("file == '230108'")
    assert everything(load(tables))["age_days"].notna().tolist() == [False] * 10 + [True] * 30


@pytest.mark.parametrize("end", [b"\n", b"\n\n", b"\r\r\n"])
@pytest.mark.parametrize("tail", [b"", b"\r\n\x1a"])
def test_line_ends_and_the_case_of_names_change_nothing(load, clean, files, end, tail):
    copies = {name.lower(): data[:-2].replace(b"\r\n", end) + tail for name, data in files.items()}
    assert load({}, copies).manifest.fingerprint == clean.manifest.fingerprint


@pytest.mark.parametrize("records_a_batch", [1, 1 << 15])
def test_a_day_that_arrives_by_several_routes_counts_once(load, clean, files, monkeypatch, records_a_batch):
    monkeypatch.setattr("jockey_env.sources.jrdb.records._BATCH_RECORDS", records_a_batch)
    monkeypatch.setattr("jockey_env.sources.jrdb.records._SETTLE_RECORDS", records_a_batch)
    kyi = f"KYI{FIRST}.txt"
    others = {f"KYI{FIRST}_t.txt": b"?", f"SED{FIRST}_t.zip": b"?", f"KYH{FIRST}.txt": b"?", f"OT{FIRST}.txt": b"?"}
    routes = {
        "jrdb_txt.zip": zipped({"a_t/PACI.ZIP": zipped(files | others), f"__MACOSX/._{kyi}": b"?"}),
        f"KYI{FIRST} (1).txt": files[kyi] * 2,
        "more.tar.gz": tarred({kyi: files[kyi]}),
    }
    archive = load({}, routes)
    assert archive.manifest.fingerprint == clean.manifest.fingerprint
    assert archive.manifest.receipt.left_out == {
        "JRDB's test files, with _t in the name": 2,
        "KYH files, an older edition of KYI": 1,
        "files not named like KYI170107.txt": 1,
        "files of series that no field comes from": 1,
        "repeated KYI records": 30,
    }


def test_days_ten_to_twelve_of_a_meeting_are_hexadecimal(load):
    tables = made_up(2023, days=12, races=1, runners=3)
    assert tables["KYI"]["race_key"].iloc[-1] == "01231c01"
    tables["SED"]["race_key"] = tables["SED"]["race_key"].str.upper()
    archive = load(tables)
    assert (len(archive.race_days), archive.index.race_decided.sum(), told(archive)) == (12, 12, "")


def test_the_nineties_are_the_last_century(load):
    assert load(made_up(1999, days=1, races=1, runners=3)).race_days.astype("M8[D]").astype(str) == ["1999-01-02"]


@pytest.mark.parametrize(
    ("series", "source", "field", "spellings"),
    [
        ("SED", "body_weight_change", "body_weight_change", {"+ 4": 4, "-12": -12, "+04": 4, "0  ": 0, "": None}),
        ("SED", "body_weight", "body_weight", {"000": None, "999": None, "": None, "466": 466}),
        ("SED", "corner_position[4]", "corner4_rank", {"00": None, "\u3000": None, "\0\0": None, "3 ": 3}),
        ("SED", "final_win_odds", "final_odds", {"8.6": 8.6, "1234.5": 1234.5, "12": 12, "0.0": None}),
        ("KYI", "weeks_between_starts", "layoff_weeks", {"0": 0, "": None, "12 ": 12}),
        ("CHA", "last_split", "late_time", {"000": None, "123": 123}),
        ("CHA", "partner_class", "partner_class", {"A2": 2, "OP": 20, "05": 5, "": None}),
    ],
)
def test_numbers_are_read_however_they_are_padded(load, tables, series, source, field, spellings):
    tables[series].loc[: len(spellings) - 1, source] = list(spellings)
    np.testing.assert_array_equal(
        everything(load(tables))[field][: len(spellings)], np.array([*spellings.values()], float)
    )


def test_undocumented_codes_are_kept_and_counted(load, tables):
    tables["KYI"].loc[:1, "transport"] = 7
    tables["CHA"].loc[:1, "partner_class"] = ["B1", "20"]
    archive = load(tables)
    assert everything(archive)["transport"][0] == 7
    assert everything(archive)["partner_class"][:2].tolist() == [1000 + 11 * 36 + 1, 1000 + 2 * 36]
    assert "transport has undocumented codes on 2 entries, kept as they are: 7" in told(archive)


@pytest.mark.parametrize("name", ["A.zip", "Z.zip"])
def test_the_best_edition_wins_whichever_is_read_last(load, scribe, clean, tables, name):
    worse = {
        "SED": provisional(tables["SED"]).assign(final_win_odds=1.0),
        "BAC": tables["BAC"].assign(card_stage=2, post_time="1500"),
        "TYB": pd.concat([tables["TYB"].assign(win_odds=""), tables["TYB"].assign(win_odds=2.0, odds_time="107")]),
    }
    archive = load(tables, {name: zipped(dict(scribe.files(worse)))})
    assert archive.manifest.fingerprint == clean.manifest.fingerprint
    assert "40: SED records replaced by another edition" in told(archive)


def test_both_editions_of_the_results_may_share_a_file(load, clean, tables):
    tables["SED"] = pd.concat([tables["SED"], provisional(tables["SED"])])
    assert load(tables).manifest.fingerprint == clean.manifest.fingerprint


def test_stabling_data_added_after_the_race_loses_to_the_day_before_edition(load, tables):
    tables["KYI"] = pd.concat([tables["KYI"].drop(columns="days_since_arrival"), tables["KYI"]])
    assert "days_since_stabling" not in load(tables).manifest.fields


def test_a_scratch_flagged_in_a_rebuilt_copy_does_not_reach_the_card(load, clean, tables):
    tables["KYI"] = pd.concat([tables["KYI"], tables["KYI"].head(1).assign(scratched="1")])
    assert load(tables).manifest.fingerprint == clean.manifest.fingerprint


def test_two_final_editions_of_a_race_are_never_mixed(load, scribe, tables):
    original = tables["SED"].head(5).assign(finish_position=[1, 2, 3, 4, 5], win_dividend=[500, *[np.nan] * 4])
    amended = original.assign(finish_position=[2, 1, 3, 4, 5], win_dividend=[np.nan, 700, *[np.nan] * 3])
    packs = {f"{n}.zip": zipped(dict(scribe.files({"SED": each}))) for n, each in enumerate([original, amended])}
    assert everything(load({"KYI": tables["KYI"]}, packs))["finish"][:5].tolist() == [2, 1, 3, 4, 5]


def test_provisional_results_take_their_dividends_from_hjc(load, clean, tables):
    archive = load(tables | {"SED": provisional(tables["SED"])})
    paid = ["win_dividend", "place_dividend"]
    pd.testing.assert_frame_equal(everything(archive)[paid], everything(clean)[paid])
    assert "slow_start" not in archive.manifest.fields
    assert "4 days have only the provisional SED" in told(archive)


def test_hjc_settles_dead_heats_and_overrules_sed(load, tables):
    results = tables["SED"].copy()
    results.loc[:4, "win_dividend"] = [220, 1330, 150, np.nan, np.nan]
    results.loc[:4, "place_dividend"] = [110, 120, 130, 140, 150]
    tables["SED"].loc[:4, "finish_position"] = [1, 1, 1, 4, 5]
    table = everything(load(tables | {"HJC": payouts_of(results).head(1)}))
    for name in ("win_dividend", "place_dividend"):
        np.testing.assert_array_equal(table[name], results[name].astype(float))


def test_irregular_runners_keep_their_status_and_only_finishers_a_placing(load, tables):
    tables["SED"].loc[:9, "finish_status"] = [0, 1, 2, 3, 4, 0, 5, 6, 0, 0]
    tables["SED"].loc[:9, "finish_position"] = [1, 0, 0, 0, 2, 1, 2, 3, 4, 4]
    tables["KYI"].loc[1, "scratched"] = "1"
    archive = load(tables)
    table = everything(archive)[:10].fillna({"finish": 0})
    assert table["abnormal"].tolist() == [0, 1, 2, 3, 4, 0, 5, 6, 0, 0]
    assert table["finish"].tolist() == [1, 0, 0, 0, 0, 1, 2, 3, 4, 4]
    assert (table["declared_runners"] == 5).all()
    assert np.flatnonzero(archive.index.entry_cancelled).tolist() == [1]


def test_a_postponed_race_is_void_on_its_first_date_and_scored_on_its_second(load, tables):
    for series in ("BAC", "KAB", "KYI"):
        abandoned = tables[series].query("file == @FIRST").assign(file="230105")
        changes = {"horse_id": abandoned["horse_id"] + 500} if series == "KYI" else {"race_date": "20230105"}
        tables[series] = pd.concat([tables[series], abandoned.assign(**changes)])
    archive = load(tables)
    assert archive.index.race_decided.tolist() == [False] * 2 + [True] * 8
    assert len(set(archive.index.race_id)) == 10
    assert "2 races have a card but no result" in told(archive)


def test_regional_and_foreign_starts_are_history_only(load, tables):
    away = tables["ZED"].drop_duplicates("horse_id").head(3).assign(trainer_id="", jockey_id="", going="", idm="")
    away[["race_key", "race_date", "horse_number"]] = [["3922BU11", "20221130", 3], *[["6822CVA2", "20221231", 0]] * 2]
    archive = load(tables | {"ZED": pd.concat([tables["ZED"], away, away.assign(file=LAST)])})
    history = everything(archive).query("not scheduled")
    assert history["start_venue"].tolist() == [39, 68, 68]
    assert history[["distance", "slow_start", "start_trainer_id"]].isna().all(axis=None)
    assert len(archive.race_days) == 4
    assert set(history.index) <= set(archive.index.careers)


def test_a_start_in_both_sed_and_zed_comes_from_sed(load, clean, tables):
    tables["ZED"]["body_weight"] = 333
    assert load(tables).manifest.fingerprint == clean.manifest.fingerprint


def test_results_with_no_card_are_history_only(load, tables):
    tables["KYI"] = tables["KYI"].query("file != @FIRST")
    archive = load(tables)
    history = everything(archive).query("not scheduled")
    assert history["start_distance"].tolist() == tables["SED"]["distance"][:10].tolist()
    assert history[["distance", "sex", "jockey_id", "late_time"]].isna().all(axis=None)
    assert "2 races have results but no KYI card" in told(archive)


@pytest.mark.parametrize("series", ["KYI", "SED"])
def test_a_race_whose_card_or_result_lacks_a_starter_is_void_and_its_starts_count_once(load, tables, series):
    tables[series] = tables[series].drop(index=2)
    archive = load(without(tables, "ZED"))
    assert archive.index.race_decided[archive.index.pages].tolist() == [False] + [True] * 7
    assert len(archive.index.careers) == len(tables["SED"])
    assert told(archive) == "1 races have a result that lacks starters of the card or adds some: void, and history only"


def test_the_few_runners_that_zed_repeats_neither_decide_a_race_nor_take_its_card(load, clean, tables):
    tables["SED"] = tables["SED"].query("file != @FIRST")
    tables["ZED"] = tables["ZED"].query("finish_position <= 2")
    archive, gate = load(tables), clean.card_gates[0]
    assert archive.index.race_decided[archive.index.pages].tolist() == [False] * 2 + [True] * 6
    pd.testing.assert_frame_equal(View(archive, gate, 0).entries(), View(clean, gate, 0).entries())


def test_a_non_starter_known_to_only_one_file_does_not_cost_the_race(load, tables):
    tables["KYI"].loc[99] = tables["KYI"].loc[0].to_dict() | {"horse_number": 6, "horse_id": "20999998"}
    tables["SED"].loc[99] = tables["SED"].loc[5].to_dict() | {"horse_number": 6, "horse_id": "20999999"}
    tables["SED"].loc[99, "finish_status"] = 1
    archive = load(tables)
    assert np.diff(archive.index.race_rows)[archive.index.pages].tolist() == [6] + [5] * 7
    assert archive.index.race_decided.all()


@pytest.mark.parametrize(
    ("series", "lost"), [("KAB", 12), ("UKC", 3), ("KKA", 6), ("CHA", 11), ("CYB", 2), ("TYB", 0), ("HJC", 0)]
)
def test_a_missing_series_lowers_coverage_and_the_receipt_says_so(load, originals, series, lost):
    archive = load(without(originals, series))
    assert archive.manifest.standard_fields == 97 - lost
    assert told(archive).startswith(f"no {series} records")


@pytest.mark.parametrize(
    ("series", "source", "text", "cause"),
    [
        ("SED", "finish_position", "x1", "finish at byte 141 holds 'x1', which is not a whole number"),
        ("SED", "race_date", "20230231", "date at byte 19 holds nothing that could be a date"),
        ("KYI", "weight_carried", "5 0", "holds '5 0'"),
        ("KYI", "horse_id", "", "horse_id at byte 11 holds nothing"),
        ("TYB", "win_odds", "1e5", "holds '1e5', which is not odds"),
        ("CYB", "race_key", "01 31101", "not a race key"),
    ],
)
def test_a_damaged_cell_is_named_by_file_record_and_cause(load, tables, series, source, text, cause):
    tables[series].loc[32, source] = text
    with pytest.raises(InputError, match=f"{series}{LAST}.txt, record 3: .*{cause}"):
        load(tables)


def test_a_file_cut_short_or_saved_as_utf8_is_refused(load, files):
    name = f"KYI{LAST}.txt"
    with pytest.raises(InputError, match=f"all.zip/{name}, record 10: 524 bytes where this series has 1022"):
        load({}, {"all.zip": zipped(files | {name: files[name][:-500]})})
    with pytest.raises(InputError, match=r"record 1: .* CP932"):
        load({}, files | {name: files[name].decode("cp932").encode()})


def test_two_horses_under_one_number_are_refused(load, tables):
    tables["KYI"].loc[1, "horse_number"] = 1
    with pytest.raises(InputError, match=r"record \d and .*record \d give one runner number to two horses"):
        load(tables)


def test_a_folder_with_no_jrdb_file_is_refused(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="found no JRDB files"):
        import_jrdb(tmp_path, tmp_path / "out")


def records_of(name, data):
    """The values of a file's records, with identities spelt out."""
    records = read_records([Member(name, len(data), lambda: io.BytesIO(data))])
    columns = records.series[name[:3]]
    return pd.DataFrame(
        {
            key: [records.names[column.kind][int(at)] if at == at else "" for at in columns[key]]
            if records.names[column.kind]
            else columns[key]
            for key, column in LAYOUTS[name[:3]].columns.items()
        }
    )


@settings(max_examples=120)
@given(st.data())
def test_bytes_lost_or_added_never_shift_a_field(files, data):
    name = data.draw(st.sampled_from([each for each in files if LAST in each]))
    at, removed = data.draw(st.integers(0, len(files[name]))), data.draw(st.integers(0, 3))
    added = data.draw(st.binary(max_size=3).filter(lambda each: len(each) != removed))
    mangled = files[name][:at] + added + files[name][at + removed :]
    try:
        read = records_of(name, mangled)
    except InputError as error:
        assert f"{name}, record " in str(error)
    else:
        pd.testing.assert_frame_equal(read, records_of(name, files[name]))


@settings(max_examples=100)
@given(st.data())
def test_a_changed_byte_is_refused_or_changes_only_its_own_cell(load, files, data):
    name = data.draw(st.sampled_from([each for each in files if LAST in each and "ZED" not in each]))
    layout = LAYOUTS[name[:3]]
    column = data.draw(st.sampled_from(list(layout.columns.values())))
    at = column.start - 1 + data.draw(st.integers(0, column.size - 1))
    byte = data.draw(st.one_of(st.sampled_from(b"0123456789 -.A"), st.integers(0, 255)))
    mangled = files[name][:at] + bytes([byte]) + files[name][at + 1 :]
    try:
        load({}, {each: mangled if each == name else files[each] for each in files if LAST in each})
    except InputError as error:
        assert name in str(error) or " on 20" in str(error)
        return
    before, after = records_of(name, files[name]), records_of(name, mangled)
    if len(after) == len(before):
        changed = (before != after) & ~(before.isna() & after.isna())
        own = [key for key, each in layout.columns.items() if each.start <= at + 1 < each.start + each.size]
        assert not changed[1:].any(axis=None)
        assert not changed.drop(columns=own).any(axis=None)
