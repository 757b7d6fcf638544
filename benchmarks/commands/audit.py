"""`jockeybench audit`."""

from pathlib import Path
from typing import Annotated

import typer

from jockey_env.benchmarks.commands import MovedData, Sandbox
from jockey_env.errors import JockeyError


def register(app: typer.Typer) -> None:
    app.command()(audit)


def audit(
    folder: Annotated[Path, typer.Argument(help="A study's folder.")],
    data: MovedData = None,
    execute: Annotated[bool, typer.Option("--execute", help="Also run the sealed programs again.")] = False,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes. Default: up to one a core.")] = None,
    sandbox: Sandbox = "auto",
) -> None:
    """Check a study's checksums, serve its reads again, and recompute its scores and fees."""
    from jockey_env.archive.manifest import checksum
    from jockey_env.benchmarks.audit import checks
    from jockey_env.benchmarks.study.checksums import MANIFEST
    from jockey_env.benchmarks.study.progress import printable

    done = checks.audit(folder, data, execute=execute, sandbox=sandbox, jobs=jobs)
    for finding in done.findings:
        print(printable(f"{finding.file}: {finding.problem}"))
    if not done.passed:
        files = list(dict.fromkeys(each.file for each in done.findings))
        more = f" and {len(files) - 1} more" if files[1:] else ""
        raise JockeyError(printable(f"the audit failed on {files[0]}{more}"))
    if not done.audited:
        raise JockeyError("no trajectory has finished, so there is nothing to audit")
    programs = "run again" if execute else "not run again (see --execute)"
    print(f"Passed: {done.audited:,} trajectories, {done.reads:,} reads served again, programs {programs}.")
    if done.skipped:
        print(f"Not audited: {done.skipped:,} that failed or are unfinished.")
    print(f"SHA-256 of {MANIFEST}: {checksum(folder.expanduser() / MANIFEST)}")
