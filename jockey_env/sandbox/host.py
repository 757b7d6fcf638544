"""The sandbox, as the rest of the package uses it."""

import os
import re
import shutil
import sys
import tempfile
import threading
import weakref
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal, get_args

from jockey_env.errors import OutageError
from jockey_env.sandbox import interpreter, workspace
from jockey_env.sandbox.forking import Forker
from jockey_env.sandbox.job import (
    Bounds,
    Confinement,
    Fault,
    Files,
    Finished,
    HelperDied,
    Job,
    Launcher,
    Serve,
    Unconfined,
)
from jockey_env.sandbox.proof import proof
from jockey_env.sandbox.relay import Relay
from jockey_env.sandbox.spawning import Spawner

Mode = Literal["auto", "landlock", "bubblewrap", "off"]
_CHOICES: dict[Mode, tuple[Confinement, ...]] = {
    "auto": ("landlock", "bubblewrap"),
    **{confinement: (confinement,) for confinement in get_args(Confinement)},
}


class Sandbox:
    """Runs one job at a time, each in a process of its own. It starts at the first job, and stops when dropped."""

    _shared: ClassVar[weakref.WeakValueDictionary[tuple[int, Mode], "Sandbox"]] = weakref.WeakValueDictionary()

    def __init__(self, mode: Mode = "auto", platform: str = sys.platform) -> None:
        self._mode, self._confined, self._platform = mode, mode != "off", platform
        self._lock = threading.Lock()
        self._launcher: Launcher | None = None
        self._laid_out: Files | None = None
        self._refusal = ""
        self._cleanup = ExitStack()
        weakref.finalize(self, _close_in_owner, self._cleanup, os.getpid())

    @classmethod
    def shared(cls, mode: Mode) -> "Sandbox":
        """The one that this process's environments have in common, since a helper takes a second or so to start."""
        return cls._shared.setdefault((os.getpid(), mode), cls(mode))

    def run(self, job: Job, serve: Serve) -> Finished:
        """A program's faults come back in `error`. Raises `Unconfined`, or an `OutageError` if the fault is ours."""
        with self._lock:
            try:
                return self._run(self._launcher or self._start(), job, serve)
            except BaseException as error:
                # Whatever interrupted the job may have left the helper in mid-sentence.
                self._launcher = self._laid_out = None
                self._cleanup.close()
                if isinstance(error, FileNotFoundError):
                    # Something has cleaned the temporary folder. A new helper gets a new one.
                    raise HelperDied from error
                if isinstance(error, OSError):
                    raise OutageError(f"the sandbox failed: {error}") from error
                raise

    def _start(self) -> Launcher:
        if self._refusal:
            raise Unconfined(self._refusal)
        root = Path(tempfile.mkdtemp(prefix="jockeybench-")).resolve()
        self._cleanup.callback(shutil.rmtree, root, ignore_errors=True)
        self._folder = root / "workspace"
        self._folder.mkdir()
        places = sorted(map(str, {self._folder, *(path.parent for path in interpreter.readable())}), reverse=True)
        self._places = re.compile("|".join(re.escape(place + os.sep) for place in places))
        reasons = []
        for confinement in _CHOICES[self._mode]:
            try:
                self._launcher = self._launch(confinement, root / "outside")
                return self._launcher
            except Unconfined as error:
                reasons.append(str(error))
        causes = "; ".join(dict.fromkeys(reasons))
        self._refusal = f'code cannot be confined here ({causes}). For code that you trust, pass sandbox="off"'
        raise Unconfined(self._refusal)

    def _launch(self, confinement: Confinement, outside: Path) -> Launcher:
        if self._platform != "linux":
            if self._confined:
                raise Unconfined(f"confinement needs Linux, and this is {self._platform}")
            return Spawner(self._folder)
        with ExitStack() as unproven:
            launcher = Forker(self._folder, confinement)
            unproven.callback(launcher.close)
            self._laid_out = None
            if self._confined and (tried := self._run(launcher, proof(outside), _no_calls)).value != []:
                raise Unconfined(tried.error or f"under {confinement} a program could {' and '.join(tried.value)}")
            self._cleanup.push(unproven.pop_all())
        return launcher

    def _run(self, launcher: Launcher, job: Job, serve: Serve) -> Finished:
        request = {"entry": job.entry, "argument": job.argument, "code": job.code, "seed": job.seed}
        if job.code is None:
            self._prepare(launcher, job.files, job.bounds)
            return self._anonymous(Relay(launcher.child(False, job.bounds), job.bounds).run(request, serve))
        self._laid_out = None
        workspace.lay_out(self._folder, job.files)
        most = job.bounds.workspace_bytes
        relay = Relay(launcher.child(True, job.bounds), job.bounds, partial(workspace.watch, self._folder, most))
        finished = self._anonymous(relay.run(request, serve))
        try:
            return finished if finished.error else replace(finished, files=workspace.collect(self._folder, most))
        except Fault as fault:
            return replace(finished, value=None, error=str(fault))

    def _prepare(self, launcher: Launcher, files: Files, bounds: Bounds) -> None:
        """Lay a program out, and have a child compile it once, which would otherwise be most of each execution."""
        if files == self._laid_out and self._confined and workspace.holds(self._folder, files):
            return
        workspace.lay_out(self._folder, files)
        if self._confined:
            (self._folder / workspace.BYTECODE).mkdir()
            sources = [name for name in files if name.endswith(".py")]
            roomy = replace(bounds, workspace_bytes=16 * bounds.workspace_bytes)
            Relay(launcher.child(True, roomy), roomy, lambda: None).run({"compile": sources}, _no_calls)
            workspace.stop_access_times(self._folder)
        self._laid_out = dict(files)

    def _anonymous(self, finished: Finished) -> Finished:
        """Where things lie on this machine is the user's business, and not a model's."""
        return replace(
            finished, error=self._places.sub("", finished.error), output=self._places.sub("", finished.output)
        )


def _no_calls(name: object, arguments: object) -> object:
    return {"error": "this job has no calls"}


def _close_in_owner(cleanup: ExitStack, owner: int) -> None:
    # A forked worker inherits the object, but the helper stays its parent's.
    if os.getpid() == owner:
        cleanup.close()
