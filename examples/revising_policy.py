"""A policy that revises its program as results arrive, beside a frozen copy of its first version."""

import gymnasium as gym

from jockey_env import Policy, run_episode
from jockey_env.wrappers import FrozenPair

PROGRAM = """
def predict(sdk, context):
    runners = sdk.call("connections", race_id=context["race_id"])["runners"]
    rates = [(each["values"]["jockey_wins"] + 2) / (each["values"]["jockey_starts"] + 40) for each in runners]
    weights = [rate ** {power} for rate in rates]
    return dict(probabilities=dict(zip(context["runner_numbers"], (each / sum(weights) for each in weights))))
"""


class GrowsBolder(Policy):
    """It starts timid, and trusts the jockeys' records more after each day on which they paid."""

    workflow = "program"
    access = "priced"

    def start(self, env):
        super().start(env)
        self.power = 0.2

    def act(self, observation, info):
        feedback = self.env.desk.feedback()
        if feedback["scored"]:
            self.power = min(1.0, self.power + 0.2) if feedback["log_gain"] > 0 else self.power / 2
        return PROGRAM.format(power=round(self.power, 2))


if __name__ == "__main__":
    with FrozenPair(gym.make("JockeyBench-Program-v0", days=5)) as env:
        episode = run_episode(env, GrowsBolder(), seed=0)
    print(episode.results.archive.label)
    print(episode.days[["log_gain", "frozen_log_gain", "revision_gain", "fee", "frozen_fee"]])
    print(f"revision gain {(episode.races['log_gain'] - episode.frozen_races['log_gain']).mean():.4f}")
