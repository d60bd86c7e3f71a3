"""macOS's confinement: a Seatbelt profile, the kind that ``sandbox-exec`` takes."""

from __future__ import annotations

import ctypes
import json

from cladist.sandbox.access import AllowedPaths

_BASICS = """(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata ipc-posix-sem ipc-posix-shm)
; Through the other sysctls, or process-info, it could read the keys in our environment.
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "sysctl.proc_")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.version" "kern.usrstack64" "vm.loadavg"))
(deny process-info*)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/"))
(allow file-read* file-write-data (subpath "/dev/fd"))"""
_NETWORK = """(allow network* (local ip) (remote ip))
(allow system-socket)
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent"))"""
_GPU = """(allow iokit-open iokit-get-properties)
(allow mach-lookup (global-name "com.apple.MTLCompilerService"))"""


def build_profile(access: AllowedPaths, *, network: bool, gpu: bool) -> str:
    grants = [
        ("file-read-data", "literal", access.listed),
        ("file-read* file-map-executable", "subpath", access.read),
        ("file-read* file-map-executable file-write* file-ioctl", "subpath", access.write),
    ]
    lines = [
        f"(allow {rights} ({reach} {json.dumps(str(path), ensure_ascii=False)}))"
        for rights, reach, paths in grants
        for path in paths
    ]
    return "\n".join([_BASICS, *lines, _NETWORK if network else "", _GPU if gpu else ""])


def restrict(profile: str) -> None:
    """Put this process, and all that descend from it, under the profile."""
    error = ctypes.c_char_p()
    system = ctypes.CDLL("/usr/lib/libSystem.dylib")
    if system.sandbox_init(profile.encode(), ctypes.c_uint64(0), ctypes.byref(error)):
        raise OSError(f"sandbox_init: {error.value!r}")
