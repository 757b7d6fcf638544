"""The attempts that a new sandbox must be seen to refuse before it runs anyone's code."""

from pathlib import Path

from jockey_env.sandbox.job import Job

_ATTEMPTS = b"""
import os, socket

def succeeded(sdk, paths):
    attempts = {
        "read a file outside": lambda: open(paths["outside"]).close(),
        "read this package": lambda: open(paths["package"]).close(),
        "write to its workspace": lambda: open("mark", "w").close(),
        "open a socket": lambda: socket.socket(socket.AF_UNIX).close(),
        "start a process": lambda: os.fork() or os._exit(0),
        "signal a process": lambda: os.kill(os.getpid(), 0),
    }
    possible = []
    for name, attempt in attempts.items():
        try:
            attempt()
            possible.append(name)
        except OSError:
            pass
    return possible
"""


def proof(outside: Path) -> Job:
    """A job whose value lists what it could do and should not. `outside` is made for it to try."""
    outside.touch()
    paths = {"outside": str(outside), "package": __file__}
    return Job({"attempts.py": _ATTEMPTS}, entry="attempts:succeeded", argument=paths)
