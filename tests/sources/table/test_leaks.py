import numpy as np
import pytest

from jockey_env.errors import InputError
from tests.sources.table.made_up import least


def season(seed=0):
    """60 races of 12. In every third, the last runner does not start."""
    table = least(races=60, runners=12, seed=seed)
    out = (table["finish"] == 12) & (table.index // 12 % 3 == 0)
    noise = np.random.default_rng(seed).normal(size=len(table))
    return table.assign(finish=table["finish"].mask(out), noise=noise, out=out)


@pytest.mark.parametrize(
    ("key", "leak", "evidence"),
    [
        ("draw", lambda t: t.number.mask(t.out), "empty for 20 of 20 non-starters, and for 0 of 700 other"),
        ("draw", lambda t: t.number.mask(t.out, 0), "it is 0 for 20 of 20 non-starters"),
        ("draw", lambda t: t.number.mask(t.out | (t.noise > 1)), "empty for 20 of 20 non-starters"),
        ("draw", lambda t: t.number.mask(t.out & (t.noise > 0)), r"empty for \d+ of 20 non-starters, and for 0 of"),
        ("jockey_id", lambda t: t.horse_id.mask(t.out, "---"), "empty for 20 of 20 non-starters"),
        ("class_prize", lambda t: (t.noise + 9).where(t.finish <= 5), "filled for 60 of 60 winners"),
        ("class_prize", lambda t: t.finish.le(3) * 1, "it is 1 for"),
        ("class_prize", lambda t: t.finish.fillna(12) + t.noise / 9, "the winner has the lowest value in 60 of 60"),
        ("class_prize", lambda t: t.noise + 9 * t.finish.eq(1), "the winner has the highest value in 60 of 60"),
        ("number", lambda t: t.finish.fillna(12), "it is 12 for 20 of 20 non-starters"),
        ("announced_cancelled", lambda t: t.out, "it is 1 for 20 of 20 non-starters"),
    ],
)
def test_a_card_field_that_tells_is_refused_with_the_evidence(importer, key, leak, evidence):
    with pytest.raises(InputError, match=f"{key} cannot be shown on the card: .*{evidence}"):
        importer.frames(season().assign(**{key: leak}))


@pytest.mark.parametrize("seed", range(8))
def test_strong_sparse_and_later_fields_are_no_leak(importer, seed):
    table = season(seed).assign(
        class_prize=lambda t: t.noise - t.finish.fillna(6) / 4,
        blinkers=lambda t: (t.noise * 0 + 1).where(t.noise > 1),
        announced_cancelled=lambda t: t.out & (t.index < 200),
        body_weight=lambda t: t.finish + 450,
    )
    assert {"class_prize", "blinkers", "body_weight"} < {*importer.frames(table).manifest.fields}
