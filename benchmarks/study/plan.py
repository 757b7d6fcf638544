"""From a study's settings to its tasks, and what they could cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import get_args

from jockey_env.archive.store import Archive
from jockey_env.baselines.programs import Strategy
from jockey_env.benchmarks.policies.faults import own_fault
from jockey_env.benchmarks.policies.names import Prompted, Recipe, workflow_of
from jockey_env.benchmarks.study.contents import Plan, Terms
from jockey_env.benchmarks.study.folder import location
from jockey_env.benchmarks.study.settings import Entry, Given, Settings, read_settings
from jockey_env.benchmarks.study.task import Task
from jockey_env.envs.policy import access_of, require_policy
from jockey_env.envs.windows import Windows
from jockey_env.envs.workflows import workflow_named
from jockey_env.errors import InputError
from jockey_env.sandbox.host import Mode
from jockey_env.sources.locate import locate

MOST_TRAJECTORIES = 100_000


@dataclass(frozen=True)
class Study:
    settings: Settings
    archive: Archive
    tasks: list[Task]
    """Repeat by repeat, so that a study that is part done already compares all of its policies."""

    @classmethod
    def of(cls, given: Given, sandbox: str = "auto") -> "Study":
        """Every policy is made once, so that a mistake in any of them shows before anything runs."""
        (settings, base), mode = read_settings(given), sandbox_mode(sandbox)
        archive = locate(settings.data and base / settings.data.expanduser())
        windows = settings.windows(archive)
        repeats = sum((each.repeats or settings.repeats) * len(each.workflow or [None]) for each in settings.policy)
        if (count := repeats * len(windows) * len(settings.named_tariffs)) > MOST_TRAJECTORIES:
            raise InputError(f"the study has {count:,} trajectories, and a folder takes {MOST_TRAJECTORIES:,}")
        tasks: list[Task] = []
        for entry in settings.policy:
            try:
                with (recipe := entry.recipe(base)).at_hand():
                    tasks += _tasks(entry, recipe, settings, archive, windows, mode)
            except InputError as error:
                named = entry.name in str(error)
                raise InputError(str(error) if named else f"the policy {entry.name!r}: {error}") from error
            except (Exception, SystemExit) as error:
                if fault := own_fault(error):
                    raise InputError(f"the policy {entry.name!r}: {fault}") from error
                raise
        return cls(settings, archive, sorted(tasks, key=lambda task: task.plan.repeat))

    @property
    def plans(self) -> list[Plan]:
        return [task.plan for task in self.tasks]

    def terms(self, new_urls: bool) -> Terms:
        """The audit needs to know of a forecaster, which no record shows, so it counts with a policy's definition."""
        policies = {task.plan.policy: task.definition | task.traits for task in self.tasks}
        return Terms(self.settings.named_tariffs, self.settings.limits, policies, new_urls)

    def most_model_calls(self, plan: Plan) -> int:
        """With Adaptive, each race is forecast once for each arm."""
        if not plan.model:
            return 0
        limits = self.settings.limits
        talk = limits.exploration_model_calls + (plan.days - 1) * limits.reflection_model_calls
        return talk + (plan.workflow == "adaptive") * (1 + plan.paired) * self.races(plan.start)

    def races(self, start: str) -> int:
        return sum(len(self.archive.races_on(day)) for day in Windows(self.archive, start, self.settings.days).draw(0))


def sandbox_mode(given: str) -> Mode:
    for mode in get_args(Mode):
        if given == mode:
            return mode
    raise InputError(f"sandbox must be 'auto' or 'off', not {given!r}")


def _tasks(
    entry: Entry, recipe: Recipe, settings: Settings, archive: Archive, windows: list[str], sandbox: Mode
) -> Iterator[Task]:
    definition, repeats = recipe.definition(), range(entry.repeats or settings.repeats)
    for asked in dict.fromkeys(entry.workflow or (None,)):
        require_policy(policy := recipe.make(asked))
        workflow, access = workflow_of(policy, asked), access_of(policy)
        own_forecaster = not isinstance(recipe, Prompted) and getattr(policy, "forecaster", None) is not None
        for repeat, start, (name, tariff) in product(repeats, windows, settings.named_tariffs.items()):
            plan = Plan(
                policy=entry.name,
                workflow=workflow,
                access=access,
                start=start,
                days=settings.days,
                seed=settings.seed + repeat,
                repeat=repeat,
                tariff=name,
                paired=workflow_named(workflow).entry is not None and _may_revise(policy),
                model=recipe.model.model if isinstance(recipe, Prompted) else None,
            )
            yield Task(
                plan=plan,
                recipe=recipe,
                definition=definition,
                traits={"own_forecaster": True} if own_forecaster else {},
                data=location(archive),
                fingerprint=archive.manifest.fingerprint,
                tariff=tariff,
                limits=settings.limits,
                sandbox=sandbox,
                isolated=entry.needs_new_processes,
            )


def _may_revise(policy: object) -> bool:
    """A fixed program is its own frozen arm, and must not enlarge the family that Holm's correction is made for."""
    return getattr(type(policy), "act", None) is not Strategy.act
