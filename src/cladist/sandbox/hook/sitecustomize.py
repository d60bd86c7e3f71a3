"""Runs as each Python of a repository's commands starts, and makes it import the candidate.

Its own start-up is part of what is timed, so it imports only what Python has already loaded.
"""

# ruff: noqa: PTH110, PTH117, PTH120

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

_ORIGIN, _COPY, *_ROOTS = os.environ.get("CLADIST_TREE", "\n").split("\n")


def _moved(path: str) -> str:
    """Return the copy's counterpart of a path in the user's tree. Linked folders have none."""
    real = os.path.realpath(path)
    if not (os.path.isabs(path) and f"{real}/".startswith(f"{_ORIGIN}/")):
        return path
    moved = os.path.realpath(_COPY + real[len(_ORIGIN) :])
    return moved if moved != real and os.path.exists(moved) else path


class _Redirect:
    """Moves what an editable install's own finder has found in the user's tree."""

    def __init__(self, finder: Any) -> None:
        self._finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: ModuleSpec | None = self._finder.find_spec(name, path, target)
        if spec is None:
            return None
        folders = list(map(_moved, spec.submodule_search_locations or ()))
        if spec.origin and (origin := _moved(spec.origin)) != spec.origin:
            from importlib.util import spec_from_file_location

            spec = spec_from_file_location(name, origin)
        if spec and folders:
            spec.submodule_search_locations = folders
        return spec


def _redirect() -> None:
    if _ORIGIN != _COPY:
        sys.path[:] = map(_moved, sys.path)
    # After the standard library, and ahead of any installed copy of the package.
    installed = [at for at, entry in enumerate(sys.path) if entry.endswith("-packages")]
    place = min(installed, default=len(sys.path))
    sys.path[place:place] = _ROOTS
    for at, finder in enumerate(sys.meta_path):
        if "editable" in finder.__module__.lower() and hasattr(finder, "find_spec"):
            sys.meta_path[at] = _Redirect(finder)


def _name_code_by_real_path() -> None:
    """Frames are told apart by their file, which may have been reached by ``..`` or a link."""
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
    get_code = loader.get_code

    def renamed(self: Any, name: str) -> Any:
        code = get_code(self, name)
        if (real := os.path.realpath(code.co_filename)).startswith(f"{_COPY}/"):
            sys.modules["_imp"]._fix_co_filename(code, real)
        return code

    loader.get_code = renamed


def _hand_over() -> None:
    """Leave the path, and run the sitecustomize that this one hides."""
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if _ORIGIN:
    _redirect()
    guard = os.environ.get("CLADIST_GUARD") and __import__("cladist_guard")
    if report := os.environ.get("CLADIST_PROFILE"):
        __import__("cladist_sampler").start(report, _COPY)
    if folder := os.environ.get("CLADIST_WATCH"):
        __import__("cladist_watch.recorder").recorder.start(folder, _COPY)
    if report or folder:
        _name_code_by_real_path()
    startup = os.environ.get("CLADIST_STARTUP") and __import__("cladist_startup")
    _hand_over()
    if startup:
        startup.start(_COPY, os.environ["CLADIST_STARTUP"])
    if guard:
        guard.start(_COPY)
