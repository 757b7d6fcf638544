"""Long use leaks nothing, and the sandbox holds for an ordinary user too."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from jockey_env.sandbox.forking import SPARES

pytestmark = pytest.mark.acceptance
ROOT = Path(__file__).parents[2]
# Children that are forked ahead, or not yet reaped, come and go. The rest is less than 200 bytes a step.
SLACK = Counter(processes=SPARES + 1, objects=200, kilobytes=1900, helper_kilobytes=500)


def leaked(use, count, archive, folder):
    command = [sys.executable, "-m", "tests.acceptance.endurance", use, archive, str(count)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=os.environ | {"TMPDIR": str(folder)})
    assert done.returncode == 0, done.stderr
    return Counter(json.loads(done.stdout)) - SLACK


@pytest.mark.parametrize(("use", "count"), [("steps", 10_000), ("environments", 1000)])
def test_long_use_leaks_nothing(use, count, toy, tmp_path):
    assert not leaked(use, count, toy, tmp_path)


def test_a_leak_would_be_found(toy, tmp_path):
    assert set(leaked("hoarded_steps", 1000, toy, tmp_path)) == {"objects", "kilobytes"}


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
