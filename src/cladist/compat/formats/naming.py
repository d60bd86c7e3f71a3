"""Which of a folder's evaluators, configs and problem statements belong together."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cladist.compat.formats.script import Script
from cladist.core.errors import InputError
from cladist.tasks.files import is_backup, matching, read_text, relative

CONFIG_FOLDERS = ("configs", "config", "conf")
_ROLES = {"config", "evaluator", "evaluate", "evaluation", "eval", "initial", "init", "program"}
_ROLES |= {"run", "evo", "shinka"}
_LEAST_KNOWN_CHARS = 200


@dataclass(frozen=True, slots=True)
class Statement:
    """A problem statement."""

    text: str = ""
    fault: str = ""
    """Why one that the task names could not be read."""
    notices: Sequence[str] = ()


def sources(root: Path, pattern: str, holding: str, folders: Sequence[str] = ()) -> list[Path]:
    """Return the files at the top, or in these folders, whose text has a regular expression."""
    found = []
    for path in (it for name in ("", *folders) for it in matching(root / name, pattern)):
        if not (path.name.startswith((".", "test_")) or is_backup(path.name)):
            with suppress(InputError):  # not text, or not the task's own
                if re.search(holding, read_text(root, path), re.M):
                    found.append(path)
    return found


def _words(path: Path) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", path.stem.lower())) - _ROLES


def partner(path: Path | None, others: Sequence[Path]) -> Path | None:
    """Return the one file named like this one, as ``evaluator_2.py`` is like ``config_2.yaml``."""
    own = _words(path) if path else set()
    same = [it for it in others if own and _words(it) == own]
    near = [it for it in others if own and _words(it) and (_words(it) < own or own < _words(it))]
    return (same or near)[0] if len(same or near) == 1 else None


def only_evaluator(root: Path, found: Sequence[Path]) -> Path:
    """Return the evaluator, and refuse to guess among several."""
    if len(distinct := list(dict.fromkeys(found))) > 1:
        names = ", ".join(relative(root, path) for path in distinct)
        raise InputError(
            f"{root} has several evaluators ({names}), and nothing says which is meant. "
            f"Give its path as the task, as in: ae run {distinct[0]}"
        )
    return distinct[0]


def coded_statement(driver: Script, key: str) -> Statement | None:
    """Return the problem statement that a driver gives to ``key``, if it gives any."""
    where = f"{key} in {relative(driver.root, driver.path)}"
    given = [node for node in driver.given(key) if getattr(node, "value", "") is not None]
    for node in reversed(given):
        if text := driver.text(node):
            gaps = list(dict.fromkeys(driver.gaps))
            if not gaps:
                return Statement(text)
            lacking = f"Only running the driver would fill in {', '.join(gaps):.200} of {where}"
            if len(text) < _LEAST_KNOWN_CHARS:
                return Statement(text, f"{lacking}.")
            return Statement(text, notices=[f"Warning: {lacking}. problem.md would replace it."])
    return Statement(fault=f"Only running the driver would give {where}.") if given else None
