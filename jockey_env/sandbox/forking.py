"""The host's side of the helper process, on Linux."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections import deque
from pathlib import Path
from typing import IO, Any

import orjson

from jockey_env.errors import OutageError
from jockey_env.sandbox import bubblewrap, interpreter
from jockey_env.sandbox.frames import HEADER
from jockey_env.sandbox.job import Bounds, Confinement, HelperDied, Unconfined

SPARES = 2
"""Children are forked ahead, so that a job does not wait for its fork."""
_PATIENCE_SECONDS = 120
_CHUNK = 1 << 16


class Forker:
    def __init__(self, workspace: Path, confinement: Confinement) -> None:
        self._spares: deque[ForkedChild] = deque()
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._control.settimeout(_PATIENCE_SECONDS)
        with theirs, tempfile.TemporaryFile() as complaints:
            try:
                self._process = _start(workspace, confinement, theirs.fileno(), complaints)
            except BaseException:
                self._control.close()
                raise
            theirs.close()
            try:
                self.pid = self._greeting(complaints, OutageError if confinement == "off" else Unconfined)
                pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[0])
            except BaseException:
                self.close()
                raise
        self._resting_bytes = pages * os.sysconf("SC_PAGE_SIZE")

    def _greeting(self, complaints: IO[bytes], failure: type[Exception]) -> int:
        try:
            greeting = self.answer()
        except HelperDied:
            complaints.seek(0)
            if not (last_words := complaints.read().decode(errors="replace").strip()):
                raise
            greeting = {"error": last_words.splitlines()[-1]}
        if "error" in greeting:
            raise failure(greeting["error"])
        return int(greeting["pid"])

    def child(self, writable: bool, bounds: Bounds) -> "ForkedChild":
        while not writable and len(self._spares) <= SPARES:
            self._spares.append(ForkedChild(self, writable=False))
        child = ForkedChild(self, writable=True) if writable else self._spares.popleft()
        child.start(self._resting_bytes + bounds.memory_bytes, bounds.workspace_bytes + 1)
        return child

    def order(self, what: str, number: int, handles: list[int] | None = None) -> None:
        try:
            socket.send_fds(self._control, [orjson.dumps([what, number])], handles or [])
        except OSError as error:
            raise HelperDied from error

    def answer(self) -> Any:
        try:
            return orjson.loads(self._control.recv(_CHUNK))
        except (OSError, ValueError) as error:
            raise HelperDied from error

    def close(self) -> None:
        while self._spares:
            self._spares.pop().close()
        self._control.close()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


def _start(workspace: Path, confinement: Confinement, control: int, complaints: IO[bytes]) -> subprocess.Popen[bytes]:
    readable = [str(path) for path in interpreter.readable() if confinement == "landlock"]
    settings: dict[str, object] = {"control": control, "confinement": confinement, "readable": readable}
    plain = interpreter.command("helper", "main", settings)
    return subprocess.Popen(
        bubblewrap.command(workspace, settings) if confinement == "bubblewrap" else plain,
        cwd=workspace,
        env=interpreter.environment(),
        pass_fds=[control],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=complaints,
        # Ctrl-C is for the host. A child that it killed would be blamed for a crash.
        start_new_session=True,
    )


class ForkedChild:
    def __init__(self, forker: Forker, writable: bool) -> None:
        self._forker = forker
        self._channel, their_channel = socket.socketpair()
        self._output, their_output = socket.socketpair()
        with their_channel, their_output:
            try:
                forker.order("fork", writable, [their_channel.fileno(), their_output.fileno()])
            except HelperDied:
                self.close()
                raise
        self._poll = select.poll()
        for stream in (self._channel, self._output):
            self._poll.register(stream, select.POLLIN)

    def start(self, memory_bytes: int, file_bytes: int) -> None:
        """Wait until it is confined and ready. Nothing of a program has run yet, so what it says can be trusted."""
        import resource

        try:
            self._channel.settimeout(_PATIENCE_SECONDS)
            self._pid = orjson.loads(self._channel.recv(_CHUNK)[HEADER.size :])["pid"]
            for limit, most in ((resource.RLIMIT_AS, memory_bytes), (resource.RLIMIT_FSIZE, file_bytes)):
                hard = resource.getrlimit(limit)[1]
                resource.prlimit(self._pid, limit, (most if hard < 0 else min(most, hard),) * 2)
            self._clock = (~self._pid << 3) | 2  # What clock_getcpuclockid(3) returns.
            self._began = time.clock_gettime(self._clock)
        except (OSError, ValueError) as error:
            self.close()
            raise HelperDied from error

    def send(self, message: bytes, timeout: float) -> bool:
        self._channel.settimeout(timeout)
        try:
            self._channel.sendall(message)
        except OSError as error:
            # That it has gone is found out by the next receive.
            return not isinstance(error, TimeoutError)
        return True

    def receive(self, timeout: float) -> tuple[bytes | None, bytes]:
        ready = dict(self._poll.poll(1000 * timeout))
        # Output comes first, so that none of it is left behind when the last frame arrives.
        if self._output.fileno() in ready:
            if printed := self._output.recv(_CHUNK):
                return None, printed
            self._poll.unregister(self._output)
        try:
            return self._channel.recv(_CHUNK) if self._channel.fileno() in ready else None, b""
        except ConnectionError:
            return b"", b""

    def cpu_seconds(self, reported: object = None) -> float:
        try:
            return time.clock_gettime(self._clock) - self._began
        except OSError as error:
            raise HelperDied from error

    def end(self, wait: bool) -> int | None:
        self.close()
        self._forker.order("wait" if wait else "kill", self._pid)
        return self._forker.answer() if wait else None

    def close(self) -> None:
        self._channel.close()
        self._output.close()
