"""Where tasks run: in this process, in processes on this machine, or on a Dask cluster.

Each way gives every task with how it ended, in the order of ending, and stops its work when it is closed.
"""

import os
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack
from functools import cache
from typing import Any

from jockey_env.benchmarks.study.progress import Watcher
from jockey_env.benchmarks.study.task import Ended, Task
from jockey_env.errors import InputError, OutageError
from jockey_env.sandbox.host import Mode, Sandbox

Endings = Generator[tuple[Task, Ended], None, None]
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def here(tasks: Sequence[Task], watcher: Watcher) -> Endings:
    with sandbox_kept(tasks):
        for task in tasks:
            yield task, task.attempt(on_progress=watcher.of_agent(task.plan))


def sandbox_kept(tasks: Sequence[Task]) -> ExitStack:
    """The sandbox's helper stops when nobody holds it. Held from one task to the next, it starts only once."""
    held = ExitStack()
    held.callback({task.sandbox: Sandbox.shared(task.sandbox) for task in tasks}.clear)
    return held


def in_processes(tasks: Sequence[Task], jobs: int | None) -> Endings:
    """Each process is a pool of its own, because a process that dies breaks every task of its pool."""
    from joblib.externals.loky import ProcessPoolExecutor, cpu_count

    waiting, jobs = deque(tasks), jobs or cpu_count()
    running: dict[Future[Ended], tuple[Task, Any]] = {}
    idle: list[Any] = []
    with ExitStack() as held:
        # A worker that is killed cannot clear up its temporary files.
        scratch = held.enter_context(tempfile.TemporaryDirectory(prefix="jockeybench-", ignore_cleanup_errors=True))
        environment = {name: os.environ.get(name, one) for name, one in _ONE_THREAD.items()} | {"TMPDIR": scratch}

        def new_pool() -> Any:
            pool = ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=environment)
            held.callback(pool.shutdown, kill_workers=True)
            return pool

        while waiting or running:
            while waiting and len(running) < jobs:
                task, pool = waiting.popleft(), idle.pop() if idle else new_pool()
                try:
                    running[pool.submit(_work, task)] = task, pool
                except BrokenExecutor:
                    waiting.appendleft(task)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task, pool = running.pop(future)
                idle += [] if future.exception() else [pool]
                yield task, _ending(future)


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


def _ending(future: Any) -> Ended:
    try:
        return future.result()
    except Exception as error:
        return Ended(cause=f"its worker was lost ({type(error).__name__})\n\n{error}")


@cache
def _keep_sandbox(mode: Mode) -> Sandbox:
    return Sandbox.shared(mode)


def _work(task: Task) -> Ended:
    _keep_sandbox(task.sandbox)
    return task.attempt()


def _work_on_dask(task: Task) -> Ended:
    """Dask cannot stop a running task, so one whose study has gone stops itself, rather than spend more."""
    from distributed import get_worker

    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]

    def stop_if_unwanted(_: object) -> None:
        if state.state == "cancelled":
            raise OutageError("the study was stopped")

    _keep_sandbox(task.sandbox)
    return task.attempt(stop_if_unwanted, stop_if_unwanted)


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it, however that ends."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
