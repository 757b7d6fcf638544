import pytest

from jockey_env import run_episode
from jockey_env.agents import AdaptiveAgent, ProgramAgent
from jockey_env.benchmarks.policies.names import env_for
from jockey_env.wrappers import FrozenPair
from tests.scripted_server import ScriptedServer, saves
from tests.toy import START


@pytest.fixture(params=["chat", "responses"])
def api(request):
    return request.param


@pytest.fixture
def server():
    with ScriptedServer(saves()) as running:
        yield running


@pytest.fixture
def play(server, toy):
    """Runs a paired episode of the toy races against a script."""

    def run(script=None, workflow="program", days=1, record=None, env=None, on_progress=None, **settings):
        server.script = script or server.script
        kind = {"program": ProgramAgent, "adaptive": AdaptiveAgent}[workflow]
        agent = kind(server.model(**settings), on_progress=on_progress)
        quick = {"data": toy, "start": START, "days": days, "limits": {"validation_races": 1}}
        with env_for(agent, **quick | (env or {})) as made:
            return run_episode(FrozenPair(made), agent, seed=0, record=record)

    return run
