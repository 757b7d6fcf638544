"""A trajectory that an outside scaffold drives, with its place in a study's folder."""

import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import gymnasium as gym

from jockey_env.agents.mcp_server import serve_http, serve_stdio, server_for
from jockey_env.agents.scaffold import ScaffoldDesk
from jockey_env.archive.clock import date_of
from jockey_env.benchmarks.leaderboard import leaderboard
from jockey_env.benchmarks.study.contents import Plan, Terms
from jockey_env.benchmarks.study.folder import Folder
from jockey_env.benchmarks.study.headlines import figures
from jockey_env.envs.episode import Episode
from jockey_env.envs.policy import bare
from jockey_env.envs.single import JockeyEnv
from jockey_env.errors import InputError
from jockey_env.wrappers.frozen import FrozenPair


def serve(
    env: gym.Env[Any, Any], name: str, model: str | None, seed: int, repeat: int, out: Path | None, port: int | None
) -> None:
    """Standard output may be the wire, so all that is for the user goes to standard error."""
    inner, plan = bare(env), _plan(bare(env), name, model, seed, repeat)

    def finish() -> None:
        if folder:
            folder.finish(plan)
        found = figures(Episode(inner.results, f"{name} (outside scaffold)", plan.access))
        print(leaderboard(inner.archive, [found]), file=sys.stderr)

    with ExitStack() as held:
        listener = None if port is None else held.enter_context(_listen(port))
        folder = held.enter_context(Folder.lock(out, inner.archive)) if out else None
        record = folder.add([plan], Terms(policies={name: {"outside": True}}))[0].record if folder else None
        server = server_for(ScaffoldDesk(FrozenPair(env), seed, record, finish))
        if listener:
            print(f"Serving at http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr, flush=True)
            serve_http(server, listener)
        else:
            serve_stdio(server)


def _plan(env: JockeyEnv, name: str, model: str | None, seed: int, repeat: int) -> Plan:
    window = env.windows.draw(seed)
    return Plan(
        policy=name,
        workflow=env.workflow.name,
        access="priced",
        start=str(date_of(window[0])),
        days=len(window),
        seed=seed,
        repeat=repeat,
        paired=True,
        model=model,
        outside=True,
    )


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"cannot serve on port {port}: {error.strerror}") from error
