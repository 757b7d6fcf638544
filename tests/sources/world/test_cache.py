"""The cache's rules. A toy archive stands in for the simulation; tests/acceptance repeats them at full size."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from jockey_env.errors import InputError
from jockey_env.sources.locate import locate
from jockey_env.sources.world.cache import cached_world_path
from tests.toy import toy_table, write


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JOCKEYBENCH_CACHE", str(tmp_path / "new" / "cache"))
    return tmp_path / "new" / "cache"


@pytest.fixture(autouse=True)
def made(monkeypatch):
    """The folders in which a world has been made."""
    folders = []

    def make_world(out):
        folders.append(out)
        return write(toy_table(), out)

    monkeypatch.setattr("jockey_env.sources.world.cache.make_world", make_world)
    return folders


def test_the_world_is_made_once_however_many_ask_at_once(cache, made):
    with ThreadPoolExecutor(4) as pool:
        paths = {archive.path for archive in pool.map(locate, [None] * 8)}
    assert made == [*paths]
    assert made[0].parent == cache


def test_the_default_cache_is_the_users(tmp_path, monkeypatch):
    monkeypatch.delenv("JOCKEYBENCH_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cached_world_path().parent == tmp_path / "jockeybench"


@pytest.mark.parametrize("version", ["VERSION", "FORMAT_VERSION"])
def test_another_version_gets_its_own_world(cache, monkeypatch, version):
    old = locate(None).path
    monkeypatch.setattr(f"jockey_env.sources.world.cache.{version}", 999)
    assert locate(None).path != old
    assert old.is_dir()


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "runner.npy").write_bytes(b"cut"),
        lambda folder: (folder / "withheld" / "final_odds.npy").unlink(),
        lambda folder: (folder / "manifest.json").write_text("{"),
        lambda folder: (folder / "manifest.json").unlink(),
        lambda folder: (shutil.rmtree(folder), folder.touch()),
    ],
)
def test_a_damaged_world_is_made_again(cache, made, damage):
    sound = locate(None)
    damage(sound.path)
    assert locate(None).manifest.fingerprint == sound.manifest.fingerprint
    assert len(made) == 2


def test_a_cache_that_cannot_be_written_names_the_way_out(cache):
    cache.parent.touch()
    with pytest.raises(InputError, match="set JOCKEYBENCH_CACHE"):
        locate(None)


def test_opening_the_cached_world_loads_neither_pandas_nor_the_simulation(cache):
    locate(None)
    program = "import sys; from jockey_env.sources.locate import locate; print(locate(None).label, *sys.modules)"
    words = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert words[0] == "toy,"
    assert not {"pandas", "jockey_env.sources.world.simulation", "jockey_env.archive.writer"} & set(words)
