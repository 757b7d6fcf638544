"""`jockeybench run`."""

import json
import secrets
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from jockey_env.benchmarks.commands import Data, Days, NewUrls, Sandbox, Seed, Start, output_kept_for
from jockey_env.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(run)


def run(
    policy: Annotated[
        list[str] | None, typer.Option(help="A reference, a strategy.py or module:object. Default: the ladder.")
    ] = None,
    arguments: Annotated[
        str | None, typer.Option(metavar="JSON", help="Keyword arguments for each class or reference.")
    ] = None,
    data: Data = None,
    start: Start = None,
    days: Days = 10,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="Keep the records and a report here. Run again to go on.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only a JSON list, an object a policy.")] = False,
    sandbox: Sandbox = "auto",
    model: Annotated[str | None, typer.Option(help="A language model to run, paired with its frozen arm.")] = None,
    workflow: Annotated[
        str | None, typer.Option(help="The model's: program (default) or adaptive. Without a model, the policies'.")
    ] = None,
    base_url: Annotated[str | None, typer.Option(help="An OpenAI-compatible server. Default: OpenAI's.")] = None,
    api: Annotated[str | None, typer.Option(help="chat or responses. Default: chat, except at OpenAI.")] = None,
    api_key_env: Annotated[str | None, typer.Option(help="The environment variable that holds the key.")] = None,
    reasoning_effort: Annotated[str | None, typer.Option(help="As the provider names it, such as high.")] = None,
    max_output_tokens: Annotated[int | None, typer.Option(help="The most tokens in one reply.")] = None,
    prices: Annotated[str | None, typer.Option(metavar="IN,OUT[,CACHED]", help="Dollars for a million tokens.")] = None,
    max_dollars: Annotated[float | None, typer.Option(help="Stop when the provider's charges reach this.")] = None,
    extra: Annotated[str | None, typer.Option(metavar="JSON", help="More parameters for each request.")] = None,
    retries: Annotated[int | None, typer.Option(help="Tries after a failed call, before the run stops.")] = None,
    concurrency: Annotated[int | None, typer.Option(help="Races that Adaptive forecasts at once.")] = None,
    new_urls: NewUrls = False,
) -> None:
    """Run policies or a language model through a window of race days, and print their results."""
    from jockey_env.baselines.ladder import ladder
    from jockey_env.benchmarks.leaderboard import leaderboard
    from jockey_env.benchmarks.policies.names import names_an_object
    from jockey_env.benchmarks.study.plan import Study
    from jockey_env.benchmarks.study.running import raise_for, run_into, run_unstored, write_report_of
    from jockey_env.sources.locate import locate

    of_model = _given(
        base_url=base_url,
        api=api,
        api_key_env=api_key_env,
        reasoning_effort=reasoning_effort,
        max_output_tokens=max_output_tokens,
        prices=None if prices is None else _prices(prices),
        max_dollars=max_dollars,
        extra=None if extra is None else _json("--extra", extra),
        retries=retries,
        concurrency=concurrency,
    )
    if of_model and model is None:
        raise InputError(f"--{next(iter(of_model)).replace('_', '-')} is a model's setting: name one with --model")
    names = dict.fromkeys(policy or (ladder(locate(data)) if model is None else ()))
    # A user's only policy has this process to itself already, where a debugger can reach it.
    shared = {"workflow": workflow if model is None else None, "isolated": sum(map(names_an_object, names)) > 1}
    given = _json("--arguments", arguments or "{}")
    entries = [{"name": name, "arguments": given, **shared} for name in names]
    if model is not None:
        entries.append({"name": model, "model": model, "workflow": workflow, **of_model})
    settings = {"data": data, "start": start, "days": days, "seed": seed, "policy": entries}
    with output_kept_for(as_json):
        study = Study.of(settings, sandbox)
        if model is not None and out is None:
            out = _fresh_folder()
            print(f"The model's replies are kept. To go on after a stop, add --out {out}", file=sys.stderr)
        done = None if out is None else run_into(study, out, jobs=1, new_urls=new_urls)
        endings = run_unstored(study) if done is None else {}
    found = [dict(each.figures) for each in (done.finished if done else endings.values()) if each.figures]
    if found:
        print(json.dumps(found, indent=2) if as_json else leaderboard(study.archive, found), flush=True)
    if done:
        write_report_of(done)
        done.raise_for_failures()
    raise_for(endings)


def _fresh_folder() -> Path:
    """Replies cost money, so a model is never run without a record."""
    from jockey_env.sources.world.cache import cache_folder

    return cache_folder() / "runs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _prices(text: str) -> dict[str, float]:
    try:
        prices = [float(each) for each in text.split(",")]
        return dict(zip(("input", "output", "cached_input")[: max(len(prices), 2)], prices, strict=True))
    except ValueError:
        raise InputError(f"--prices takes dollars for a million tokens, such as 0.27,1.10, not {text!r}") from None


def _json(option: str, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"""{option} takes a JSON object, such as '{{"temperature": 0.2}}': {error}""") from None
