"""A filter for the system calls that Landlock does not govern."""

from __future__ import annotations

import errno
import os
import socket
import struct
import sys
from collections.abc import Iterable

from cladist.sandbox.linux import SOCKET_FILES_ABI

# For each machine: its column in the table below, and its audit architecture.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
NUMBERS: dict[str, tuple[int | None, int | None]] = {
    "add_key": (248, 217),
    "bpf": (321, 280),
    "fremovexattr": (199, 16),
    "fsetxattr": (190, 7),
    "file_setattr": (469, 469),
    "io_uring_setup": (425, 425),
    "ioctl": (16, 29),
    "ioprio_set": (251, 30),
    "keyctl": (250, 219),
    "lremovexattr": (198, 15),
    "lsetxattr": (189, 6),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
    "msgctl": (71, 187),
    "msgget": (68, 186),
    "msgrcv": (70, 188),
    "msgsnd": (69, 189),
    "open": (2, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "prlimit64": (302, 261),
    "removexattr": (197, 14),
    "removexattrat": (466, 466),
    "request_key": (249, 218),
    "sched_setaffinity": (203, 122),
    "sched_setattr": (314, 274),
    "sched_setparam": (142, 118),
    "sched_setscheduler": (144, 119),
    "semctl": (66, 191),
    "semget": (64, 190),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "setpriority": (141, 140),
    "setxattr": (188, 5),
    "setxattrat": (463, 463),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "shmget": (29, 194),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "syslog": (103, 116),
    "truncate": (76, 45),
}
TRACED = {
    **{name: NUMBERS[name] for name in ("open", "openat", "openat2")},
    "creat": (85, None),
    "execve": (59, 221),
}
GUARDED = {
    "chmod": (90, None),
    "chown": (92, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "futimesat": (261, None),
    "lchown": (94, None),
    "utime": (132, None),
    "utimensat": (280, 88),
    "utimes": (235, None),
}
_SET_FILE_FLAGS = (0x40086602, 0x401C5820)
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _HAND_OVER, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_X32_CALLS = 0x40000000
_ANY = 0xFFFFFFFF
_TRUNCATION_ABI = 3
"""From this version on, Landlock governs truncating a file."""


def _op(code: int, value: int, skip_if_so: int = 0, skip_if_not: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_so, skip_if_not, value)


def _require(argument: int, values: Iterable[int], error: int, mask: int = _ANY) -> list[bytes]:
    """Return the steps that fail the call unless the argument has one of these values."""
    allowed = list(values)
    tests = [_op(_IF_EQUAL, value, len(allowed) - at) for at, value in enumerate(allowed)]
    return [_op(_LOAD, 16 + 8 * argument), _op(_AND, mask), *tests, _op(_RETURN, _FAIL | error)]


def _rules(abi: int, network: bool, gpu: bool) -> dict[str, list[bytes]]:
    refuse = [_op(_RETURN, _FAIL | errno.EPERM)]
    own_process = _require(0, [0], errno.EPERM)
    rules = dict.fromkeys(NUMBERS, refuse)
    for name in NUMBERS:
        if "xattr" in name:  # copying tools carry on after this error
            rules[name] = [_op(_RETURN, _FAIL | errno.EOPNOTSUPP)]
        elif name.startswith(("sched_", "prlimit")):
            rules[name] = own_process
    rules["setpriority"] = own_process + _require(1, [0], errno.EPERM)
    tests = [step for it in _SET_FILE_FLAGS for step in (_op(_IF_EQUAL, it, 0, 1), *refuse)]
    rules["ioctl"] = [_op(_LOAD, 24), *tests]

    families = [socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK] if network else []
    if abi >= SOCKET_FILES_ABI or gpu:  # CUDA's driver opens a local socket
        families.append(socket.AF_UNIX)
        del rules["socketpair"]
    else:  # one of a pair of datagram sockets can still send to any socket file
        connected = [socket.SOCK_STREAM, socket.SOCK_SEQPACKET]
        rules["socketpair"] = _require(1, connected, errno.EPERM, mask=0xF)
    rules["socket"] = _require(0, families, errno.ENETUNREACH)
    if abi >= _TRUNCATION_ABI:
        for name in ("open", "openat", "openat2", "truncate"):
            del rules[name]
    else:  # O_TRUNC also empties a file that is opened only for reading, which Landlock allows
        flags = [0, 1, 2, 3, os.O_TRUNC | os.O_WRONLY, os.O_TRUNC | os.O_RDWR]
        rules["open"] = _require(1, flags, errno.EACCES, mask=os.O_TRUNC | os.O_ACCMODE)
        rules["openat"] = _require(2, flags, errno.EACCES, mask=os.O_TRUNC | os.O_ACCMODE)
        rules["openat2"] = [_op(_RETURN, _FAIL | errno.ENOSYS)]  # a filter cannot see its flags
    return rules


def build_filter(abi: int, *, network: bool, gpu: bool) -> bytes:
    """Return the filter's BPF program for this machine and this version of Landlock."""
    machine = os.uname().machine
    if machine not in _MACHINES:
        raise OSError(f"there is no system call filter for {machine}")
    column, architecture = _MACHINES[machine]
    unknown = _op(_RETURN, _FAIL | errno.ENOSYS)
    steps = [_op(_LOAD, 4), _op(_IF_EQUAL, architecture, 1), unknown]
    steps += [_op(_LOAD, 0), _op(_IF_AT_LEAST, _X32_CALLS, 0, 1), unknown]
    for name, body in _rules(abi, network, gpu).items():
        if (number := NUMBERS[name][column]) is not None:
            steps += [_op(_IF_EQUAL, number, 0, len(body) + 1), *body, _op(_RETURN, _ALLOW)]
    return b"".join([*steps, _op(_RETURN, _ALLOW)])


def is_available() -> bool:
    return sys.platform == "linux" and os.uname().machine in _MACHINES


def supervised_names() -> dict[int | None, str]:
    column = _MACHINES[os.uname().machine][0]
    return {numbers[column]: name for name, numbers in {**TRACED, **GUARDED}.items()}


def build_supervised_filter(names: Iterable[str], *, refuse: bool = False) -> bytes:
    """Return a second filter, which hands these calls to the supervisor, or else fails them."""
    action = _op(_RETURN, _FAIL | errno.EPERM if refuse else _HAND_OVER)
    numbers = [n for n, name in supervised_names().items() if name in names and n is not None]
    tests = [step for number in numbers for step in (_op(_IF_EQUAL, number, 0, 1), action)]
    return b"".join([_op(_LOAD, 0), *tests, _op(_RETURN, _ALLOW)])
