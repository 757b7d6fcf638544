"""A study's report: one page that works offline, and its tables as CSV and LaTeX."""

import base64
import hashlib
import os
from collections.abc import Mapping
from functools import partial
from importlib.resources import files
from pathlib import Path

import jinja2
import pandas as pd

from jockey_env.benchmarks.analysis import Findings, load
from jockey_env.benchmarks.report.figures import keys_of, pictures
from jockey_env.benchmarks.report.formats import csv, latex, shown
from jockey_env.benchmarks.report.sections import CHAPTERS, LEADERBOARD, SECTIONS, TRAJECTORIES
from jockey_env.benchmarks.report.story import story
from jockey_env.benchmarks.study.checksums import write_whole
from jockey_env.benchmarks.study.contents import Contents
from jockey_env.sources.locate import Data

PAGE = "report.html"
TABLES = "tables"


def write_report(folder: str | os.PathLike[str], data: Data = None) -> Path:
    """Write `report.html` and `tables/` into a study's folder, as it stands, and give the page's path."""
    return reported(folder, data).folder.path / PAGE


def reported(folder: str | os.PathLike[str], data: Data = None) -> Findings:
    """`write_report`, giving the study as it was read."""
    page_days = sum(plan.days for plan in Contents.read(Path(folder).expanduser()).plans)
    study = load(folder, data, tell=partial(story, page_days=page_days))
    frames, out = {section.name: section.make(study) for section in SECTIONS}, study.folder.path
    for section in SECTIONS:
        frame, path = frames[section.name], out / TABLES / section.name
        caption = f"{section.title}. {section.method} {study.basis}{left_out(study)}"
        for suffix, text in ((".csv", csv(frame)), (".tex", latex(shown(frame), caption))):
            if len(frame):
                write_whole(path.with_suffix(suffix), text.encode())
            else:
                # An earlier report's table would pass for this one's.
                path.with_suffix(suffix).unlink(missing_ok=True)
    write_whole(out / PAGE, _page(study, frames).encode(errors="replace"))
    return study


def _page(study: Findings, frames: Mapping[str, pd.DataFrame]) -> str:
    templates = files("jockey_env.benchmarks.report") / "templates"
    page, style, script = ((templates / f"report.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    board, listed = frames[LEADERBOARD.name], frames[TRAJECTORIES.name]
    keys = keys_of(board)
    on_page = {
        **frames,
        LEADERBOARD.name: _narrower(board),
        TRAJECTORIES.name: listed.drop(columns="trajectory"),
    }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(page).render(
        study=study,
        windows=sorted(set(study.trajectories["window"])),
        days=study.folder.contents.plans[0].days,
        lost=listed[listed["state"] != "finished"]["state"].value_counts().to_dict(),
        leaderboard=LEADERBOARD,
        chapters=CHAPTERS,
        trajectories=TRAJECTORIES,
        tables={name: shown(frame) for name, frame in on_page.items()},
        groups=_groups(board),
        keys=keys,
        records=list(listed["trajectory"]),
        pictures=pictures(study, frames, keys),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _narrower(board: pd.DataFrame) -> pd.DataFrame:
    """Access and tariff head the groups of rows, and what they are ordered by comes first, for a narrow screen."""
    if board.empty:
        return board
    counts = board["finished"].astype(str) + " of " + board["planned"].astype(str)
    first = ["configuration", "net", "net_rank"]
    others = board.columns.drop([*first, "access", "tariff", "finished", "planned"])
    return board[[*first, *others]].assign(finished=counts)


def _groups(board: pd.DataFrame) -> dict[int, str]:
    """The rows of the leaderboard at which another access or tariff begins."""
    if board.empty:
        return {}
    tariffs = board["tariff"].nunique() > 1
    firsts = board.drop_duplicates(["access", "tariff"])
    return {row.Index: f"{row.access} access" + f", tariff {row.tariff}" * tariffs for row in firsts.itertuples()}


def left_out(study: Findings) -> str:
    lost = len(study.trajectories) - len(study.finished)
    return f" {lost} of {len(study.trajectories)} trajectories did not finish, and are in no mean." * bool(lost)
