"""Where tasks run: in this process, in processes on this machine, or on a Dask cluster.

An isolated task gets a new process wherever it runs. Each way gives every task with how it ended, in the order
of ending, and stops its work when it is closed.
"""

import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from multiprocessing import resource_tracker
from typing import Any

from jockey_env.benchmarks.study.endings import Ended
from jockey_env.benchmarks.study.progress import Watcher
from jockey_env.benchmarks.study.task import Task
from jockey_env.errors import InputError, OutageError
from jockey_env.sandbox.host import Mode, Sandbox

Endings = Generator[tuple[Task, Ended], None, None]
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_POLL_SECONDS, _EXIT_SECONDS = 0.2, 5


def here(tasks: Sequence[Task], watcher: Watcher) -> Endings:
    with sandbox_kept(tasks):
        for task in tasks:
            yield task, apart(task) if task.isolated else task.attempt(on_progress=watcher.of_agent(task.plan))


def apart(task: Task, meanwhile: Callable[[None], object] = lambda _: None) -> Ended:
    """One task in a new process, which is killed if `meanwhile` raises."""
    with closing(_Processes({})) as processes:
        processes.start(task)
        while not (ended := processes.endings(_POLL_SECONDS)):
            meanwhile(None)
        return ended[0][1]


def sandbox_kept(tasks: Sequence[Task]) -> ExitStack:
    """The sandbox's helper stops when nobody holds it. Held from one task to the next, it starts only once."""
    held = ExitStack()
    held.callback({task.sandbox: Sandbox.shared(task.sandbox) for task in tasks}.clear)
    return held


def in_processes(tasks: Sequence[Task], jobs: int | None) -> Endings:
    from joblib import cpu_count

    waiting, jobs = deque(tasks), jobs or cpu_count()
    with closing(_Processes({name: os.environ.get(name, "1") for name in _THREADS})) as processes:
        while waiting or processes.running:
            while waiting and len(processes.running) < jobs:
                processes.start(waiting.popleft())
            yield from processes.endings()


def on_cluster(tasks: Sequence[Task], client: Any) -> Endings:
    """Dask gives a dead worker's task to another, which goes on from the record."""
    from distributed import as_completed

    running = dict(zip(client.map(_work_on_dask, tasks, pure=False), tasks, strict=True))
    for future in as_completed(running, loop=client.loop):
        yield running.pop(future), _ending(future)


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask: pip install 'jockeybench-gym[cluster]'") from None
    if not address.strip():
        raise InputError("--cluster needs the scheduler's address, such as tcp://127.0.0.1:8786")
    try:
        return Client(address, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address!r} is not a Dask scheduler's address: {error}") from error
    except OSError as error:
        raise OutageError(f"no Dask scheduler answers at {address}: start it, and run this again") from error


class _Processes:
    """Each is a new interpreter, and a pool of its own, because a process that dies breaks every task of its pool."""

    def __init__(self, environment: dict[str, str]) -> None:
        # A worker that is killed cannot clear up its temporary files.
        self._scratch = tempfile.TemporaryDirectory(prefix="jockeybench-", ignore_cleanup_errors=True)
        self._environment = environment | {"TMPDIR": self._scratch.name}
        self.running: dict[Future[Ended], tuple[Task, Any]] = {}
        self._idle: list[Any] = []

    def start(self, task: Task) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        if self._idle and not task.isolated:
            pool = self._idle.pop()
        else:
            pool = ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=self._environment)
        try:
            with _interrupts_held():
                self.running[pool.submit(_work, task)] = task, pool
        except BrokenExecutor:
            self.start(task)

    def endings(self, timeout: float | None = None) -> list[tuple[Task, Ended]]:
        """Waits for at least one, or for so many seconds."""
        found = []
        for future in wait(self.running, timeout, FIRST_COMPLETED).done:
            task, pool = self.running.pop(future)
            found.append((task, _ending(future)))
            if task.isolated or future.exception():
                pool.shutdown()
            else:
                self._idle.append(pool)
        return found

    def close(self) -> None:
        for pool in [*self._idle, *(pool for _, pool in self.running.values())]:
            pool.shutdown(kill_workers=True)
        self._scratch.cleanup()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process inherits this, so Ctrl-C gives no traceback in one that is still starting."""
    with ExitStack() as held:
        if os.name == "posix":
            # It would start along with the first worker, and unblock the signal as it did.
            resource_tracker.ensure_running()
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            held.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _ending(future: Any) -> Ended:
    try:
        return future.result()
    except Exception as error:
        return Ended(cause=f"its worker was lost ({type(error).__name__})", trace=str(error))


@cache
def _keep_sandbox(mode: Mode) -> Sandbox:
    return Sandbox.shared(mode)


def _work(task: Task) -> Ended:
    _keep_sandbox(task.sandbox)
    ended = task.attempt()
    if task.isolated:
        # The process is about to exit. A thread that the policy left running must not hold the study up.
        deadline = threading.Timer(_EXIT_SECONDS, os._exit, [0])
        deadline.daemon = True
        deadline.start()
    return ended


def _work_on_dask(task: Task) -> Ended:
    """Dask cannot stop a running task, so one whose study has gone stops itself, rather than spend more."""
    from distributed import get_worker

    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]

    def stop_if_unwanted(_: object) -> None:
        if state.state == "cancelled":
            raise OutageError("the study was stopped")

    if task.isolated:
        # Dask's workers are daemons, which may start no process lest it outlive them. Ours end with their parent.
        multiprocessing.current_process().daemon = False
        return apart(task, stop_if_unwanted)
    _keep_sandbox(task.sandbox)
    return task.attempt(stop_if_unwanted, stop_if_unwanted)


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it, however that ends."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # Standard output is for the command's results, and not for what a policy prints.
    threading.Thread(target=watch, daemon=True).start()
