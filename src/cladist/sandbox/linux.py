"""Linux's confinement: Landlock, capabilities and namespaces."""

from __future__ import annotations

import ctypes
import fcntl
import os
import signal
import socket
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)

# These calls have the same numbers on every architecture.
_MOUNT_SETATTR, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 442, 444, 445, 446
_SECCOMP = {"x86_64": 317, "aarch64": 277}
_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 36, 38
_NEW_LISTENER, _AT_CWD = 8, -100
_NEW_MOUNTS, _NEW_IPC, _NEW_USERS, _NEW_PIDS, _NEW_NETWORK = (1 << n for n in (17, 27, 28, 29, 30))
_BIND, _RECURSIVE, _PRIVATE, _NO_SUID_DEV_EXEC = 1 << 12, 1 << 14, 1 << 18, 0b1110

_EXECUTE, _WRITE_FILE, _READ_FILE, LIST = 1, 2, 4, 8
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | 0b111 << 14
READ = _EXECUTE | _READ_FILE | LIST
EVERYTHING = -1
SCOPES_ABI = 6
"""From this version on, Landlock keeps signals and abstract sockets inside."""
SOCKET_FILES_ABI = 9
"""From this version on, Landlock governs connecting to a socket file."""
_RIGHTS_SINCE = {1: (1 << 13) - 1, 2: 1 << 13, 3: 1 << 14, 5: 1 << 15, SOCKET_FILES_ABI: 1 << 16}


def _call(name: str, *args: int | bytes | None) -> int:
    words = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result: int = getattr(_libc, name)(*words)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


def adopt_orphans() -> None:
    _call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    _call("prctl", _SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)


def landlock_abi() -> int:
    return _call("syscall", _CREATE_RULESET, None, 0, 1)


def build_ruleset(rules: Iterable[tuple[Path, int]]) -> int:
    """Return a Landlock ruleset that grants these rights beneath these paths, and no others."""
    abi = landlock_abi()
    known = sum(rights for since, rights in _RIGHTS_SINCE.items() if abi >= since)
    attributes = struct.pack("QQQ", known, 0, 0b11 if abi >= SCOPES_ABI else 0)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path, rights in rules:
        try:
            fd = os.open(path, os.O_PATH)
        except (FileNotFoundError, PermissionError):
            continue
        granted = rights & known & (EVERYTHING if path.is_dir() else _FILE_RIGHTS)
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", granted, fd), 0)
        os.close(fd)
    return ruleset


def filter_calls(program: bytes) -> None:
    """Install a seccomp filter for this process and all that descend from it."""
    _install(program, 0)


def filter_and_listen(program: bytes) -> int:
    """Install a filter, and return the descriptor on which its calls wait for an answer."""
    return _install(program, _NEW_LISTENER)


def forgo_new_privileges() -> None:
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def _install(program: bytes, flags: int) -> int:
    forgo_new_privileges()
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    return _call("syscall", _SECCOMP[os.uname().machine], 1, flags, header)


def set_times(path: Path, times: bytes | None) -> None:
    _call("utimensat", _AT_CWD, bytes(path), times, 0)


def drop_capabilities() -> None:
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))


def restrict(ruleset: int) -> None:
    """Give up every capability, and all that the ruleset does not grant, for good."""
    drop_capabilities()
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def unshare(*, network: bool) -> None:
    """Enter new namespaces. The next child is the first process of the new PID namespace."""
    user, group = os.geteuid(), os.getegid()
    flags = _NEW_USERS | _NEW_MOUNTS | _NEW_PIDS | _NEW_IPC
    _call("unshare", flags if network else flags | _NEW_NETWORK)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    if not network:
        _start_loopback()


def _start_loopback() -> None:
    set_flags, up = 0x8914, 1
    with socket.socket(type=socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
    with suppress(OSError):  # so that a port is free again for the next candidate
        Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").write_text("0")


def stop_sharing_mounts() -> None:
    _call("mount", None, b"/", None, _RECURSIVE | _PRIVATE, None)


def copy_mounts() -> None:
    _call("unshare", _NEW_MOUNTS)


def enter_mounts(namespace: int) -> None:
    _call("setns", namespace, _NEW_MOUNTS)


def bind(source: str, target: Path) -> None:
    _call("mount", source.encode(), bytes(target), None, _BIND | _RECURSIVE, None)


def overlay(layers: str, target: Path) -> None:
    # Without "volatile", each unmount would wait for the whole disk to be synced.
    _call(
        "mount", b"overlay", bytes(target), b"overlay", 0, f"{layers},userxattr,volatile".encode()
    )


def freeze_mounts(writable: Iterable[Path]) -> None:
    """Make all other mounts read-only, which also guards modes and times, and hide processes."""
    _set_read_only(Path("/"), True)
    for target in writable:
        _set_read_only(target, False)
    if Path("/dev/pts").is_dir():
        _call("mount", b"devpts", b"/dev/pts", b"devpts", 0, b"newinstance,ptmxmode=666")
        bind("/dev/pts/ptmx", Path("/dev/ptmx"))
    _call("mount", b"proc", b"/proc", b"proc", _NO_SUID_DEV_EXEC, None)


def _set_read_only(path: Path, value: bool) -> None:
    recursive = 0x8000 if value else 0
    attributes = struct.pack("QQQQ", value, not value, 0, 0)
    _call("syscall", _MOUNT_SETATTR, _AT_CWD, bytes(path), recursive, attributes, len(attributes))
