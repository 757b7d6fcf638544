"""`make_world` and `jockeybench world`."""

import re

import numpy as np
import pandas as pd
import pytest

from jockey_env.archive.store import open_archive
from jockey_env.errors import InputError
from jockey_env.sources.world.making import VERSION, make_world
from jockey_env.sources.world.simulation import simulate


def test_each_run_of_the_command_gives_a_new_world_that_its_seed_gives_again(cli, tmp_path):
    status, output, progress = cli("world", "--years", 1, "--out", tmp_path / "first")
    assert status == 0
    assert "(simulated data), 97 of 97 fields" in output
    assert "from 2023-07-01 to 2024-06-30" in output
    assert "Simulating" in progress
    seed = re.search(r"seed (\d+)", output)[1]
    cli("world", "--years", 1, "--out", tmp_path / "again", "--seed", seed)
    cli("world", "--years", 1, "--out", tmp_path / "other")
    first, again, other = (open_archive(tmp_path / name) for name in ("first", "again", "other"))
    assert first.manifest.fingerprint == again.manifest.fingerprint
    assert not np.isin(first.index.entry_ids, other.index.entry_ids).any()
    assert not np.array_equal(first.index.race_rows, other.index.race_rows)
    assert seed not in first.label


def test_a_change_to_what_a_seed_gives_comes_with_a_new_version():
    """Otherwise users would compare scores from different worlds of one name. Raise VERSION, and update both here."""
    table = simulate(seed=0, years=1).round({"true_probability": 6})
    assert (VERSION, int(pd.util.hash_pandas_object(table).sum())) == (2, 9074082461902264556)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"seed": -1}, "seed"), ({"seed": "7"}, "seed"), *(({"years": years}, "1 to 50") for years in (0, 51, 2.5))],
)
def test_a_bad_seed_or_length_is_refused(tmp_path, arguments, cause):
    with pytest.raises(InputError, match=cause):
        make_world(tmp_path / "world", **arguments)
    assert not any(tmp_path.iterdir())


def test_a_folder_in_use_is_refused_before_any_work(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    status, _, errors = cli("world", "--out", tmp_path)
    assert status == 2
    assert "already exists" in errors
    assert "Simulating" not in errors
    assert (tmp_path / "notes.txt").read_text() == "mine"
