"""Infos in the form of Gymnasium's vector environments: each key beside `_key`, the mask of those that have it."""

from typing import Any

import numpy as np

from jockey_env.arrays import Bools, Ints


def spread(values: dict[str, np.ndarray], envs: Ints, count: int) -> dict[str, Any]:
    """The info of `count` environments, from arrays with a row for each of `envs`."""
    info = {}
    for name, rows in values.items() if len(envs) else ():
        info[f"_{name}"] = _mask(envs, count)
        if len(envs) == count:
            info[name] = rows
        else:
            # Gymnasium fills with None where an environment's value is no number or array.
            loose = rows.dtype == object and rows.ndim == 1
            info[name] = np.full((count, *rows.shape[1:]), None if loose else 0, rows.dtype)
            info[name][envs] = rows
    return info


def add_to_day(info: dict[str, Any], values: dict[str, np.ndarray], envs: Ints, count: int) -> None:
    """Adds to what `envs` report of the day just run. That is in `final_info` for those reset in the same step."""
    if "_final_info" not in info:
        info |= spread(values, envs, count)
        return
    ended = info["_final_info"][envs]
    for target, among in ((info, ~ended), (info["final_info"], ended)):
        target |= spread({name: rows[among] for name, rows in values.items()}, envs[among], count)


def final(observations: list[Any], race_ids: np.ndarray, envs: Ints, count: int) -> dict[str, Any]:
    """The last observation and info of `envs`, which are reset in the same step."""
    info = spread({"final_obs": np.fromiter(observations, object, len(envs))}, envs, count)
    return info | {"final_info": spread({"race_ids": race_ids}, envs, count), "_final_info": _mask(envs, count)}


def _mask(envs: Ints, count: int) -> Bools:
    mask = np.zeros(count, bool)
    mask[envs] = True
    return mask
