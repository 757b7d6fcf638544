import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from jockey_env.benchmarks.cli import main
from jockey_env.sandbox.host import Sandbox
from tests.toy import KEY, toy_table, write

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A folder that all the workers of one test run share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def private_cache(run_folder):
    """Tests leave the user's own cache alone."""
    os.environ.setdefault("JOCKEYBENCH_CACHE", str(run_folder / "cache"))


@pytest.fixture(scope="session")
def shared():
    """The real data, which may not be shipped."""
    folder = Path(os.environ.get("JOCKEYBENCH_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("the real data is not here: set JOCKEYBENCH_SHARED")
    return folder


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """The path of the archive of `toy_table()`."""
    return write(toy_table(), tmp_path_factory.mktemp("toy") / "archive").path


@pytest.fixture(scope="session")
def jra(shared, run_folder):
    """The path of the archive of all ten years of real Japanese races."""
    out, key = run_folder / "jra", run_folder / "jra.key"
    with FileLock(run_folder / "jra.lock"), pytest.raises(SystemExit) as exited:
        if out.exists():
            raise SystemExit(0)
        key.write_bytes(KEY)
        main(f"import table {shared}/data/jra --mapping netkeiba --out {out} --key-file {key}".split())
    assert exited.value.code == 0
    return out


@pytest.fixture
def cli(capsys):
    """Runs `jockeybench` in this process, and gives its exit status, output and errors."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exited:
            main([str(each) for each in arguments])
        return exited.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session", autouse=True)
def one_sandbox():
    """Keeps one helper for the whole run, where it would otherwise stop with each test's last environment."""
    yield Sandbox.shared("auto")
