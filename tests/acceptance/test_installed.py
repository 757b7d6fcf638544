"""The package as users get it: installed outside the checkout, from a wheel and from a git URL."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.acceptance
ROOT = Path(__file__).parents[2]
FOLDERS = ("wrappers", "baselines", "agents", "benchmarks")


def run(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's files, committed afresh."""
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if os.path.lexists(ROOT / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    identity = ("-c", "user.name=tests", "-c", "user.email=tests@example.invalid")
    for command in (("init",), ("add", "."), (*identity, "commit", "--message", "Copy")):
        run("git", *command, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the sdist, so that both are checked."""
    out = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", out, repository)
    return next(out.glob("*.whl"))


def installed(requirement, folder):
    """A new virtual environment whose one site-packages holds this package beside the numeric libraries."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "jockey" not in entry.name and entry.name != "__pycache__":
            (site / entry.name).symlink_to(entry)
    run(folder / "bin/python", "-m", "pip", "install", "--no-deps", requirement)
    return folder / "bin", site


def test_the_wheel_holds_every_module_and_template_under_one_name(wheel, repository):
    tracked = run("git", "ls-files", "jockey_env", *FOLDERS, cwd=repository).splitlines()
    shipped = {name for name in tracked if (repository / name).is_file() and not name.startswith("benchmarks/speed")}
    expected = {name if name.startswith("jockey_env") else f"jockey_env/{name}" for name in shipped}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name} == expected


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_outside_the_checkout_and_programs_cannot_reach_it(wheel, repository, tmp_path, source):
    scripts, site = installed(wheel if source == "wheel" else f"git+{repository.as_uri()}", tmp_path / "venv")
    rows = json.loads(run(scripts / "jockeybench", "run", "--policy", "R1", "--days", 1, "--json", cwd=tmp_path))
    assert (rows[0]["delivered"], rows[0]["simulated"]) == (1, True)
    assert not [name for name in FOLDERS if (site / name).exists()]

    probe = """
import json, sys, gymnasium, jockey_env
from importlib.util import find_spec
env = gymnasium.make("JockeyBench-Program-v0", sandbox=sys.argv[1]).unwrapped
env.reset()
targets = [find_spec("jockey_env.sources.world").origin, str(env.archive.path / "withheld/true_probability.npy")]
attempts = ["import jockey_env", *(f"open({target!r}, 'rb').read()" for target in targets)]
print(json.dumps([jockey_env.__file__, *("error" in env.desk.call("compute", code=code) for code in attempts)]))
"""
    for mode in ("auto", *["bubblewrap"] * bool(shutil.which("bwrap")), "off"):
        where, *denied = json.loads(run(scripts / "python", "-c", probe, mode, cwd=tmp_path))
        assert Path(where).is_relative_to(site)
        assert denied == [True, mode != "off", mode != "off"]
