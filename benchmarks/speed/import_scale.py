"""Each `jockeybench import` at two sizes: its CPU time and peak memory, start-up included.

It takes some minutes, several GB of disk and 8 GB of memory, so it is not among the jobs that run by default:

    python -m jockey_env.benchmarks.speed.import_scale [table] [jrdb] [netkeiba]
"""

import datetime as dt
import itertools
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from jockey_env.archive.store import open_archive
from jockey_env.benchmarks.speed.job_jrdb import DAYS_A_YEAR, PAPER_ENTRIES
from jockey_env.benchmarks.speed.jrdb_files import RACES_A_DAY, RUNNERS, Scribe, made_up
from jockey_env.benchmarks.speed.timing import SHARED

# A child's `ru_maxrss` starts from its parent's, so the child reports its own peak.
_COMMAND = """
import atexit, re, sys, time
from jockey_env.benchmarks.cli import main
atexit.register(lambda: print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def tables(folder: Path) -> Iterator[int]:
    """Adds the real years again and again, twelve years later each time and with other horses. Yields their entries."""
    for shift, year in itertools.product(range(0, 168, 12), range(2015, 2025)):
        for kind in ("payouts", "results"):
            table = pd.read_csv(SHARED / "data" / "jra" / f"{kind}_{year}.csv.gz", dtype=str)
            for column in table.columns.intersection(["race_id", "日付", "horse_id"]):
                table[column] = (table[column].str[:4].astype(int) + shift).astype(str) + table[column].str[4:]
            packing = {"method": "gzip", "compresslevel": 1}
            table.to_csv(folder / f"{kind}_{year + shift}.csv.gz", index=False, compression=packing)
        yield len(table)


def jrdb_packs(folder: Path) -> Iterator[int]:
    """Adds a yearly pack of every series that is read. Two-digit years allow a hundred."""
    scribe = Scribe(SHARED / "jrdb" / "layouts.tsv")
    for year in range(1990, 2090):
        with zipfile.ZipFile(folder / f"{year}.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as pack:
            for name, data in scribe.files(made_up(year, DAYS_A_YEAR)):
                pack.writestr(name, data)
        yield DAYS_A_YEAR * RACES_A_DAY * RUNNERS


def pages(folder: Path) -> Iterator[int]:
    """Adds the real pages of one day, one by one, as the races of later Saturdays, with twenty casts in turn."""
    with tarfile.open(SHARED / "data" / "jra_pages" / "pages.tar.gz") as pack:
        texts = [file.read().decode() for each in pack if (file := pack.extractfile(each))]
    day = [text for text in texts if "2024年01月06日" in text]
    for week, (race, text) in itertools.product(range(1000), enumerate(day)):
        date = dt.date(2024, 1, 6) + dt.timedelta(weeks=week)
        text = re.sub(r"(?<=/race/2024\d\d)0101", f"{week:04}", text.replace("2024年01月06日", f"{date:%Y年%m月%d日}"))
        text = re.sub(r"(/(?:horse|jockey|trainer)/[a-z/]*\d+)/", rf"\g<1>{week % 20:02}/", text)
        (folder / f"{week}-{race}.html").write_text(text, "utf-8")
        yield 1


SOURCES = {
    "table": (tables, (PAPER_ENTRIES, 10 * PAPER_ENTRIES), ["--mapping", "netkeiba"]),
    "jrdb": (jrdb_packs, (PAPER_ENTRIES, 10 * PAPER_ENTRIES), []),
    "netkeiba": (pages, (100, 1000, 5000), []),
}


def measure(source: str, scratch: Path) -> Iterator[str]:
    add, sizes, options = SOURCES[source]
    (files := scratch / "files").mkdir()
    totals = itertools.accumulate(add(files))
    for size in sizes:
        next((total for total in totals if total >= size), None)
        out = scratch / str(size)
        command = [sys.executable, "-c", _COMMAND, "import", source, str(files), "--out", str(out), *options]
        seconds, peak_kb = subprocess.check_output(command).split()[-2:]
        index = open_archive(out).index
        job = f"import {source}: {len(index.race_id):,} races, {len(index.entry_race):,} entries"
        yield f"{job:<56}{float(seconds):>8.1f} s of CPU{int(peak_kb) * 1024 / 1e9:>8.2f} GB"


if __name__ == "__main__":
    for name in sys.argv[1:] or SOURCES:
        with tempfile.TemporaryDirectory() as folder:
            for line in measure(name, Path(folder)):
                print(line, flush=True)
