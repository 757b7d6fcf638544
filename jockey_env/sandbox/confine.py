"""Linux confinement without root: Landlock for which files can be opened, and seccomp for everything else."""

import ctypes
import errno
import os
import platform
import resource
import signal
import struct
from collections.abc import Iterable
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)

_SET_PDEATHSIG, _SET_SECCOMP, _SET_NO_NEW_PRIVS = 1, 22, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_FILE, _MAKE_FILE, _ALL_OF_FIRST_ABI = 2, 4, 8, 32, 256, 0x1FFF

# Each system call's number on x86_64 and on aarch64, where it has one.
_Numbers = tuple[int, int | None]
_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
# fmt: off
_ALWAYS: dict[str, _Numbers] = {
    "read": (0, 63), "write": (1, 64), "mmap": (9, 222), "munmap": (11, 215), "brk": (12, 214), "close": (3, 57),
    "mprotect": (10, 226), "mremap": (25, 216), "madvise": (28, 233), "futex": (202, 98), "lseek": (8, 62),
    "pread64": (17, 67), "readv": (19, 65), "writev": (20, 66), "dup": (32, 23), "dup2": (33, None), "dup3": (292, 24),
    "stat": (4, None), "fstat": (5, 80), "lstat": (6, None), "newfstatat": (262, 79), "statx": (332, 291),
    "access": (21, None), "faccessat": (269, 48), "getdents64": (217, 61), "getcwd": (79, 17),
    "rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139), "sigaltstack": (131, 132),
    "restart_syscall": (219, 128), "setitimer": (38, 103), "alarm": (37, None), "sched_yield": (24, 124),
    "nanosleep": (35, 101), "clock_nanosleep": (230, 115), "select": (23, None), "pselect6": (270, 72),
    "clock_gettime": (228, 113), "clock_getres": (229, 114), "gettimeofday": (96, 169), "time": (201, None),
    "getrusage": (98, 165), "times": (100, 153), "getrandom": (318, 278), "uname": (63, 160),
    "getpid": (39, 172), "gettid": (186, 178), "getuid": (102, 174), "geteuid": (107, 175), "getgid": (104, 176),
    "getegid": (108, 177), "exit": (60, 93), "exit_group": (231, 94),
}
_WHEN_WRITING: dict[str, _Numbers] = {
    "unlink": (87, None), "unlinkat": (263, 35), "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276),
    "ftruncate": (77, 46), "fsync": (74, 82), "pwrite64": (18, 68),
}
# fmt: on
_OPENAT, _FCNTL, _IOCTL, _GETAFFINITY = (257, 56), (72, 25), (16, 29), (204, 123)
_HARMLESS_FCNTL = (1, 2, 3, 1030)  # F_GETFD, F_SETFD, F_GETFL, F_DUPFD_CLOEXEC
_HARMLESS_IOCTL = (0x5450, 0x5451)  # FIONCLEX, FIOCLEX

_LOAD, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_ALLOW, _DENY, _KILL = 0x7FFF0000, 0x00050000 | errno.EPERM, 0x80000000
_Instruction = tuple[int, int, int, int]


def drop_privileges() -> None:
    """Root becomes an ordinary owner of its files, for good."""
    _checked("prctl", _libc.prctl(_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked("capset", _libc.capset(ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0)), bytes(24)))


def make_ruleset(readable: Iterable[Path], workspace: Path) -> int:
    handled = struct.pack("Q", _ALL_OF_FIRST_ABI)
    ruleset = _checked("Landlock", _syscall(_CREATE_RULESET, handled, len(handled), 0))
    rights = {path: _READ_FILE | _READ_DIR * path.is_dir() for path in readable}
    rights[Path(os.devnull)] = _READ_FILE | _WRITE_FILE
    rights[workspace] = _READ_FILE | _READ_DIR | _WRITE_FILE | _MAKE_FILE | _REMOVE_FILE
    for path, allowed in rights.items():
        handle = os.open(path, os.O_PATH)
        _checked("Landlock", _syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, handle), 0))
        os.close(handle)
    return ruleset


def restrict_files(ruleset: int) -> None:
    """From now on this process and its children can open nothing but what the ruleset names."""
    _checked("Landlock", _syscall(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def die_with_parent() -> None:
    _libc.prctl(_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


class Filter:
    """A seccomp allow-list, built once and applied in each child. Any other call fails with EPERM."""

    def __init__(self, writable: bool) -> None:
        if platform.machine() not in _ARCHITECTURES or struct.calcsize("P") != 8:
            raise OSError(f"confinement needs 64-bit x86_64 or aarch64, not {platform.machine()}")
        column, architecture = _ARCHITECTURES[platform.machine()]
        program: list[_Instruction] = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, _KILL)]
        program.append((_LOAD, 0, 0, 0))
        for numbers in (_ALWAYS | (_WHEN_WRITING if writable else {})).values():
            program += _allow_if_equal(numbers[column])
        changes = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
        # Early Landlock lets a read-only open truncate, so truncation must come with writing, which it does check.
        writes = [mode | extra for mode in (os.O_WRONLY, os.O_RDWR) for extra in (0, os.O_TRUNC)]
        opening = ([0, *writes], changes) if writable else ([0], changes | os.O_CREAT)
        program += _allow_with_argument(_OPENAT[column], 2, *opening)
        program += _allow_with_argument(_FCNTL[column], 1, _HARMLESS_FCNTL)
        program += _allow_with_argument(_IOCTL[column], 1, _HARMLESS_IOCTL)
        program += _allow_with_argument(_GETAFFINITY[column], 0, [0])
        program.append((_RETURN, 0, 0, _DENY))
        self._code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
        self._program = struct.pack("HP", len(program), ctypes.addressof(self._code))

    def apply(self) -> None:
        _checked("seccomp", _libc.prctl(_SET_SECCOMP, ctypes.c_ulong(2), self._program))


def _allow_if_equal(value: int | None) -> list[_Instruction]:
    return [] if value is None else [(_JUMP_IF_EQUAL, 0, 1, value), (_RETURN, 0, 0, _ALLOW)]


def _allow_with_argument(call: int, place: int, values: Iterable[int], mask: int = 0xFFFFFFFF) -> list[_Instruction]:
    body = [(_LOAD, 0, 0, 16 + 8 * place), (_AND, 0, 0, mask)]
    body += [step for value in values for step in _allow_if_equal(value)]
    return [(_JUMP_IF_EQUAL, 0, len(body) + 1, call), *body, (_RETURN, 0, 0, _DENY)]


def _syscall(*arguments: int | bytes) -> int:
    return int(_libc.syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)))


def _checked(what: str, result: int) -> int:
    if result < 0:
        raise OSError(f"{what} is unavailable: {os.strerror(ctypes.get_errno())}")
    return result
