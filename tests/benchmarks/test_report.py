import base64
import csv
import json
import re
import shutil
import zlib
from dataclasses import replace

import lxml.html
import pandas as pd
import pytest

from jockey_env.benchmarks import analysis
from jockey_env.benchmarks.report.formats import latex, shown
from jockey_env.benchmarks.report.page import write_report
from jockey_env.benchmarks.report.story import days_of
from jockey_env.benchmarks.study.folder import Folder
from tests.benchmarks.analysed import MARKUP, NAME, NOISE, WINDOWS, small_study, toy_study
from tests.toy import toy_table, write


@pytest.fixture(scope="module")
def folder(toy):
    write_report((study := toy_study(toy)).path)
    return study


@pytest.fixture(scope="module")
def page(folder):
    return opened(folder.path)


def opened(folder):
    return lxml.html.parse(folder / "report.html").getroot()


def story_of(page, trial):
    return json.loads(zlib.decompress(base64.b64decode(page.get_element_by_id(f"story-{trial.key}").text)))


def test_the_page_opens_with_the_leaderboard_and_the_figures(page):
    titles = [each.text for each in page.xpath("//main//h2 | //main//h3")]
    assert titles[0] == "Leaderboard"
    assert {"Cumulative profit: flat WIN", "Revision gain: A − S", "Quality against cost"} < set(titles[:7])
    assert len(page.xpath("//figure/svg")) == len(page.xpath("//figure")) == 6
    assert "1 failed" in page.find_class("warning")[0].text_content()


def test_the_page_loads_nothing_and_its_links_lead_somewhere(page, folder):
    assert not page.xpath("//*[@src] | //link")
    for link in page.xpath("//a/@href"):
        assert page.xpath("//*[@id=$name]", name=link[1:]) if link[0] == "#" else (folder.path / link).is_file()


def test_every_table_says_what_its_data_and_its_settlement_are(page, folder):
    said = [f"{folder.archive.manifest.standard_fields} of 97 fields", "Kelly stakes use final odds"]
    texts = [each.xpath("following::p[@class='basis']")[0].text_content() for each in page.xpath("//table")]
    texts += [each.read_text("utf-8") for each in (folder.path / "tables").iterdir()]
    assert len(texts) == 3 * 21
    assert all(part in text for text in texts for part in said)


def test_what_users_and_models_wrote_stays_text_on_the_page(page):
    assert not page.xpath("//img | //b | //*[@onerror]")
    assert f"{NAME} (program)" in page.get_element_by_id("table-leaderboard").text_content()
    assert MARKUP in page.get_element_by_id("table-trajectories").text_content()
    assert any("a_b" in each for each in page.xpath("//svg//text/text()"))


def test_a_csv_holds_the_table_in_full_and_no_formula(folder):
    path = folder.path / "tables" / "leaderboard.csv"
    assert f"'{NAME} (program)" in [
        row["configuration"] for row in csv.DictReader(path.read_text("utf-8").splitlines())
    ]
    wanted = analysis.leaderboard(folder.path).select_dtypes("number")
    pd.testing.assert_frame_equal(pd.read_csv(path)[wanted.columns], wanted)


def test_latex_runs_nothing_that_a_cell_says():
    text = latex(shown(pd.DataFrame({"cause": ["[1]\n\n\\input{a} ^^5c 5% & $_#~<"], "net": [-1234.5]})), "a_b")
    wanted = (
        r"{[}1{]} \textbackslash{}input\{a\} \textasciicircum{}\textasciicircum{}5c 5\% \& \$\_\#\textasciitilde{}"
        r"\textless{} & $-$1,234 \\"
    )
    assert wanted in text.splitlines()
    assert r"\caption{a\_b}" in text


def test_a_long_cause_is_cut_in_latex_and_never_inside_an_escape():
    text = latex(shown(pd.DataFrame({"cause": ["%" * 5000]})), "")
    assert r"\%" * 120 + r"... \\" in text.splitlines()


def test_what_is_not_available_is_never_shown_as_a_number(page):
    (steady,) = page.xpath("//table[@id='table-revision']//tr[contains(., 'steady')]")
    cells = [each.text for each in steady.findall("td")]
    assert cells[1:9] == ["n/a"] * 8 and cells[-1] == "identical arms"
    assert not re.search(r"\b(nan|inf|None)\b", " ".join(page.xpath("//td/text()")))


def test_a_trajectory_tells_each_days_diff_notes_failures_fees_and_conversation(page, folder):
    trial = next(each for each in folder.trials if (each.policy, each.workflow) == (NAME, "adaptive"))
    first, second, third = story_of(page, trial)
    assert first["title"] == f"Day 1, {WINDOWS[0]}"
    assert (first["notes"], second["notes"], third["diff"]) == (MARKUP, None, "")
    assert re.search(r"^-.*\*\* -1 ", second["diff"], re.M) and re.search(r"^\+.*\*\* 1 ", second["diff"], re.M)
    assert not first["failures"] and MARKUP in second["failures"][0]["cause"]
    assert "validation" in second["fees"] and "validation" not in third["fees"]
    assert [each["phase"] for each in first["conversations"]] == ["exploration", *["forecast"] * 4]
    assert ["assistant", MARKUP] in second["conversations"][0]["turns"]


def test_a_failed_trajectory_can_be_opened_as_far_as_it_went(page, folder):
    assert len(story_of(page, next(each for each in folder.trials if each.state == "failed"))) == 1


def test_a_conversation_that_is_cut_keeps_every_turn_and_says_so(folder):
    episode = folder.episode(next(each for each in folder.trials if each.policy == NAME))
    whole, cut = (days_of(episode, size)[0]["conversations"][0]["turns"] for size in (10**6, 2_000))
    assert [role for role, _ in cut] == [role for role, _ in whole]
    assert sum(len(text) for _, text in cut) < 2_500 < sum(len(text) for _, text in whole)
    assert "more characters in the record" in cut[0][1]


def test_simulated_data_and_an_outside_scaffold_are_marked_everywhere(tmp_path):
    archive = write(toy_table(), tmp_path / "archive", simulated=True)
    (trial,) = small_study(archive.path, tmp_path / "first", NOISE).trials
    with Folder.lock(tmp_path / "study", archive) as study:
        (added,) = study.add([replace(Folder.open(tmp_path / "first").contents.plans[0], outside=True)])
        shutil.copytree(trial.record.parent, added.record.parent)
        study.finish(added)
    write_report(tmp_path / "study")
    assert analysis.trajectories(tmp_path / "study")["dollars"].isna().all()
    assert opened(tmp_path / "study").find_class("badge")[0].text == "Simulated data"
    for table in (tmp_path / "study" / "tables").iterdir():
        assert "simulated data" in table.read_text("utf-8") and "outside scaffold" in table.read_text("utf-8")


def test_a_study_with_nothing_finished_lists_it_and_drops_stale_tables(cli, folder, tmp_path):
    copy = shutil.copytree(folder.path, tmp_path / "study")
    shutil.rmtree(copy / "outcomes")
    assert cli("report", copy)[:2] == (0, f"{copy / 'report.html'}\n")
    assert {each.stem for each in (copy / "tables").iterdir()} == {"trajectories"}
    assert f"{len(folder.trials)} unfinished" in opened(copy).find_class("warning")[0].text_content()


def test_a_folder_without_a_study_is_a_users_mistake(cli, tmp_path):
    status, _, errors = cli("report", tmp_path)
    assert status == 2 and "no study at" in errors
