"""Recognises the sandbox's refusals in what a candidate raised or printed."""

import os
import re

_LIMITS = {
    r"MemoryError|Unable to allocate|Cannot allocate memory|bad_alloc|allocation of \d+ bytes": (
        "It ran out of memory. evaluation.memory_mb sets the limit."
    ),
    r"File too large|SIGXFSZ|File size limit": (
        "A file grew too large. sandbox.file_mb sets the limit."
    ),
    r"can't start new thread|BlockingIOError: \[Errno 11\]|[Cc]an(?:no|')t fork": (
        "It started too many processes or threads. sandbox.processes sets the limit."
    ),
    r"ModuleNotFoundError": (
        "Only installed packages can be imported. --python PATH names another environment."
    ),
    r"KeyError: '[A-Z][A-Z0-9]*_[A-Z0-9_]+'": (
        "If that is an environment variable: candidates get only those that sandbox.env names."
    ),
}
_DENIALS = {
    r"Network is unreachable|failure in name resolution|Name or service not known"
    r"|Connection refused|ENETUNREACH|EAI_AGAIN": (
        "The sandbox allows no network, and only the full tier has a loopback of its own. "
        "sandbox.network = true would allow it."
    ),
    r"Read-only file system": (
        "The sandbox allows writing only in the program's folder and TMPDIR. "
        "sandbox.write would allow other paths."
    ),
    r"Permission denied|Operation not permitted": (
        "The sandbox keeps a program to its own folder, TMPDIR and the installed tools. "
        "sandbox.read would allow reading other paths, and sandbox.write writing."
    ),
    r"out of pty devices|/dev/ptmx|/dev/pts": (
        "Only the full tier has terminals. `ae check` says how to get it."
    ),
    r"SemLock|sem_open": 'Outside the full tier, this needs sandbox.write = ["/dev/shm"].',
    r"(?:Read-only file system|Permission denied): '[^']{1,200}/\.": (
        "If a library chose that folder when it was imported, set evaluation.preload = false."
    ),
    r"[Nn]o CUDA|CUDA_ERROR_NO_DEVICE|no NVIDIA driver|cudaGetDeviceCount": (
        "The sandbox hides GPUs. sandbox.gpu = true would allow them."
    ),
}


def explain_denial(text: str, *, confined: bool) -> list[tuple[str, str]]:
    """Return at most one insight, which names the settings that would allow what was refused."""
    signs = _DENIALS | _LIMITS if confined else _LIMITS
    advice = [advice for sign, advice in signs.items() if text and re.search(sign, text)]
    hidden = re.findall(r"No such file or directory: '(/tmp/[^'\0]{1,200})'", text)[:5]
    if confined and any(os.access(path, os.F_OK) for path in hidden):
        advice.append(
            "The sandbox has a /tmp of its own. "
            "sandbox.read would allow reading a path in yours, and sandbox.write writing."
        )
    return [("sandbox", " ".join(advice))] if advice else []
