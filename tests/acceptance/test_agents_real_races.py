"""A scripted model that does what a strong one would, on the real races."""

import json
import re

import pytest

from jockey_env import run_episode
from jockey_env.agents import AdaptiveAgent, ProgramAgent, requests
from jockey_env.benchmarks.policies.names import env_for
from jockey_env.wrappers import FrozenPair
from tests.scripted_server import ScriptedServer, call, save, saves

pytestmark = pytest.mark.acceptance

FEATURES = """
import numpy as np

def features(form):
    finishes = [[start["values"]["finish"] or 12 for start in each["starts"]] or [7] for each in form["runners"]]
    return np.array([[np.log(each[0]), np.log(each).mean()] for each in finishes])
"""
FIT = f"""
import json
from scipy.optimize import minimize
from scipy.special import log_softmax
open("features.py", "w").write({FEATURES!r})
{FEATURES}
races, cursor = [], None
for _ in range(12):
    page = sdk.call("history", scope="support", limit=8, include_form=3, cursor=cursor)
    cursor = page["next_cursor"]
    for each in page["examples"]:
        won = [each["labels"][runner["number"]]["finish"] == 1 for runner in each["form"]["runners"]]
        races.append((features(each["form"]), np.array(won)))
result = minimize(lambda w: w @ w - sum(log_softmax(x @ w)[won].sum() for x, won in races), [0, 0]).x.tolist()
json.dump(result, open("weights.json", "w"))
"""
STRATEGY = """
import json
from scipy.special import softmax
from features import features

def acquire(sdk, context):
    utilities = features(sdk.call("form", race_id=context["race_id"], k=3)) @ json.load(open("weights.json"))
    return {"chances": dict(zip(context["runner_numbers"], softmax(utilities).tolist()))}

def predict(sdk, context):
    return {"probabilities": acquire(sdk, context)["chances"]}
"""


def fits_a_logit(request):
    if request.phase == "forecast":
        return saves()(request)
    if request.phase == "reflection":
        return "It stays." if request.results else call("history", limit=1, include_form=1)
    return [call("compute", code=FIT), save(STRATEGY), "Done."][len(request.results)]


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("kind", [ProgramAgent, AdaptiveAgent])
def test_a_logit_fitted_through_compute_beats_uniform_and_its_requests_hold_nothing_withheld(jra, kind, api):
    with ScriptedServer(fits_a_logit) as server:
        agent = kind(server.model(api=api, reply_characters=10**6))
        with env_for(agent, data=jra, start="2024-01-06", days=10) as env:
            episode = run_episode(FrozenPair(env), agent, seed=0)
    races = episode.races
    # Where no runner has raced before, this program cannot tell them apart.
    assert (len(races), set(races["delivery"])) == (324, {"predictor", "silent_uniform"})
    assert races["log_gain"].mean() > 4 * races["log_gain"].sem()
    assert episode.summary()["net"] > 0
    assert set(episode.days["revision_gain"]) == {0}
    for at, body in requests(episode.results.record):
        text = json.dumps(body.get("messages") or body["input"], ensure_ascii=False)
        # The source's names are Japanese, and its ids are long numbers that begin with a year.
        assert text.isascii()
        assert not re.search(r"_odds|popularity|_dividend|\d{4}-\d\d-\d\d|(?<![\w.])20\d{6,10}\b", text)
        assert not set(re.findall(r"r_[0-9a-f]{16}", text)) & set(races["race_id"][races["day"] >= at.day])
