"""A policy of your own, which learns from the view and forecasts from the observation."""

import gymnasium as gym
import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from jockey_env import Policy, run_episode


def features(frame):
    return np.column_stack(
        [
            np.log(frame["start1_finish"]),
            np.log((frame["jockey_wins"] + 2) / (frame["jockey_starts"] + 40)),
            np.log((frame["trainer_wins"] + 2) / (frame["trainer_starts"] + 40)),
        ]
    )


class LastRunAndConnections(Policy):
    workflow = "forecast"

    def start(self, env):
        super().start(env)
        X, y, _ = self.env.view.training(last=2000)
        self.model = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), LogisticRegression())
        self.model.fit(features(X), y)

    def act(self, observation, info):
        chances = self.model.predict_proba(features(self.env.frame(observation)))[:, 1]
        return self.env.action_from(chances)


if __name__ == "__main__":
    with gym.make("JockeyBench-Forecast-v0") as env:
        episode = run_episode(env, LastRunAndConnections(), seed=0)
    print(episode.results.archive.label)
    print(episode.races.groupby("date")[["log_gain", "hit"]].mean())
    print(f"log gain {episode.summary()['log_gain']:.4f}")
