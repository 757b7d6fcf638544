import json

import pandas as pd
import pytest

from jockey_env.archive.store import open_archive
from jockey_env.errors import InputError
from jockey_env.sources.table.importing import import_table
from jockey_env.sources.table.mapping import SHIPPED


@pytest.fixture(scope="module")
def hong_kong(shared, tmp_path_factory):
    return import_table(shared / "data/hk", tmp_path_factory.mktemp("hk") / "archive", "hkjc")


def test_the_japanese_tables_give_every_public_field(shared, jra):
    fields = pd.read_csv(shared / "fields.tsv", sep="\t").query("in_public_jra_results != 'no'")
    archive = open_archive(jra)
    held = {(archive.catalogue[key].group, archive.catalogue[key].name) for key in archive.manifest.fields}
    assert held == set(zip(fields["group"], fields["field"], strict=True))
    assert (len(held), len(archive.index.race_id), len(archive.index.entry_race)) == (41, 32_885, 461_358)
    assert archive.manifest.withheld == ("final_odds", "win_dividend", "place_dividend")


def test_every_hong_kong_row_is_kept_or_counted(hong_kong):
    left_out = hong_kong.manifest.receipt.left_out
    assert left_out["rows of 806 races with no date"] == 10_193
    assert len(hong_kong.index.entry_race) + left_out["non-starters with no number"] == 19_996
    assert (len(hong_kong.index.race_id), len(hong_kong.race_days)) == (1561, 166)


def test_hong_kongs_draw_is_refused_on_the_card(shared, tmp_path):
    mapping = SHIPPED["hkjc"].read_text().replace("start_draw", "draw")
    (tmp_path / "leaky.toml").write_text(mapping)
    with pytest.raises(InputError, match=r"draw cannot .* empty for (\d+) of \1 non-starters, and for 0 of"):
        import_table(shared / "data/hk", tmp_path / "archive", tmp_path / "leaky.toml")


def scored(cli, hong_kong, policy):
    window = ["--data", hong_kong.path, "--start", "2016-01-01", "--days", 20]
    status, output, errors = cli("run", "--policy", policy, *window, "--json")
    assert status == 0, errors
    return json.loads(output)[0]


def test_hong_kongs_closing_market_has_its_known_log_gain(cli, hong_kong):
    market = scored(cli, hong_kong, "closing-market")
    assert (market["races"], round(market["log_gain"], 4)) == (191, 0.4564)


@pytest.mark.acceptance
def test_r2_learns_something_in_hong_kong(cli, hong_kong):
    r2 = scored(cli, hong_kong, "R2")
    assert r2["races"] == 191
    assert 0 < r2["log_gain"] < 0.4564
