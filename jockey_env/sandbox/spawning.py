"""A fresh, unconfined interpreter for each job, where there is no safe fork: macOS and Windows."""

import contextlib
import io
import subprocess
import threading
import time
from pathlib import Path
from queue import Empty, Queue
from typing import cast

from jockey_env.sandbox import interpreter
from jockey_env.sandbox.job import Bounds, HelperDied


class Spawner:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace

    def child(self, writable: bool, bounds: Bounds) -> "SpawnedChild":
        return SpawnedChild(self._workspace)

    def close(self) -> None:
        """Nothing outlives a job."""


class SpawnedChild:
    """Threads carry its pipes, because Windows cannot poll them."""

    def __init__(self, workspace: Path) -> None:
        self._process = process = subprocess.Popen(
            interpreter.command("guest", "serve_on_standard_streams"),
            cwd=workspace,
            env=interpreter.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._pipes = cast(list[io.BufferedRandom], [process.stdin, process.stdout, process.stderr])
        if not self._pipes[1].read1():
            raise HelperDied
        self._began = time.monotonic()
        self._incoming: Queue[tuple[bytes | None, bytes]] = Queue()
        self._outgoing: Queue[bytes] = Queue()
        self._threads = [
            threading.Thread(target=carry, daemon=True) for carry in (self._write, self._read, self._listen)
        ]
        for thread in self._threads:
            thread.start()

    def send(self, message: bytes, timeout: float) -> bool:
        self._outgoing.put(message)
        return True

    def receive(self, timeout: float) -> tuple[bytes | None, bytes]:
        try:
            return self._incoming.get(timeout=timeout)
        except Empty:
            return None, b""

    def cpu_seconds(self, reported: object = None) -> float:
        elapsed = time.monotonic() - self._began
        return min(max(reported, 0), elapsed) if isinstance(reported, float) else elapsed

    def end(self, wait: bool) -> int | None:
        self._process.kill()
        self._outgoing.put(b"")
        return self._process.wait()

    def _write(self) -> None:
        with contextlib.suppress(OSError), self._pipes[0] as pipe:
            while message := self._outgoing.get():
                pipe.write(message)
                pipe.flush()

    def _read(self) -> None:
        with self._pipes[1] as pipe:
            while chunk := pipe.read1():
                # A child exits with its last frame. Waiting briefly for that lets all of its output come first.
                if not chunk[4:].startswith(b'{"call"'):
                    self._threads[2].join(0.2)
                self._incoming.put((chunk, b""))
        self._incoming.put((b"", b""))

    def _listen(self) -> None:
        with self._pipes[2] as pipe:
            while chunk := pipe.read1():
                self._incoming.put((None, chunk))
