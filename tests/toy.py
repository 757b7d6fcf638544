"""Small made-up races, for tests that must know every value."""

import numpy as np
import pandas as pd

from jockey_env.archive.manifest import Source
from jockey_env.archive.writer import write_archive

KEY = b"a key for tests"
START = "2024-01-06"


def toy_table(seed=0, weeks=8, races_a_day=4):
    """Saturdays and Sundays from 2023-12-02, so `START` is the eleventh race day. Rows come in finishing order."""
    rng = np.random.default_rng(seed)
    ability = rng.normal(size=70)
    rows = []
    for day in range(2 * weeks):
        date = pd.Timestamp("2023-12-02") + pd.Timedelta(days=7 * (day // 2) + day % 2)
        horses = iter(rng.permutation(len(ability)))
        for race in range(races_a_day):
            field = np.array([next(horses) for _ in range(8 if race == 0 else rng.integers(5, 9))])
            chance = np.exp(ability[field]) / np.exp(ability[field]).sum()
            odds = np.maximum(1.1, np.round(0.8 / chance, 1))
            order = np.argsort(-(ability[field] + rng.gumbel(size=len(field))))
            last_status = rng.choice([0, 1, 3], p=[0.7, 0.2, 0.1])
            for finish, slot in enumerate(order, 1):
                status = last_status if finish == len(field) else 0
                rows.append(
                    {
                        "race_id": f"race-{day}-{race}",
                        "date": date,
                        "post_minute": 600 + 30 * race,
                        "race_number": 1 + race // 2,
                        "venue": 6 - race % 2,
                        "distance": 1200 + 200 * race,
                        "surface": 1 + race % 2,
                        "condition": [3, 5, 10, 20][race % 4],
                        "number": slot + 1,
                        "horse_id": f"horse-{field[slot]}",
                        "jockey_id": f"jockey-{(slot + race) % 9}",
                        "trainer_id": f"trainer-{field[slot] % 7}",
                        "sire_id": f"sire-{field[slot] % 5}",
                        "draw": slot + 1,
                        "sex": 1 + field[slot] % 3,
                        "earned_prize": round(100 * np.exp(ability[field[slot]]), 1),
                        "late_time": rng.integers(115, 135),
                        "finish": finish if status == 0 else np.nan,
                        "abnormal": status,
                        "last3f_tenths_sec": rng.integers(330, 390) if status == 0 else np.nan,
                        "final_odds": odds[slot] if status != 1 else np.nan,
                        "win_dividend": round(100 * odds[slot]) if finish == 1 else np.nan,
                        "place_dividend": 100 + 10 * int(2 * odds[slot]) if finish <= 2 else np.nan,
                    }
                )
    return pd.DataFrame(rows)


def write(table, out, **source):
    return write_archive(table, out, Source(name="toy", **source), KEY)
