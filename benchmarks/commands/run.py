"""`jockeybench run`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(run)


def run(
    policy: Annotated[
        list[str] | None, typer.Option(help="A reference, a strategy.py or module:object. Default: the ladder.")
    ] = None,
    data: Annotated[Path | None, typer.Option(help="An archive. Default: the built-in world.")] = None,
    start: Annotated[str | None, typer.Option(help="The first race day, as YYYY-MM-DD.")] = None,
    days: Annotated[int, typer.Option(help="Race days to run.")] = 10,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    sandbox: Annotated[str, typer.Option(help="'off' runs programs unconfined, with all of your rights.")] = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print only a JSON list, an object a policy.")] = False,
) -> None:
    """Run policies through a window of race days, and print their results."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    from jockey_env.baselines.ladder import ladder
    from jockey_env.benchmarks.leaderboard import leaderboard
    from jockey_env.benchmarks.policies import env_for, policy_named
    from jockey_env.envs.policy import run_episode
    from jockey_env.sources.locate import locate

    archive = locate(data)
    policies = [(name, policy_named(name)) for name in policy or ladder(archive)]
    summaries = []
    with ExitStack() as envs, Progress(console=Console(stderr=True), transient=True) as progress:
        for name, each in policies:
            env = envs.enter_context(env_for(each, data=archive, start=start, days=days, sandbox=sandbox))
            progress.add_task(escape(name), total=days)
            episode = run_episode(env, each, seed, on_day=lambda _: progress.advance(progress.task_ids[-1]))
            summaries.append(episode.summary() | {"policy": name})
    print(json.dumps(summaries, indent=2) if as_json else leaderboard(archive, summaries))
