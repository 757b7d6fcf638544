"""What a child does with its one job."""

import contextlib
import importlib
import os
import py_compile
import random
import sys
import time
import traceback
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import orjson

from .frames import HEADER, frame

ERROR_CHARACTERS = 4000


class Sdk:
    """A program's only way to the outside."""

    class Refused(Exception):
        """The call was refused. `reply` holds the whole answer."""

        def __init__(self, reply: dict[str, Any]) -> None:
            super().__init__(reply["error"])
            self.reply = reply

    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming, self._outgoing = os.fdopen(incoming, "rb"), os.fdopen(outgoing, "wb")

    def call(self, name: str, /, **arguments: Any) -> dict[str, Any]:
        self._send(frame({"call": name, "arguments": arguments}))
        reply: dict[str, Any] = self._receive()
        if "error" in reply:
            raise self.Refused(reply)
        return reply

    def _send(self, message: bytes) -> None:
        self._outgoing.write(message)
        self._outgoing.flush()

    def _receive(self) -> Any:
        (size,) = HEADER.unpack(self._incoming.read(HEADER.size))
        return orjson.loads(self._incoming.read(size))


def serve(incoming: int, outgoing: int) -> NoReturn:
    """Say that we are ready, run the job that comes, and answer with its value or its error."""
    try:
        sdk = Sdk(incoming, outgoing)
        sdk._send(frame({"pid": os.getpid()}))
        job = sdk._receive()
        began = time.process_time()
        try:
            value = _run(job, sdk)
            answer = frame({"value": value, "cpu_seconds": time.process_time() - began})
        except BaseException as error:
            answer = frame({"error": _describe(error), "cpu_seconds": time.process_time() - began})
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        sdk._send(answer)
    finally:
        os._exit(0)


def serve_on_standard_streams() -> NoReturn:
    """For a child that was started afresh: the frames take over its input and output, and prints go to its errors."""
    incoming, outgoing = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    serve(incoming, outgoing)


def _run(job: dict[str, Any], sdk: Sdk) -> object:
    if "compile" in job:
        return [py_compile.compile(name, quiet=2) for name in job["compile"]]
    # Every fork inherits one state, which would make random programs look repeatable.
    random.seed(job["seed"])
    np.random.seed(job["seed"])
    sys.path.insert(0, str(Path.cwd()))
    if job["code"] is not None:
        scope = {"__name__": "__main__", "sdk": sdk}
        exec(compile(job["code"], "<code>", "exec"), scope)
        result = scope.get("result")
        # Files that the code left open are written out as their last reference goes.
        scope.clear()
        return result
    module, function = job["entry"].split(":")
    return getattr(importlib.import_module(module), function)(sdk, job["argument"])


def _describe(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    ours = (str(Path(__file__).parent), str(Path(importlib.__file__).parent), "<frozen")
    report.stack[:] = [entry for entry in report.stack if not entry.filename.startswith(ours)]
    return "".join(report.format())[-ERROR_CHARACTERS:].encode(errors="backslashreplace").decode().strip()
