import numpy as np
import pandas as pd
import pytest

from jockey_env.archive.pseudonyms import pseudonyms
from jockey_env.archive.store import open_archive
from tests.sources.imported import everything
from tests.toy import KEY

pytestmark = pytest.mark.acceptance


def test_ten_years_agree_with_a_plain_reading_of_the_files(shared, jra):
    source = pd.concat(pd.read_csv(file, dtype=str) for file in sorted((shared / "data/jra").glob("results_*")))
    source["date"] = pd.to_datetime(source["日付"], format="%Y年%m月%d日")
    source["horse_id"] = pseudonyms(KEY, "horse", source["horse_id"].str.lstrip("0"))
    source["day_index"] = (source["date"] - pd.Timestamp(0)).dt.days
    source = source.sort_values("date", ignore_index=True)
    ran = ~source["着順"].isin(["取", "除"])
    source["prize"] = source["賞金(万円)"].str.replace(",", "").astype(float).fillna(0)
    last = source["date"].where(ran).groupby(source["horse_id"]).transform(lambda dates: dates.ffill().shift())
    after = [
        each.to_numpy("datetime64[D]") + np.timedelta64(1, "D")
        for each in (last.fillna(source["date"]), source["date"])
    ]
    source["weeks"] = np.where(last.isna(), np.nan, np.maximum(np.busday_count(*after, weekmask="Fri") - 1, 0))
    starts = source[ran].assign(
        earned=source[ran].groupby("horse_id")["prize"].cumsum(),
        date=source["date"][ran] + pd.offsets.Week(weekday=3),
    )
    source = pd.merge_asof(
        source, starts[["date", "horse_id", "earned"]], on="date", by="horse_id", allow_exact_matches=False
    )
    known = last.notna() | source["条件"].str.contains("新馬")
    expected = {
        "number": source["馬番"],
        "finish": source["着順"].str.extract(r"(\d+)")[0],
        "final_odds": source["単勝"].replace("---", None),
        "carried_weight_tenths_kg": source["斤量"].astype(float) * 10,
        "body_weight": source["馬体重"].str[:3].replace("計不", None),
        "layoff_weeks": source["weeks"],
        "earned_prize": source["earned"].fillna(0).where(known),
    }
    keys = ["day_index", "horse_id"]
    found = source[keys].merge(everything(open_archive(jra)), on=keys, validate="one_to_one")
    for key, column in expected.items():
        np.testing.assert_allclose(found[key], column.astype(float), atol=1e-6, err_msg=key)
    alone = found["finish"].eq(1) & found["finish"].eq(1).groupby(source["race_id"]).transform("sum").eq(1)
    alone &= source["race_id"] != "202005050104"  # Paid on a horse that was disqualified later.
    np.testing.assert_allclose(found["win_dividend"][alone], 100 * found["final_odds"][alone])
