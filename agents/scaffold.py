"""One trajectory's desk for an outside scaffold, which also says when a phase is over."""

import logging
import os
import threading
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import pydantic

from jockey_env.agents import prompts
from jockey_env.agents.apis import Json
from jockey_env.agents.schemas import portable
from jockey_env.envs.policy import bare
from jockey_env.errors import JockeyError, explain
from jockey_env.protocol.arguments import Arguments
from jockey_env.record.events import Asked, Computed, Event, Saved
from jockey_env.record.log import Record

_log = logging.getLogger(__name__)


class Instructions(Arguments):
    """Free. Call this first in each phase: the rules, what replies hold and cost, your task, and your workspace."""


class EndPhase(Arguments):
    """End this exploration or reflection, run the next race day with the saved program, and return its feedback."""

    day: int | None = pydantic.Field(
        default=None, description="The day to run, from 0, so that none is run by accident."
    )


_OWN: dict[str, type[Arguments]] = {"instructions": Instructions, "end_phase": EndPhase}


class ScaffoldDesk:
    """The desk's tools, with `instructions` and `end_phase`. Calls are served one at a time, from any thread.

    With `record`, the trajectory is stored there, and one that is stored already goes on from its last call.
    `on_finish` is called once the last day has been run.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        seed: int = 0,
        record: str | os.PathLike[str] | None = None,
        on_finish: Callable[[], object] = lambda: None,
    ) -> None:
        self._env, self._on_finish, self._lock = env, on_finish, threading.Lock()
        env.reset(seed=seed, options={"record": record})
        self._trajectory, self._desk = bare(env).trajectory, bare(env).desk
        self._racing = False
        """A day has begun to run, so its program may no longer change."""
        for event in Record.load(record).events if record else ():
            self._replay(event)

    def schemas(self) -> list[Json]:
        own = [
            {"name": name, "description": model.__doc__, "parameters": model.model_json_schema()}
            for name, model in _OWN.items()
        ]
        return [portable(tool) for tool in (*own, *self._desk.schemas())]

    def call(self, name: str, arguments: Json) -> Json:
        with self._lock:
            try:
                return self._serve(name, arguments)
            except JockeyError as error:
                # The cause may name a path or a date, so it is for whoever runs the server.
                _log.error("%s", error)
                return {"error": "the server could not do this, through no fault of yours: make the same call later"}

    def _serve(self, name: str, arguments: Json) -> Json:
        if self._racing and name != "end_phase":
            return {"error": "a race day was interrupted: call end_phase again to finish it"}
        if name not in _OWN:
            return self._desk.call(name, **arguments)
        if self._trajectory.finished:
            return {"error": "the episode is over"}
        try:
            request = _OWN[name].model_validate(arguments)
        except pydantic.ValidationError as error:
            return {"error": f"bad arguments: {explain(error)}"}
        return self._end_phase(request.day) if isinstance(request, EndPhase) else self._instructions()

    def _instructions(self) -> Json:
        prompt = prompts.build_prompt(self._desk, scaffold=True)
        return {"rules": prompt.system, "task": prompt.task, "workspace": prompt.workspace}

    def _end_phase(self, day: int | None) -> Json:
        if day not in (None, self._trajectory.day):
            return {"error": f"the next day to run is {self._trajectory.day}: call instructions"}
        self._run_day()
        # The step's own info names the next day's races, which reflection may not know.
        return self._desk.feedback() | {"finished": self._trajectory.finished}

    def _run_day(self) -> None:
        self._racing = True
        self._env.step("")
        self._racing = False
        if self._trajectory.finished:
            self._on_finish()

    def _replay(self, event: Event) -> None:
        """A scaffold cannot be made to repeat itself, so the record's own events stand in for its calls."""
        trajectory = self._trajectory
        if isinstance(event, Asked):
            trajectory.book(Asked, lambda _: event, lambda _: True)
        elif isinstance(event, Computed):
            trajectory.compute(event.code)
        elif isinstance(event, Saved):
            files = trajectory.workspace.files
            written = {name: content.decode() for name, content in event.files.items() if content != files.get(name)}
            trajectory.revise(dict.fromkeys(files.keys() - event.files) | written, event.mode)
        elif event.at.day == trajectory.day:
            self._run_day()
