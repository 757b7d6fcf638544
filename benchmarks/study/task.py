"""One trajectory of a study or of `run`, from its plan to its figures, in whichever process is given it."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from jockey_env.benchmarks.policies.names import Recipe, env_for
from jockey_env.benchmarks.policies.seeds import seed_globally
from jockey_env.benchmarks.study.contents import STUDY, Plan
from jockey_env.benchmarks.study.endings import Ended
from jockey_env.benchmarks.study.headlines import figures
from jockey_env.envs.policy import access_of, run_episode
from jockey_env.errors import InputError, OutageError
from jockey_env.protocol.rules import Limits, Tariff
from jockey_env.sandbox.host import Mode
from jockey_env.sources.locate import locate
from jockey_env.wrappers.frozen import FrozenPair

OnDay = Callable[[dict[str, Any]], object]
OnProgress = Callable[[Any], object]


@dataclass(frozen=True)
class Task:
    plan: Plan
    recipe: Recipe
    definition: dict[str, Any]
    """The recipe's, when the study began."""
    traits: dict[str, Any]
    data: str | None
    fingerprint: str
    tariff: Tariff
    limits: Limits
    sandbox: Mode
    isolated: bool
    """Whether it needs a process that runs no other trajectory."""
    folder: Path | None = None
    """The study's. Without one, nothing is stored."""

    def attempt(self, on_day: OnDay | None = None, on_progress: OnProgress | None = None) -> Ended:
        """A study must outlive whatever a policy raises."""
        days_run = 0

        def count(info: dict[str, Any]) -> None:
            nonlocal days_run
            days_run += 1
            if on_day:
                on_day(info)

        try:
            return Ended(self._run(count, on_progress))
        except (Exception, SystemExit) as error:
            return Ended.by(error, days_run)

    def _run(self, on_day: OnDay, on_progress: OnProgress | None) -> dict[str, Any]:
        """Go on from the record, if there is one, to the end."""
        plan, archive = self.plan, locate(self.data)
        if archive.manifest.fingerprint != self.fingerprint:
            raise InputError(f"the archive {archive.path} is not the one that the study began with")
        settings = {"start": plan.start, "days": plan.days, "tariff": self.tariff, "limits": self.limits}
        with self.recipe.at_hand(), ExitStack() as held:
            policy, record = self._policy(on_progress), self._claim(held)
            env = held.enter_context(env_for(policy, plan.workflow, data=archive, sandbox=self.sandbox, **settings))
            env.action_space.seed(plan.seed)
            episode = run_episode(FrozenPair(env) if plan.paired else env, policy, plan.seed, record, on_day)
        return figures(episode) | {"policy": plan.policy}

    def _policy(self, on_progress: OnProgress | None) -> Any:
        plan = self.plan
        seed_globally(plan.seed)
        policy = self.recipe.make(plan.workflow)
        # Again, since a library may have drawn as it was imported, which happens only once in a process.
        seed_globally(plan.seed + 2**31)
        if self.recipe.definition() != self.definition or access_of(policy) != plan.access:
            raise InputError(f"{plan.policy} is not what it was when the study began: undo the change to its code")
        if on_progress and plan.model:
            policy.on_progress = on_progress
        return policy

    def _claim(self, held: ExitStack) -> Path | None:
        """The record's path. A worker of a run that was killed may still be writing there, and is waited for."""
        if self.folder is None:
            return None
        if not (self.folder / STUDY).is_file():
            raise OutageError(f"this worker cannot see {self.folder}: put the study on a file system that all share")
        held.enter_context(FileLock(self.folder / ".locks" / self.plan.key))
        return self.folder / self.plan.record_name
