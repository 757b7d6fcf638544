import gzip
import io
from functools import cache

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jockey_env.errors import InputError
from jockey_env.sources.table import sheets
from tests.sources.imported import everything
from tests.sources.table.made_up import LEAST, Importer, least, payouts, race, values

WIDE = {code: code + 0xFEE0 for code in range(ord("0"), ord("9") + 1)}


def csv(table, **options):
    return table.to_csv(**{"index": False} | options)


def typed(table):
    """As pandas or Excel takes it: numbers are numbers, and ids lose their zeros."""
    return pd.read_csv(io.StringIO(csv(table)), thousands=",")


def binary(save, **options):
    buffer = io.BytesIO()
    save(buffer, **options)
    return buffer.getvalue()


def continental(table):
    swapped = [each for each in ("斤量", "タイム", "上り", "単勝", "賞金(万円)", "払戻") if each in table]
    return table.assign(**{each: table[each].str.translate(str.maketrans(".,", ",.")) for each in swapped})


SAVED = {
    "byte-order mark": (".csv", lambda t: csv(t, lineterminator="\r\n").encode("utf-8-sig")),
    "CP932": (".csv", lambda t: csv(t).encode("cp932")),
    "gzip": (".csv.gz", lambda t: gzip.compress(csv(t).encode())),
    "tabs": (".tsv", lambda t: csv(t, sep="\t")),
    "decimal commas": (".csv", lambda t: csv(continental(t), sep=";")),
    "title and empty rows": (".csv", lambda t: '結果,2099\n"a\nb"\n\n' + csv(t).replace("\n", "\n\n,,\n")),
    "pandas index": (".csv", lambda t: csv(t, index=True)),
    "two files pasted together": (".csv", lambda t: csv(t[:2]) + csv(t[2:])),
    "numbers as floats": (".csv", lambda t: csv(typed(t).apply(lambda c: c * 1.0 if c.dtype == "int64" else c))),
    "full-width digits": (".csv", lambda t: csv(t.map(lambda cell: cell.translate(WIDE)))),
    "spaced headers": (".csv", lambda t: csv(t.rename(columns=lambda name: " ".join(name.upper())))),
    "Parquet": (".parquet", lambda t: binary(typed(t).to_parquet)),
    "xlsx": (".xlsx", lambda t: binary(typed(t).to_excel, startrow=2)),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_gives_the_same_archive(importer, way):
    suffix, save = SAVED[way]
    saved = importer.files(*(importer.save(save(each), suffix) for each in (race(), payouts())), mapping="netkeiba")
    assert saved.manifest.fingerprint == importer.frames(race(), payouts(), mapping="netkeiba").manifest.fingerprint


def test_a_workbook_may_hold_several_tables_and_notes(importer):
    with pd.ExcelWriter(file := importer.path(".xlsx")) as book:
        for name, table in {"notes": pd.DataFrame({"by": ["me"]}), "a": payouts(), "b": race()}.items():
            table.to_excel(book, sheet_name=name, index=False)
    archive = importer.files(file, mapping="netkeiba")
    assert "win_dividend" in archive.manifest.withheld
    assert "[notes]" in archive.manifest.receipt.notes[0]


@pytest.mark.parametrize(
    ("prizes", "mapping", "expected"),
    [
        (["1.234", "2,5", "3", "4"], None, 1234),
        (["1.234", "2.5", "3", "4"], None, 1.234),
        (["1.234", "2", "3", "4"], f'decimal = ","{LEAST}class_prize = "class_prize"', 1234),
        ([1.234, "2,5", 3, 4], f'decimal = ","{LEAST}class_prize = "class_prize"', 1.234),
    ],
)
def test_a_decimal_mark_follows_the_evidence(importer, prizes, mapping, expected):
    file = importer.save(binary(least(races=1).assign(class_prize=prizes).to_excel), ".xlsx")
    assert everything(importer.files(file, mapping=mapping))["class_prize"][0] == expected


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y%m%d", "%Y/%m/%d 00:00"])
def test_a_date_that_reads_one_way_needs_no_format(importer, form):
    table = least().assign(date=lambda t: pd.to_datetime(t["date"]).dt.strftime(form))
    assert importer.frames(table).manifest.fingerprint == importer.frames(least()).manifest.fingerprint


@pytest.mark.parametrize("dtype", ["float32", "Float32", "Float64", "str", "category", "object", "double[pyarrow]"])
def test_a_frames_dtype_does_not_change_its_numbers(importer, dtype):
    odds = pd.Series([3.8, None, 1.234, 288.8]).astype(dtype)
    found = everything(importer.frames(least(races=1).assign(final_odds=odds)))
    assert values(found["final_odds"]) == [3.8, None, 1.234, 288.8]


@pytest.mark.parametrize("unit", ["ns", "ms"])
def test_a_race_time_may_be_a_duration(importer, unit):
    times = pd.to_timedelta([72_500, 72_900, 74_000, 75_000], "ms").as_unit(unit)
    found = everything(importer.frames(least(races=1).assign(finish=[1, 2, 3, 4], time_sec=times)))
    assert values(found["margin_tenths_sec"]) == [4, 4, 15, 25]


def test_the_files_that_a_folder_holds_in_vain_are_named(importer):
    (folder := importer.path()).mkdir()
    (folder / "2023.xls").touch()
    with pytest.raises(InputError, match=r"found no table: .* 2023\.xls"):
        importer.files(folder)
    (folder / "2024.csv").write_text(csv(least()))
    (named := folder / "2025.txt").write_text(csv(least().assign(date=lambda t: t["date"].str.replace("2024", "2025"))))
    archive = importer.files(named, folder)
    assert (len(archive.race_days), archive.manifest.receipt.notes) == (6, ["files of other types, not read: 2023.xls"])


def test_a_word_processors_apostrophe_is_the_same_jockey(importer):
    archive = importer.frames(least(races=1).assign(jockey_id=["O'Neill", "O’Neill", "O'Neill ", "Other"]))
    assert everything(archive)["jockey_id"].nunique() == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            csv(least().assign(class_prize="1.234"), sep=";"),
            "row 2, column class_prize: '1.234' could be 1.234 or 1234",
        ),
        (csv(least().assign(date="01/02/2024")), "give the mapping its `format`"),
        (csv(least().assign(date=45304)), "format the column as dates"),
        (csv(least().assign(race_id="2.02405E+11")), "a spreadsheet has rounded"),
        ("title\n\n" + csv(least().assign(finish="fell")), "row 4, column finish: 'fell' is not a number"),
        (csv(least().assign(note="x")).replace(",x", ',"x', 1), "row 2: a quote is not closed"),
        (csv(least()).replace("r1,", "r1,,", 1), "row 6: 'r1,,2024.* has 6 cells and the header has 5"),
        ("title\n" + csv(least()) + "Source: the club\n", "row 15: 'Source: the club' .* delete it if it is a footer"),
        (csv(least()) + ",,Total,,30\n", "row 14, column number: .* a total or a footer, delete it"),
        (csv(least()) + ",,30,,30\n", "row 14 has no race_id .* delete a row of totals"),
        (csv(least().assign(win_dividend=35.5)), "usual win_dividend is 35.5, but a dividend is the return on 100"),
        (csv(least().assign(Finish=1)), "two different columns named 'Finish'"),
        (csv(least()).encode("utf-16"), "as CSV UTF-8, not Unicode Text"),
        (csv(least().assign(final_odds=-150)), "row 2 has final_odds -150: odds are decimal"),
        (csv(least().assign(pre_race_odds=0.5)), "row 2 has pre_race_odds 0.5: odds are decimal"),
        (csv(least().assign(post_minute=1540)), "'1540' is no likely number of minutes"),
        ("", "is empty"),
        (csv(least()[:0]), "no entries"),
    ],
    ids=lambda each: each[-20:] if isinstance(each, str) else "bytes",
)
def test_an_ambiguous_or_broken_file_gets_its_cause(importer, content, message):
    with pytest.raises(InputError, match=message):
        importer.files(importer.save(content))


