"""Reads what a repository's benchmark says of itself."""

from __future__ import annotations

import json
import re
from typing import Any

GUARD = re.compile(r"^cladist-guard:(.*)\n?", re.MULTILINE)
"""What ``sandbox/hook/cladist_guard.py`` prints as a Python ends."""
WORK = re.compile(r"^cladist-work: (-?\d+\.\d+) (\S*)\n?", re.MULTILINE)
"""What ``cladist_startup.py`` prints: the seconds of work, and the libraries left out."""
RENAMED = re.compile(r"__[0-9a-f]{8}$")
"""What an audit adds to the names in the benchmark's source."""


def score_line(stdout: str) -> dict[str, float]:
    """Return the numbers in the JSON object on the last line of the output, if it has one."""
    try:
        found: Any = json.loads(stdout.strip().rpartition("\n")[2])
    except (ValueError, RecursionError):
        return {}
    pairs = found.items() if isinstance(found, dict) else ()
    return {name: value for name, value in pairs if type(value) in (int, float)}


def read_habits(stdout: str, stderr: str) -> dict[str, Any]:
    """Return the names on its score line, how many lines have them, and what was patched."""
    names = [RENAMED.sub("", name) for name in score_line(stdout)]
    lines = (score_line(line) for line in stdout.splitlines() if line.lstrip().startswith("{"))
    guards = GUARD.findall(stderr)
    return {
        "names": names,
        "lines": sum(any(RENAMED.sub("", name) in names for name in line) for line in lines),
        "patched": sorted({name for line in guards for name in line.split()}) if guards else None,
    }
