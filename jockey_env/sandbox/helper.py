"""The helper process. It holds no data: it imports the numeric libraries once, and forks a child for each job."""

import contextlib
import ctypes
import gc
import importlib
import os
import signal
import socket
from pathlib import Path
from typing import Any, NoReturn

import orjson

from . import confine, guest

PRELOADED = (
    *("numpy.random", "numpy.ma", "scipy.optimize", "scipy.special", "scipy.stats", "pandas"),
    *("sklearn.linear_model", "sklearn.ensemble"),
    # These load system libraries, which a confined child cannot open.
    *("hashlib", "zlib", "decimal", "statistics", "uuid"),
)
_MADV_COLLAPSE, _HUGE_PAGE = 25, 2 << 20


def main(settings: dict[str, Any]) -> None:
    control = socket.socket(fileno=settings["control"])
    try:
        filters = _prepare(settings)
    except Exception as error:
        control.send(orjson.dumps({"error": str(error)}))
        return
    control.send(orjson.dumps({"pid": os.getpid()}))
    dying: set[int] = set()
    while True:
        message, handles, _, _ = socket.recv_fds(control, 256, 2)
        if not message:
            return
        order, number = orjson.loads(message)
        if order == "fork":
            if os.fork() == 0:
                control.close()
                _become_child(handles, filters.get(number))
            for handle in handles:
                os.close(handle)
            continue
        os.kill(number, signal.SIGKILL)
        if order == "wait":
            control.send(orjson.dumps(os.waitstatus_to_exitcode(os.waitpid(number, 0)[1])))
        else:
            dying = {pid for pid in dying | {number} if os.waitpid(pid, os.WNOHANG)[0] == 0}


def _prepare(settings: dict[str, Any]) -> dict[bool, confine.Filter]:
    confinement = settings["confinement"]
    filters = {writable: confine.Filter(writable) for writable in (False, True) if confinement != "off"}
    ruleset = confine.make_ruleset(map(Path, settings["readable"]), Path.cwd()) if confinement == "landlock" else None
    for name in PRELOADED:
        importlib.import_module(name)
    # scikit-learn finds its thread pools through /proc, once, which must be before /proc is out of reach.
    importlib.import_module("sklearn.utils.parallel")._get_threadpool_controller()
    gc.collect()
    gc.freeze()
    _use_huge_pages()
    if filters:
        confine.drop_privileges()
    if ruleset is not None:
        confine.restrict_files(ruleset)
    return filters


def _use_huge_pages() -> None:
    """Most of a fork and an exit is copying and freeing page tables, of which huge pages need a 512th.

    It is only advice: an older kernel ignores it, and under bubblewrap there is no /proc to ask.
    """
    madvise = ctypes.CDLL(None).madvise
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/maps").read_text().splitlines():
            span, rights, _, _, _, *name = line.split()
            if rights == "rw-p" and name in ([], ["[heap]"]):
                first, end = (int(address, 16) for address in span.split("-"))
                for page in range(first + -first % _HUGE_PAGE, end - _HUGE_PAGE + 1, _HUGE_PAGE):
                    madvise(ctypes.c_void_p(page), ctypes.c_size_t(_HUGE_PAGE), _MADV_COLLAPSE)


def _become_child(handles: list[int], allow_list: confine.Filter | None) -> NoReturn:
    try:
        channel, output = handles
        confine.die_with_parent()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        if allow_list:
            allow_list.apply()
        guest.serve(channel, os.dup(channel))
    finally:
        os._exit(1)
