"""Linux's confinement: Landlock, capabilities and namespaces."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Iterable
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)

# These calls have the same numbers on every architecture.
_MOUNT_SETATTR, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 442, 444, 445, 446
_SET_SECCOMP, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 22, 36, 38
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
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    _call("prctl", _SET_SECCOMP, 2, header, 0, 0)


def restrict(ruleset: int) -> None:
    """Give up every capability, and all that the ruleset does not grant, for good."""
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def unshare(*, network: bool) -> None:
    """Enter new namespaces. The next child is the first process of the new PID namespace."""
    user, group = os.geteuid(), os.getegid()
    flags = _NEW_USERS | _NEW_MOUNTS | _NEW_PIDS | _NEW_IPC
    _call("unshare", flags if network else flags | _NEW_NETWORK)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def freeze_mounts(writable: Iterable[Path], shared_memory: Path | None) -> None:
    """Make all but these paths read-only, which also guards modes and times, and hide /proc."""
    _call("mount", None, b"/", None, _RECURSIVE | _PRIVATE, None)
    binds = {path: path for path in writable}
    if shared_memory:
        binds[Path("/dev/shm")] = shared_memory
    for target, source in binds.items():
        _call("mount", bytes(source), bytes(target), None, _BIND | _RECURSIVE, None)
    _set_read_only(Path("/"), True)
    for target in binds:
        _set_read_only(target, False)
    _call("mount", b"proc", b"/proc", b"proc", _NO_SUID_DEV_EXEC, None)


def _set_read_only(path: Path, value: bool) -> None:
    at_cwd, recursive = -100, 0x8000 if value else 0
    attributes = struct.pack("QQQQ", value, not value, 0, 0)
    _call("syscall", _MOUNT_SETATTR, at_cwd, bytes(path), recursive, attributes, len(attributes))