def test_excels_unicode_text_is_read_under_the_setting_that_its_error_names(importer):
    file = importer.save(("結果\n" + csv(least(), sep="\t")).encode("utf-16"), ".txt")
    archive = importer.files(file, mapping='encodings = ["utf-16"]' + LEAST)
    assert archive.manifest.checksums == importer.frames(least()).manifest.checksums


def test_a_file_past_the_limit_is_refused(importer, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_BYTES", 1 << 20)
    with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
        importer.files(importer.save(gzip.compress(b"a," * (1 << 20)), ".csv.gz"))


def mangled(data, content):
    at = data.draw(st.integers(0, len(content) - 1))
    inserted = data.draw(st.sampled_from([b"", b",", b'"', b"\n", b";", b"\t"]) | st.binary(max_size=2))
    return content[:at] + inserted + content[at + data.draw(st.sampled_from([0, 1, len(content)])) :], at


def outcome(importer, content, suffix):
    try:
        return everything(importer.files(importer.save(content, suffix)))
    except InputError:
        return None


@settings(max_examples=60)
@given(data=st.data(), delimiter=st.sampled_from(",;\t"))
def test_mangled_text_never_shifts_or_swallows_other_rows(tmp_path_factory, data, delimiter):
    table = least().assign(class_prize=range(100, 112), note="x")
    content = csv(table, sep=delimiter).encode()
    broken, at = mangled(data, content)
    found = outcome(Importer(tmp_path_factory.mktemp("text")), broken, ".csv")
    row = content[:at].count(b"\n") - 1
    if found is not None and row >= 0:
        intact = table.drop(index=row) if len(broken) >= len(content) - 1 else table[:row]
        columns = ["number", "finish", "class_prize"]
        assert {*map(tuple, intact[columns].to_numpy())} <= {*map(tuple, found[columns].to_numpy())}


@cache
def container(way):
    """Saved once, because a workbook holds the time of its saving, and so varies in length."""
    return SAVED[way][1](least())


@pytest.mark.parametrize("way", ["gzip", "xlsx", "Parquet"])
@given(data=st.data())
def test_a_mangled_container_gives_an_error_or_its_rows(tmp_path_factory, way, data):
    found = outcome(Importer(tmp_path_factory.mktemp("packed")), mangled(data, container(way))[0], SAVED[way][0])
    if found is not None:
        # Parquet has no checksum by default, so a changed byte may be a changed value.
        assert len(found) == 12 if way == "Parquet" else values(found["finish"]) == least()["finish"].tolist()
