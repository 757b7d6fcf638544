import tarfile
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jockey_env.errors import InputError
from jockey_env.sources.netkeiba.importing import import_netkeiba, tables_of
from jockey_env.sources.netkeiba.page import read_page
from jockey_env.sources.table.importing import import_frames
from jockey_env.sources.unpack import files_at
from tests.toy import KEY

HEADERS = (
    "着<br>順 枠番 馬番 馬名 性齢 斤量 騎手 タイム 着差 指数 通過 上り 単勝 人気 馬体重 調教師 馬主 賞金<br>(万円)"
)
NAME_AND_ID = [{(31, name), (31, linked)} for name, linked in ((13, 27), (16, 28), (24, 29), (25, 30))]
"""The pairs of result columns that come from one cell."""


def page(race_id="203005010203"):
    """A made-up race of five, which runner 5 wins."""
    rows = []
    for finish, n in enumerate(range(5, 0, -1), 1):
        horse, jockey, trainer, owner = (
            f'<a href="/{path}/{prefix}{n}/">㈱{n}</a>'
            for path, prefix in (
                ("horse", "202710000"),
                ("jockey/result/recent", "0010"),
                ("trainer", "0"),
                ("owner", "x"),
            )
        )
        cells = [finish, n, n, horse, "牝3", 55, jockey, f"1:3{finish}.0", "", "**", f"{n}-{n}", "<span>35.1</span>"]
        cells += [f"{n}.5", n, "470(-2)", f"\n[東]\n{trainer}", owner, "1,000.0"]
        rows.append("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    return f"""<html><head><meta charset="euc-jp"><title>netkeiba</title></head><body>
<a class="active" href="/race/{race_id}/">3R</a>
<div class="data_intro"><dl><dt>3 R</dt><dd><h1>試しの杯(GIII)<!-- no text --></h1>
<p><span>芝左1600m&nbsp;/&nbsp;天候 : 晴&nbsp;/&nbsp;芝 : 良&nbsp;/&nbsp;発走 : 11:05</span></p></dd></dl>
<p class="smalltxt">2030年2月3日 1回東京2日目 3歳オープン&nbsp;&nbsp;(馬齢)</p></div>
<table summary="レース結果"><tr>{"".join(f"<th>{each}</th>" for each in HEADERS.split())}</tr>{"".join(rows)}</table>
<table class="pay_table_01"><tr><th>単勝</th><td>5</td><td>550</td><td>5</td></tr>
<tr><th>複勝</th><td>5<br>4</td><td>1,200<br>130</td><td>5<br>4</td></tr></table></body></html>"""


def load(folder, pages):
    (folder / "in").mkdir()
    for name, text in pages.items():
        (folder / "in" / name).write_text(text, "utf-8")
    return import_netkeiba(folder / "in", folder / "out")


@pytest.fixture(scope="module")
def real_page(shared):
    with tarfile.open(shared / "data/jra_pages/pages.tar.gz") as pack:
        return next(pack.extractfile(each).read() for each in pack if "202410020405" in each.name)


def test_the_sample_pages_give_the_values_of_their_rows_in_the_tables(shared, tmp_path):
    ours, theirs = tables_of(files_at(shared / "data/jra_pages"), left_out := Counter()), {}
    assert (ours["results"]["race_id"].nunique(), left_out) == (27, {"pages with no result": 1})
    for name, table in ours.items():
        files = (shared / f"data/jra/{name}_{year}.csv.gz" for year in (2015, 2020, 2024))
        whole = pd.concat(pd.read_csv(file, dtype=str, keep_default_na=False) for file in files)
        theirs[name] = whole[whole["race_id"].isin(set(table["race_id"]))]
        pd.testing.assert_frame_equal(
            *(each.sort_values("race_id", kind="stable", ignore_index=True) for each in (table, theirs[name]))
        )
    (key := tmp_path / "key").write_bytes(KEY)
    from_pages = import_netkeiba(shared / "data/jra_pages", tmp_path / "pages", key)
    assert (
        from_pages.manifest.fingerprint
        == import_frames(theirs, tmp_path / "rows", "netkeiba", key).manifest.fingerprint
    )


def test_a_page_is_transcribed_by_its_headers():
    read = read_page("a.html", page().encode())
    assert read.results[0] == (
        *("203005010203", "2030年2月3日", "1回東京2日目", "3 R", "試しの杯(GIII)", "3歳オープン (馬齢)", "芝左1600m"),
        *("晴", "芝 : 良", "11:05", "1", "5", "5", "㈱5", "牝3", "55", "㈱5", "1:31.0", "", "5-5", "35.1", "5.5", "5"),
        *("470(-2)", "[東] ㈱5", "㈱5", "1,000.0", "2027100005", "00105", "05", "x5"),
    )
    assert [each[1:4] for each in read.payouts] == [("単勝", "5", "550"), ("複勝", "5", "1,200"), ("複勝", "4", "130")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "euc_jis_2004", "cp932"])
def test_the_encoding_changes_nothing_whatever_the_page_declares(encoding):
    # The site's EUC-JP has this sign where Windows has it, and Python's has not.
    text = page().replace("㈱", "Ⅲ")
    assert read_page("a.html", text.encode(encoding)) == read_page("a.html", text.encode())


def test_pages_that_are_left_out_are_counted_by_reason(tmp_path):
    pages = {
        "saved by a browser.htm": page(),
        "203005010203": page(),
        "never run.html": page().partition("<table")[0] + "</html>",
        "empty.html": "",
        "regional.html": page("203044010203"),
        "style.css": "",
    }
    archive = load(tmp_path, pages)
    assert len(archive.index.entry_race) == 5
    assert archive.manifest.receipt.left_out == {
        "repeated pages": 1,
        "pages with no result": 2,
        "pages of races not run by JRA": 1,
        "files that are not .html": 1,
    }


def test_no_result_on_any_page_is_refused(cli, tmp_path):
    (tmp_path / "a.html").write_text("<html></html>")
    status, _, errors = cli("import", "netkeiba", tmp_path, "--out", tmp_path / "out")
    assert status == 2
    assert "pages with no result: 1" in errors


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("</table></body></html>", "", "cut short"),
        ("<td>**</td>", "", "does not have 18 cells"),
        ("<th>単勝</th><td>", "<th>馬連</th><td>", "no payout for 単勝"),
        ("1,200<br>", "", "do not pair"),
        ("/horse/", "/", "does not link to an id"),
        ("1回東京", "", "heading"),
        ("<td>55</td>", "<td>5x</td>", "'5x'"),
        ("<td>55</td>", "<td>56</td>", "a.html and .*differ"),
    ],
)
def test_a_faulty_page_is_named_and_nothing_is_written(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause) as raised:
        load(tmp_path, {"a.html": page(), "b.html": page().replace(old, new, 1)})
    assert "b.html" in str(raised.value)
    assert [each.name for each in tmp_path.iterdir()] == ["in"]


def test_a_page_saved_through_the_wrong_encoding_is_refused():
    with pytest.raises(InputError, match="UTF-8, EUC-JP or CP932"):
        read_page("a.html", page().replace("㈱", "").encode("euc_jp").decode("latin-1").encode())


def check_mangled(whole, data):
    """A few bytes can change one value beyond anyone's noticing, but must not move or lose any other."""
    at = data.draw(st.integers(whole.index(b"data_intro"), whole.index(b"</table>", whole.rindex(b"pay_table_01"))))
    added = data.draw(st.one_of(st.binary(max_size=2), st.sampled_from([b"<", b">", b'"', b"<td>", b"<tr>", b"<!--"])))
    try:
        read = read_page("a.html", whole[:at] + added + whole[at + data.draw(st.sampled_from([0, 1, 2, 1 << 30])) :])
    except InputError as error:
        assert "a.html" in str(error)
        return
    right = read_page("a.html", whole)
    assert (len(read.results), len(read.payouts)) == (len(right.results), len(right.payouts))
    changed = {
        (len(row), column)
        for row, wanted in zip(read.results + read.payouts, right.results + right.payouts, strict=True)
        for column in range(len(row))
        if row[column] != wanted[column]
    }
    assert len(changed) <= 1 or changed in NAME_AND_ID


@settings(max_examples=400)
@given(st.data())
def test_a_mangled_page_is_refused_or_shifts_nothing(data):
    check_mangled(page().encode(), data)


@settings(max_examples=200)
@given(st.data())
def test_a_mangled_real_page_is_refused_or_shifts_nothing(real_page, data):
    check_mangled(real_page, data)
