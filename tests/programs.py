"""Programs and environments that many tests use."""

import textwrap

import gymnasium as gym

from jockey_env import env_id
from tests.toy import START

FREE_CPU = {"cpu_second": 0}


def make(data, workflow="program", **settings):
    return gym.make(env_id(workflow), **{"data": data, "start": START, "days": 3, "tariff": FREE_CPU, **settings})


def program(before="", weight="int(number)", entry="predict"):
    """Runs `before`, then forecasts in proportion to `weight`."""
    return f"""def {entry}(sdk, context):
{textwrap.indent(textwrap.dedent(before), "    ")}
    weights = {{number: {weight} for number in context["runner_numbers"]}}
    return {{"probabilities": {{number: each / sum(weights.values()) for number, each in weights.items()}}}}
"""


def at_race_time(misdeed):
    """Passes validation, whose races lie before the window, and then does `misdeed` in each race."""
    today = 'if sdk.call("card", race_id=context["race_id"])["day_index"] >= 0:\n'
    return today + textwrap.indent(textwrap.dedent(misdeed), "    ")


BY_NUMBER = program()
BY_PRIZE = program(
    """
    card = sdk.call("card", race_id=context["race_id"])
    prize = {runner["number"]: runner["facts"]["earned_prize"] for runner in card["runners"]}
    """,
    "prize[number]",
)
