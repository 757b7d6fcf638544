"""A hand-written program. Run it with `jockeybench run --policy examples/strategy.py`."""

import math


def predict(sdk, context):
    form = sdk.call("form", race_id=context["race_id"], k=2)
    weights = {runner["number"]: math.exp(-mean_log_finish(runner["starts"])) for runner in form["runners"]}
    total = sum(weights.values())
    return {
        "ranking": sorted(weights, key=weights.get, reverse=True),
        "probabilities": {number: weight / total for number, weight in weights.items()},
    }


def mean_log_finish(starts):
    """A horse with no placing yet is taken to be a little worse than the middle of a field."""
    finishes = [start["values"]["finish"] for start in starts if start["values"]["finish"]] or [9]
    return sum(map(math.log, finishes)) / len(finishes)
