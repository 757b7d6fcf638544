import os
import shutil
import subprocess

import lxml.html
import pytest

from jockey_env.benchmarks.report.page import write_report
from jockey_env.benchmarks.speed.job_report import write_study
from tests.benchmarks.analysed import MARKUP, NAME, toy_study

pytestmark = pytest.mark.acceptance
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


def test_a_browser_opens_a_trajectory_and_runs_nothing_that_a_model_wrote(toy, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    folder = toy_study(toy)
    trial = next(each for each in folder.trials if each.policy == NAME)
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path}", *(f"--disable-{each}" for each in QUIET)]
    flags += ["--no-sandbox"] * (os.geteuid() == 0) + ["--virtual-time-budget=60000", "--dump-dom"]
    address = f"{write_report(folder.path).as_uri()}#{trial.key}"
    dumped = subprocess.run([browser, *flags, address], capture_output=True, check=True, timeout=120).stdout
    page = lxml.html.fromstring(dumped.decode())
    assert len(page.xpath("//dialog[@open]/div/details")) == 3
    assert MARKUP in page.xpath("//dialog//pre/text()")
    assert not page.xpath("//img") and page.findtext(".//title").startswith("JockeyBench")


def test_the_page_of_a_study_of_the_papers_size_stays_small(tmp_path):
    folder = write_study(tmp_path / "study")
    page = write_report(folder)
    assert page.stat().st_size < 30e6
    assert len(lxml.html.parse(page).xpath("//button[@data-record]")) == 138
    assert (folder / "tables" / "revision.csv").read_text("utf-8").count("\n") == 1 + 28
    shutil.rmtree(folder)
