import pandas as pd
import pytest

from tests.future import leaks, moment_in

pytestmark = pytest.mark.acceptance


@pytest.mark.parametrize(("workflow", "gate", "steps"), [("forecast", "card", 2), ("program", "result", 1)])
def test_rewriting_the_unpublished_real_races_changes_nothing_seen(shared, tmp_path, workflow, gate, steps):
    table = pd.read_csv(shared / "data/jra/results_2024.csv.gz", dtype=str, keep_default_na=False)
    table = table[table["日付"] < "2024年03月"]
    assert leaks(table, moment_in(table, 9, steps, gate), 1, workflow, tmp_path, asked=slice(None, None, 7)) == []
