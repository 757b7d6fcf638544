"""Checks that a study's folder is unaltered, and that its figures follow from its records and its archive."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from joblib import Parallel, cpu_count, delayed

from jockey_env.benchmarks.audit.replay import Discrepancy, alike, plain, replay, unknown_forecaster
from jockey_env.benchmarks.study.checksums import MANIFEST, Checksums
from jockey_env.benchmarks.study.contents import STUDY, Trial
from jockey_env.benchmarks.study.folder import Folder
from jockey_env.benchmarks.study.headlines import figures
from jockey_env.benchmarks.study.plan import sandbox_mode
from jockey_env.envs.windows import Windows
from jockey_env.errors import InputError, OutageError
from jockey_env.protocol.raceday import Forecaster
from jockey_env.record.events import Header, reads_of
from jockey_env.record.log import Record
from jockey_env.sandbox.host import Mode, Sandbox
from jockey_env.sandbox.job import Unconfined
from jockey_env.sources.locate import Data

_TRIALS_A_JOB = 8
"""Fewer do not repay the start of a process."""


@dataclass(frozen=True)
class Finding:
    file: str
    """Within the study's folder."""
    problem: str


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]
    audited: int = 0
    """Finished trajectories."""
    reads: int = 0
    skipped: int = 0
    """Trajectories that failed or are unfinished, and so claim nothing."""

    @property
    def passed(self) -> bool:
        return not self.findings


def audit(
    path: str | os.PathLike[str],
    data: Data = None,
    *,
    execute: bool = False,
    sandbox: str = "auto",
    jobs: int | None = None,
) -> Audit:
    """It imports no policy and asks no model. With `execute` it runs the sealed programs again, in the sandbox."""
    root, mode = Path(path).expanduser().resolve(), sandbox_mode(sandbox) if execute else None
    findings = list(_altered_files(root, Checksums(root)))
    if any(each.file == STUDY for each in findings):
        return Audit(findings)
    folder, trials = Folder.open(root, data), []
    for plan in folder.contents.plans:
        try:
            trials.append(folder.trial(plan))
        except InputError:
            findings.append(Finding(plan.outcome_name, "cannot be read"))
    # Read again, since a running study may have finished more trials meanwhile.
    findings += _unlisted_files(folder, trials, Checksums(root))
    finished = [trial for trial in trials if trial.state == "finished"]
    present = [trial for trial in finished if trial.record.is_file()]
    jobs = jobs or max(1, min(cpu_count(), len(present) // _TRIALS_A_JOB))
    shares = Parallel(jobs)(delayed(_audit_all)(folder, present[first::jobs], mode) for first in range(jobs))
    findings += [finding for found, _ in shares for finding in found]
    findings = sorted(dict.fromkeys(findings), key=lambda each: each.file)
    return Audit(findings, len(finished), sum(reads for _, reads in shares), len(trials) - len(finished))


def _altered_files(root: Path, checksums: Checksums) -> Iterator[Finding]:
    for name in dict.fromkeys([*checksums.listed, *[STUDY] * (root / STUDY).exists()]):
        if Path(name).is_absolute() or ".." in Path(name).parts:
            yield Finding(MANIFEST, f"lists {name}, which is outside the folder")
        elif fault := checksums.fault(name):
            yield Finding(name, fault)


def _unlisted_files(folder: Folder, trials: list[Trial], checksums: Checksums) -> Iterator[Finding]:
    planned = {name for plan in folder.contents.plans for name in (plan.record_name, plan.outcome_name)}
    for file in [*folder.path.glob("records/[!.]*"), *folder.path.glob("outcomes/[!.]*")]:
        if (name := file.relative_to(folder.path).as_posix()) not in planned:
            yield Finding(name, "belongs to no trial of the study")
    for trial in trials:
        owed = {"finished": [trial.record_name, trial.outcome_name], "failed": [trial.outcome_name]}
        for name in owed.get(trial.state, []):
            if name not in checksums.listed:
                yield Finding(name, checksums.fault(name) or "")


def _audit_all(folder: Folder, trials: list[Trial], mode: Mode | None) -> tuple[list[Finding], int]:
    findings, reads, _kept = [], 0, Sandbox.shared(mode or "auto")
    for trial in trials:
        try:
            reads += _audit_one(folder, trial, mode)
        except (Unconfined, OutageError):
            raise
        except (Discrepancy, InputError) as found:
            findings.append(Finding(trial.record_name, str(found)))
        except Exception as error:
            # An altered record can break any assumption of the code that reads it.
            findings.append(Finding(trial.record_name, f"cannot be played again: {type(error).__name__}: {error}"))
    return findings, reads


def _audit_one(folder: Folder, trial: Trial, mode: Mode | None) -> int:
    """The number of reads that were served again."""
    episode = folder.episode(trial)
    record = episode.results.record
    expected, stored = asdict(_header(folder, trial)), asdict(record.header)
    if changed := [name for name in expected if expected[name] != stored[name]]:
        raise Discrepancy(f"it was made with another {' and '.join(changed)} than {STUDY} gives")
    replay(folder.archive, record, _forecaster(folder, trial, record), mode)
    found = plain(figures(episode))
    for name in {**found, **trial.figures}:
        if not alike(claimed := trial.figures.get(name), value := found.get(name)):
            raise Discrepancy(f"its {name} is {value!r}, and {trial.outcome_name} gives {claimed!r}")
    return sum(len(reads_of(event)) for event in record.events)


def _header(folder: Folder, trial: Trial) -> Header:
    return Header(
        archive=folder.contents.archive,
        workflow=trial.workflow,
        days=Windows(folder.archive, trial.start, trial.days).draw(trial.seed),
        seed=trial.seed,
        paired=trial.paired,
        tariff=folder.tariffs[trial.tariff].model_dump(),
        limits=folder.contents.limits.model_dump(),
    )


def _forecaster(folder: Folder, trial: Trial, record: Record) -> Forecaster | None:
    """A model's forecasts are read again from its recorded replies."""
    definition = folder.contents.policies.get(trial.policy, {})
    if trial.workflow != "adaptive":
        return None
    if trial.model and not trial.outside:
        from jockey_env.agents.forecaster import LLMForecaster

        return LLMForecaster(**definition, concurrency=1)
    asked = any(each.at.phase == "forecast" for each in record.exchanges())
    return unknown_forecaster if asked or definition.get("own_forecaster") else None
