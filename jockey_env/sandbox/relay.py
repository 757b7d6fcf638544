"""One job's conversation with its child, whose every byte is suspect."""

import signal
import time
from collections.abc import Callable
from typing import Any

import orjson

from jockey_env.sandbox.frames import HEADER, frame
from jockey_env.sandbox.job import Bounds, Child, Fault, Finished, Serve

KEPT_CHARACTERS = 8000
MAX_DEPTH = 64
_TICK_SECONDS, _LONGEST_TICK_SECONDS, _DAY_SECONDS = 0.05, 0.5, 86_400


class _Gone(Exception):
    """The child closed its channel without an answer."""


class Relay:
    def __init__(self, child: Child, bounds: Bounds, watch: Callable[[], None] | None = None) -> None:
        """`watch` is given for a job that may write, and raises `Fault` to stop it."""
        self._child, self._bounds, self._watch = child, bounds, watch
        self._frames, self._output = bytearray(), bytearray()
        self._checked, self._elapsed = time.monotonic(), 0.0

    def run(self, request: dict[str, Any], serve: Serve) -> Finished:
        answer: dict[str, Any] = {}
        gone = False
        try:
            try:
                answer = self._converse(request, serve)
                self._check_cpu(answer.get("cpu_seconds"))
            except Fault as fault:
                answer = {"error": str(fault)}
            except _Gone:
                gone = True
            cpu_seconds = self._child.cpu_seconds(answer.get("cpu_seconds"))
        finally:
            status = self._child.end(wait=gone or self._watch is not None)
        error = _crash(status) if gone else "" if "value" in answer else str(answer.get("error") or "no answer")
        output = self._output[: 4 * KEPT_CHARACTERS].decode(errors="replace")
        return Finished(None if error else answer["value"], _shortened(error), _shortened(output), cpu_seconds)

    def _converse(self, request: dict[str, Any], serve: Serve) -> dict[str, Any]:
        reply: object = request
        while True:
            if not self._child.send(frame(reply), min(self._bounds.wall_seconds, _DAY_SECONDS)):
                raise self._overran()
            message = self._receive()
            if "call" not in message:
                return message
            reply = serve(message["call"], message.get("arguments"))

    def _receive(self) -> dict[str, Any]:
        self._fill(HEADER.size)
        end = HEADER.size + HEADER.unpack_from(self._frames)[0]
        if end > self._bounds.output_bytes:
            raise Fault(f"a message or result was larger than {self._bounds.output_bytes:,} bytes")
        self._fill(end)
        body, self._frames = self._frames[HEADER.size : end], self._frames[end:]
        try:
            message = orjson.loads(body)
        except ValueError:
            raise Fault("the program sent something that is not JSON") from None
        if not isinstance(message, dict):
            raise Fault("the program sent a malformed message")
        if body.count(b"[") + body.count(b"{") > MAX_DEPTH and _too_deep(message):
            raise Fault(f"a message or result was nested more than {MAX_DEPTH} deep")
        return message

    def _fill(self, size: int) -> None:
        self._check_limits()
        while len(self._frames) < size:
            frames, printed = self._child.receive(_TICK_SECONDS)
            if frames == b"":
                raise _Gone
            self._frames += frames or b""
            self._output += printed
            self._check_limits()

    def _check_limits(self) -> None:
        if len(self._output) > self._bounds.output_bytes:
            raise Fault(f"the program printed more than {self._bounds.output_bytes:,} bytes")
        if (passed := time.monotonic() - self._checked) < _TICK_SECONDS:
            return
        self._checked += passed
        # A long gap means that the host was suspended, which is not the program's fault.
        self._elapsed += min(passed, _LONGEST_TICK_SECONDS)
        self._check_cpu()
        if self._elapsed > self._bounds.wall_seconds:
            raise self._overran()
        if self._watch:
            self._watch()

    def _overran(self) -> Fault:
        return Fault(f"the program ran for more than {self._bounds.wall_seconds:g} seconds")

    def _check_cpu(self, reported: object = None) -> None:
        if self._child.cpu_seconds(reported) > self._bounds.cpu_seconds:
            raise Fault(f"the program used more than {self._bounds.cpu_seconds:g} seconds of CPU")


def _too_deep(message: object) -> bool:
    level = [message]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [member for members in inner for member in members]):
            return False
    return True


def _crash(status: int | None) -> str:
    if status is not None and status < 0:
        return f"the program crashed: {signal.strsignal(-status)}"
    return f"the program exited with status {status} before it answered"


def _shortened(text: str) -> str:
    return text if len(text) <= KEPT_CHARACTERS else text[:KEPT_CHARACTERS] + "\n[cut]"
