"""Rollouts for training an LLM: one prompt, several candidate revisions, and a reward for each from a fork.

    python examples/train_on_forks.py                                       # a stand-in writes the candidates
    python examples/train_on_forks.py --model NAME --base-url URL > groups.jsonl

Each line is a group, as GRPO and preference methods take it: `messages`, `completions`, `rewards` and `advantages`.
"""

import argparse
import json
import random
import re
from functools import partial
from statistics import fmean

import gymnasium as gym

from jockey_env.agents import Model, build_prompt, complete

CODE_BLOCK = re.compile(r"```python\n(.*?)```", re.DOTALL)


def stand_in(messages):
    """No model: the prompt's example program, with its one weight drawn at random."""
    example = CODE_BLOCK.search(messages[0]["content"])[0]
    return example.replace("-0.8", f"{random.uniform(-2, 1):.2f}")


def program_in(completion):
    """The last code block. The action "" keeps the program as it is."""
    return ["", *CODE_BLOCK.findall(completion)][-1]


def reward_of(env, program):
    """The coming day's net score with this revision. All forks meet the same races, and `env` stays as it was."""
    with env.unwrapped.fork() as fork:
        return fork.step(program)[1]


def groups(env, sample, candidates):
    env.reset(seed=0)
    over = False
    while not over:
        messages = build_prompt(env.unwrapped.desk, tools=False).messages
        completions = [sample(messages) for _ in range(candidates)]
        programs = [program_in(each) for each in completions]
        # Billed CPU time varies a little, which must not give a program an advantage over its own copy.
        scored = {each: reward_of(env, each) for each in dict.fromkeys(programs)}
        rewards = [scored[each] for each in programs]
        advantages = [reward - fmean(rewards) for reward in rewards]
        yield {"messages": messages, "completions": completions, "rewards": rewards, "advantages": advantages}
        # Going on with the best would put hindsight into the next prompt, so the episode takes the first.
        over = env.step(programs[0])[2]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--model", "--base-url", "--api-key-env", "--data", "--start"):
        parser.add_argument(name)
    parser.add_argument("--days", type=int, default=2)
    parser.add_argument("--candidates", type=int, default=4)
    given = parser.parse_args()
    random.seed(0)
    model = given.model and Model.of(given.model, base_url=given.base_url, api_key_env=given.api_key_env)
    with gym.make("jockey_env:JockeyBench-Program-v0", data=given.data, start=given.start, days=given.days) as env:
        for group in groups(env, partial(complete, model) if model else stand_in, given.candidates):
            print(json.dumps(group))


if __name__ == "__main__":
    main()
