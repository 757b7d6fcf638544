"""Tables of score-yen and of providers' charges, each for one trajectory, averaged."""

from collections.abc import Mapping

import pandas as pd

from jockey_env.benchmarks.analysis.findings import Findings, ratio, table
from jockey_env.benchmarks.analysis.reading import SPEND
from jockey_env.errors import InputError
from jockey_env.protocol.rules import Tariff

Tariffs = Mapping[str, Tariff | Mapping[str, float]]
FEE_MULTIPLES = (0, 0.5, 1, 2, 4)
_FEES = [f"{kind}_fee" for kind in ("exploration", "reflection", "validation", "execution", "cell", "call", "cpu")]


@table
def fees(study: Findings) -> pd.DataFrame:
    """Revenue, fee and net, and the fee split twice: by what it was paid for, and by what was used."""
    found = study.typical(study.finished[["revenue", "fee", "net", "frozen_net", *_FEES]])
    found.insert(0, "access", study.configurations["access"])
    found.insert(4, "net_sd", study.repeat_sd(study.finished["net"]))
    return found


@table
def spend(study: Findings) -> pd.DataFrame:
    """Model calls, tokens and dollars of the configurations that called a model. They are never part of net."""
    found = study.typical(study.finished[list(SPEND)])
    return found[found["model_calls"] > 0]


@table
def repriced(study: Findings, tariffs: Tariffs | None = None) -> pd.DataFrame:
    """Revenue, fee and net of the priced configurations under other tariffs, with their behaviour held fixed.

    `tariffs` gives names to tariffs, or to changes of each trajectory's own. By default every fee is multiplied.
    """
    if bare := [name for name, each in (tariffs or {}).items() if not isinstance(each, Tariff | Mapping)]:
        raise InputError(f"give each tariff a name, as in {{'dear': {{{bare[0]!r}: ...}}}}")
    rows: dict[tuple[str, str], tuple[float, float]] = {}
    for key, behaviour in study.behaviours.items():
        for name, other in _others(behaviour.tariff, tariffs).items():
            rows[name, key] = behaviour.priced(other)
    priced = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows), ["revenue", "fee"])
    tables = {name: study.typical(priced.loc[name]) for name in priced.index.unique(0)}
    found = pd.concat(tables, names=["repriced_at"]).reset_index().sort_values("configuration", kind="stable")
    found = found[found["configuration"].map(study.configurations["access"]) == "priced"]
    return found.assign(net=found["revenue"] - found["fee"]).set_index(["configuration", "repriced_at"])


@table
def net_against_fee(study: Findings) -> pd.DataFrame:
    """`repriced`, a row a configuration, with the multiple of its fees at which net would be 0."""
    long = repriced(study)
    nets = long.pivot_table("net", "configuration", "repriced_at", sort=False).add_prefix("net at ")
    own = study.typical(study.finished[["revenue", "fee"]])
    multiple = ratio(own["revenue"].where(own["revenue"] > 0), own["fee"])
    return nets.assign(break_even_multiple=multiple.reindex(nets.index))


def _others(own: Tariff, given: Tariffs | None) -> dict[str, Tariff]:
    changes = given or {f"fees x {each:g}": {"scale": each * own.scale} for each in FEE_MULTIPLES}
    return {name: Tariff.of(dict(own) | dict(each)) for name, each in changes.items()}
