"""The built-in world at its full size."""

import os
import subprocess
import sys
import time

import pytest

from jockey_env.sources.locate import locate
from tests.sources.world.facts import all_entries, documented, facts

pytestmark = pytest.mark.acceptance


def test_the_docs_table_is_the_built_in_worlds():
    archive = locate(None)
    assert archive.label == "built-in world (simulated data), 97 of 97 fields"
    assert len(archive.index.race_id) == pytest.approx(40_000, rel=0.05)
    assert len(archive.index.entry_race) == pytest.approx(560_000, rel=0.05)
    measured, table = facts(all_entries(archive)).value, documented()
    assert table.world.tolist() == pytest.approx(measured.tolist(), rel=0.005, abs=0.00005)
    assert ((measured - table.japan).abs() <= table.within).all()


def test_after_a_killed_first_run_several_processes_share_one_new_world(tmp_path):
    def start():
        program = "from jockey_env.sources.locate import locate; print(locate(None).manifest.fingerprint)"
        environment = os.environ | {"JOCKEYBENCH_CACHE": str(tmp_path)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", program], env=environment, text=True, **pipes)

    with start() as first:
        while first.poll() is None and not any(tmp_path.glob(".*.partial/*.npy")):
            time.sleep(0.01)
        first.kill()
    assert any(tmp_path.glob(".*.partial"))

    outputs = [process.communicate() for process in [start() for _ in range(3)]]
    assert {fingerprint.strip() for fingerprint, _ in outputs} == {locate(None).manifest.fingerprint}
    assert sum("Simulating" in progress for _, progress in outputs) == 1
    assert [each.name for each in tmp_path.iterdir() if each.suffix != ".lock"] == [locate(None).path.name]
