"""`jockeybench mcp`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from jockey_env.benchmarks.commands import Data, Days, Sandbox, Seed, Start
from jockey_env.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(mcp)


def mcp(
    name: Annotated[str, typer.Option(help="The scaffold's name in the results.")] = "scaffold",
    data: Data = None,
    start: Start = None,
    days: Days = 10,
    seed: Seed = 0,
    repeat: Annotated[int, typer.Option(min=0, help="Tells apart several runs of one scaffold in a folder.")] = 0,
    out: Annotated[Path | None, typer.Option(help="A folder for the results. The same command resumes.")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve HTTP on this port of 127.0.0.1. Default: stdio.")
    ] = None,
    workflow: Annotated[str, typer.Option(help="program or adaptive.")] = "program",
    model: Annotated[str | None, typer.Option(help="The model that forecasts in the adaptive workflow.")] = None,
    base_url: Annotated[str | None, typer.Option(help="That model's server.")] = None,
    api_key_env: Annotated[str | None, typer.Option(help="The variable that holds that server's key.")] = None,
    sandbox: Sandbox = "auto",
) -> None:
    """Serve one paired trajectory's tools to an outside scaffold, over the Model Context Protocol."""
    if workflow not in ("program", "adaptive"):
        raise InputError(f"--workflow must be program or adaptive, not {workflow!r}")
    if (workflow == "adaptive") != bool(model) or (not model and (base_url or api_key_env)):
        raise InputError("--workflow adaptive needs the --model that forecasts, and no other workflow takes a model")
    if not find_spec("mcp"):
        raise InputError("this command needs the MCP SDK: pip install 'jockeybench-gym[mcp]'")

    import gymnasium as gym

    from jockey_env import env_id
    from jockey_env.agents.forecaster import LLMForecaster
    from jockey_env.benchmarks.study.outside import serve

    forecaster = LLMForecaster(model, base_url=base_url, api_key_env=api_key_env) if model else None
    if forecaster:
        forecaster.model.check_key()
    with gym.make(env_id(workflow), data=data, start=start, days=days, sandbox=sandbox, forecaster=forecaster) as env:
        serve(env.unwrapped, name, model, seed, repeat, out, port)
