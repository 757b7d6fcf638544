"""Train Stable-Baselines3's PPO on random windows, then score it on a later period.

pip install stable-baselines3
python examples/ppo.py [--data archives/jra]
"""

import argparse

import gymnasium as gym
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy

from jockey_env import run_episode
from jockey_env.wrappers import Flatten

FIELDS = [
    *("carried_weight_tenths_kg", "draw", "layoff_weeks", "age_days", "earned_prize", "connections"),
    *("start.finish", "start.margin_tenths_sec", "start.last3f_tenths_sec", "start.corner4_rank"),
]


class RunnerScores(torch.nn.Module):
    """Scores every runner with the same weights. A network with weights for each slot would never see enough races."""

    def __init__(self, shape):
        super().__init__()
        races, runners, self.inputs = shape
        self.latent_dim_pi, self.latent_dim_vf = races * runners, 1
        # The known flags and the runner's flag are left out, because a shift of a whole race changes nothing.
        self.score = torch.nn.Linear(self.inputs // 2, 1, bias=False)
        torch.nn.init.zeros_(self.score.weight)

    def forward(self, observations):
        return self.forward_actor(observations), self.forward_critic(observations)

    def forward_actor(self, observations):
        slots = observations.reshape(len(observations), -1, self.inputs)
        return self.score(slots[..., : self.inputs // 2]).squeeze(-1)

    def forward_critic(self, observations):
        # A card says little about the day's luck, so the value is a learned constant.
        return observations.new_zeros(len(observations), 1)


class RunnerPolicy(ActorCriticPolicy):
    def __init__(self, *arguments, shape, **settings):
        self.shape = shape
        super().__init__(*arguments, ortho_init=False, **settings)
        self.action_net = torch.nn.Identity()

    def _build_mlp_extractor(self):
        self.mlp_extractor = RunnerScores(self.shape)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="an archive (default: the built-in world)")
    parser.add_argument("--train", nargs=2, default=("2021-01-01", "2023-12-31"), metavar=("FROM", "TO"))
    parser.add_argument("--test", default="2024-01-06", metavar="FROM")
    parser.add_argument("--days", type=int, default=50, help="race days to test on")
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.test <= options.train[1]:
        parser.error("the test must start after the training period")
    torch.set_num_threads(1)

    def make(**window):
        settings = {"data": options.data, "fields": FIELDS, "starts": 2, "reward": "log_gain"}
        return Flatten(gym.make("JockeyBench-Forecast-v0", **settings, **window))

    env, later = make(start=options.train), make(start=options.test, days=options.days)
    model = PPO(
        RunnerPolicy,
        env,
        policy_kwargs={"shape": env.shape, "log_std_init": -2},
        # A forecast does not change the days that follow, so only its own reward counts.
        gamma=0,
        # With hundreds of action dimensions a small change already meets PPO's clip, so update often and briefly.
        n_steps=128,
        batch_size=128,
        n_epochs=2,
        learning_rate=lambda left: 1.5e-3 * left,
        seed=options.seed,
    ).learn(options.steps)

    episode = run_episode(later, lambda observation, info: model.predict(observation, deterministic=True)[0], seed=0)
    gains = episode.races["log_gain"].dropna()
    print(f"log gain on {len(gains):,} later races: {gains.mean():.3f} (standard error {gains.sem():.3f}); uniform: 0")


if __name__ == "__main__":
    main()
