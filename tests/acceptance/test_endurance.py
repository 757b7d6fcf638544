"""Long use leaks nothing, and the sandbox holds for an ordinary user too."""

import gc
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest

from jockey_env.sandbox.forking import SPARES
from jockey_env.wrappers import FlatSettlement, FrozenPair, KellySettlement, Ledger
from tests.programs import BY_PRIZE, make

pytestmark = pytest.mark.acceptance
ROOT = Path(__file__).parents[2]


def assert_no_growth(cycle, count, sandbox):
    def footprint():
        gc.collect()
        process = psutil.Process()
        running = process.children(recursive=True)
        files = len(list(sandbox._folder.parent.rglob("*")))
        return np.array(
            [len(running), process.num_fds(), process.num_threads(), files, process.memory_info().rss >> 20]
        )

    for _ in range(count // 10):
        cycle()
    before = footprint()
    for _ in range(count):
        cycle()
    assert (footprint() - before <= [SPARES + 1, 0, 0, 0, 10]).all()


def test_ten_thousand_steps_leak_nothing(toy, one_sandbox):
    code, arrays = FrozenPair(make(toy, days=5)), Ledger(KellySettlement(FlatSettlement(make(toy, "forecast", days=5))))

    def hundred_steps():
        for env, action in [(code, BY_PRIZE), *[(arrays, np.ones((4, 8)).cumsum(axis=1))] * 19]:
            env.reset()
            for _ in range(5):
                env.step(action)

    assert_no_growth(hundred_steps, 100, one_sandbox)


def test_a_thousand_environments_leak_nothing(toy, one_sandbox):
    def make_and_close():
        with make(toy) as env:
            env.reset()
            assert env.unwrapped.desk.call("compute", code="result = 1")["result"] == 1

    assert_no_growth(make_and_close, 1000, one_sandbox)


def test_the_misbehaving_programs_fail_for_an_ordinary_user_too():
    if os.geteuid() != 0:
        pytest.skip("the quick tests have just run as an ordinary user")
    if not shutil.which("setpriv") or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("needs util-linux and a mount namespace")
    # Python or the checkout may lie in root's home. In a mount namespace of its own, the user is let in to just those.
    needed = {Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve(), ROOT.resolve()}
    closed = sorted({each for path in needed for each in (path, *path.parents) if not each.stat().st_mode & 1})
    with tempfile.TemporaryDirectory() as home:
        Path(home).chmod(0o777)
        script = ["set -e"]
        for place, folder in enumerate(closed):
            inside = {folder / path.relative_to(folder).parts[0] for path in needed if folder in path.parents}
            script.append(f"mkdir {home}/{place}")
            for entry in inside or folder.iterdir():
                stand_in = f"{home}/{place}/{entry.name}"
                script.append(
                    f"{'mkdir' if entry.is_dir() else 'touch'} '{stand_in}'; mount --rbind '{entry}' '{stand_in}'"
                )
            script.append(f"mount --rbind {home}/{place} '{folder}'")
        script.append(
            f"cd '{ROOT}'; HOME={home} TMPDIR={home} HYPOTHESIS_STORAGE_DIRECTORY={home}/hypothesis "
            f"setpriv --reuid 65534 --regid 65534 --clear-groups "
            f"'{sys.executable}' -m pytest -q -p no:cacheprovider tests/sandbox/test_misbehaviour.py"
        )
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
        done = subprocess.run(
            ["unshare", "--mount", "sh", "-c", "\n".join(script)], capture_output=True, text=True, env=environment
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert " passed" in done.stdout
