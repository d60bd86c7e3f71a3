"""Lets ``multiprocessing`` work without socket files, and without writing in ``/dev/shm``."""

from __future__ import annotations

import ctypes
import mmap
import sys
from importlib import import_module
from typing import Any

_SEMAPHORE_BYTES = 64


def fork_by_default() -> None:
    """Python 3.14 prefers a fork server, which needs both. ``set_start_method`` still works."""
    if sys.version_info >= (3, 14):
        module: Any = import_module("multiprocessing.context")
        module._default_context._default_context = module.ForkContext()


def use_anonymous_memory() -> None:
    """Put its locks in memory that forked processes share, in place of named files."""
    module: Any = import_module("_multiprocessing")
    named = module.SemLock
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "gnu_get_libc_version"):  # only glibc forgives closing such a semaphore
        return
    pages = []

    class SemLock:
        SEM_VALUE_MAX = named.SEM_VALUE_MAX
        _rebuild = named._rebuild

        def __new__(cls, kind: int, value: int, maximum: int, name: str, unlink: bool) -> Any:
            if not unlink:  # for processes that are not forked, which must find it by name
                return named(kind, value, maximum, name, unlink)
            pages.append(mmap.mmap(-1, _SEMAPHORE_BYTES))
            address = ctypes.addressof(ctypes.c_char.from_buffer(pages[-1]))
            libc.sem_init(ctypes.c_void_p(address), 1, value)
            return named._rebuild(address, kind, maximum, None)

    module.SemLock = SemLock
    import_module("multiprocessing.heap").Arena._dir_candidates = []  # shared values use TMPDIR
