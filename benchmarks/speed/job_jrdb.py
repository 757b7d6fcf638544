"""Reading JRDB files beside PyPI's `jrdb`, and the memory that an import of the paper's size takes.

The peer pins libraries that no longer build and that its parser does not use: `pip install --no-deps jrdb==0.2.0`.
"""

import importlib.util
import itertools
import shutil
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jockey_env.archive.store import open_archive
from jockey_env.benchmarks.speed.jrdb_files import RACES_A_DAY, RUNNERS, Scribe, made_up
from jockey_env.benchmarks.speed.timing import SHARED, Figure, Race, best_of
from jockey_env.sources.jrdb.importing import import_jrdb
from jockey_env.sources.jrdb.records import read_records
from jockey_env.sources.unpack import files_at

PAPER_BYTES, PAPER_ENTRIES = 6_450_000_000, 564_224
DAYS_A_YEAR = 108
_IMPORT = """
import re, sys
from jockey_env.sources.jrdb.importing import import_jrdb
import_jrdb(sys.argv[1], sys.argv[2])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def measure(scratch: Path) -> Iterator[Race | Figure]:
    layouts = SHARED / "jrdb" / "layouts.tsv"
    if not layouts.is_file():
        print("jrdb: skipped, for want of layouts.tsv: set JOCKEYBENCH_SHARED", file=sys.stderr)
        return
    if importlib.util.find_spec("jrdb"):
        yield from beside_the_peer(Scribe(layouts), scratch / "years")
    else:
        print("jrdb: the peer is missing: pip install --no-deps jrdb==0.2.0", file=sys.stderr)
    yield from at_the_papers_size(Scribe(layouts), scratch / "paper")


def beside_the_peer(scribe: Scribe, folder: Path) -> Iterator[Race | Figure]:
    for year in (2022, 2023):
        scribe.write(made_up(year, DAYS_A_YEAR), folder / "files")
    records = read_records(files_at(folder / "files"))
    answers = []
    peer = best_of(lambda: answers.append(_peer(folder / "files")), 2)
    theirs = answers[0]
    if theirs != (records.read.total(), np.round(10 * records.series["SED"]["final_odds"]).sum()):
        raise AssertionError("the peer reads other records or other odds")
    outs = (folder / f"archive{n}" for n in itertools.count())
    reading = best_of(lambda: read_records(files_at(folder / "files")))
    yield Race(f"JRDB: read {theirs[0]:,} records of 11 series", "jrdb", reading, peer, target=20)
    yield Figure("JRDB: records read a second", theirs[0] / reading / 1e6, "million")
    whole = best_of(lambda: import_jrdb(folder / "files", next(outs)), 3)
    yield Race("JRDB: the same, joined and written; the peer only reads", "jrdb", whole, peer, target=20)
    shutil.rmtree(folder)


def _peer(folder: Path) -> tuple[int, int]:
    """The loop of the peer's client, without its download. Gives the records, and the final odds' sum in tenths."""
    from jrdb import parser, schema

    count = tenths = 0
    for file in sorted(folder.iterdir()):
        layout = schema.get(file.name[:3].lower())
        records = [parser.convert(raw, layout) for raw in file.read_bytes().split(b"\r\n") if raw]
        count += len(records)
        if file.name.startswith("SED"):
            odds = next(field["name"] for field in layout["fields"] if field["start"] == 174)
            tenths += sum(round(10 * float(record[odds])) for record in records)
    return count, tenths


def at_the_papers_size(scribe: Scribe, folder: Path) -> Iterator[Figure]:
    """Harder than the real archive, most of which is series that are skipped: here repeats make up the bulk."""
    (folder / "files").mkdir(parents=True)
    days, size, packs = PAPER_ENTRIES // (RACES_A_DAY * RUNNERS), 0, []
    for year, done in enumerate(range(0, days, DAYS_A_YEAR), 2013):
        with zipfile.ZipFile(folder / "files" / f"{year}.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as pack:
            for name, data in scribe.files(made_up(year, min(DAYS_A_YEAR, days - done))):
                pack.writestr(name, data)
            packs.append((f"{year}.zip", sum(info.file_size for info in pack.infolist())))
        size += packs[-1][1]
    for copy, (name, unpacked) in enumerate(itertools.cycle(packs)):
        if size >= PAPER_BYTES:
            break
        shutil.copy(folder / "files" / name, folder / "files" / f"copy{copy}-{name}")
        size += unpacked
    began = time.perf_counter()
    peak_kb = subprocess.check_output([sys.executable, "-c", _IMPORT, folder / "files", folder / "archive"])
    seconds = time.perf_counter() - began
    job = f"JRDB: import {size / 1e9:.2f} GB, {len(open_archive(folder / 'archive').index.entry_race):,} entries"
    yield Figure(f"{job}, peak memory", int(peak_kb) * 1024 / 1e9, "GB", at_most=2)
    yield Figure(f"{job}, time", seconds, "s")
    shutil.rmtree(folder)
