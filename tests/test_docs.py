"""The examples and the code in the docs run, on the built-in world."""

import json
import re
import runpy
from pathlib import Path

import gymnasium as gym
import pytest

from jockey_env import run_episode
from jockey_env.baselines import Strategy

ROOT = Path(__file__).parents[1]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/policies.md"])
def test_a_pages_first_example_runs_and_says_that_it_is_simulated(page, capsys):
    exec(python_blocks(page)[0], {})
    out = capsys.readouterr().out
    assert "'simulated': True" in out
    assert float(re.search(r"'log_gain': ([\d.]+)", out)[1]) > 0.05


def test_the_documented_program_delivers():
    policy = Strategy({"strategy.py": python_blocks("docs/policies.md")[1]})
    delivery = run_episode(gym.make("JockeyBench-Program-v0", days=1), policy).races["delivery"]
    # Newcomers have all earned nothing, which makes their races flat.
    assert set(delivery) == {"predictor", "silent_uniform"}


@pytest.mark.parametrize(("example", "least"), [("custom_policy.py", 0.15), ("revising_policy.py", 0.01)])
def test_an_example_policy_gains(example, least, capsys):
    runpy.run_path(str(ROOT / "examples" / example), run_name="__main__")
    out = capsys.readouterr().out
    assert "simulated" in out
    assert float(out.split()[-1]) > least


def test_the_example_program_beats_uniform(cli):
    status, out, _ = cli("run", "--policy", ROOT / "examples/strategy.py", "--days", 3, "--json")
    assert status == 0
    assert json.loads(out)[0]["log_gain"] > 0.1


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, _, anchor in re.findall(r"\]\((?!http)([^)#]*)(#([^)]*))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_vector_recipe_gives_each_environment_its_own_power():
    exec("".join(python_blocks("docs/sweeps.md")[:2]), names := {})
    assert len(set(names["rewards"])) == 256
