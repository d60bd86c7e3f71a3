"""Runs a trusted program that needs the network and the user's login, with some paths closed.

    python -m cladist.sandbox.exclusion '{"closed": [...], "open": [...]}' PROGRAM ARGUMENT...

The program and all that it starts end when the process that started this one does.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cladist.sandbox import linux, macos
from cladist.sandbox.access import AllowedPaths, grant

_WATCH_S = 0.2


def command(closed: Sequence[Path], opened: Sequence[Path]) -> list[str]:
    """Return the words to put before a program's. ``opened`` paths may lie in closed ones."""
    paths = {"closed": closed, "open": opened}
    real = {kind: [str(path.resolve()) for path in each] for kind, each in paths.items()}
    return [sys.executable, "-P", "-m", __name__, json.dumps(real)]


def is_available() -> bool:
    with suppress(OSError):
        return sys.platform == "darwin" or linux.landlock_abi() > 0
    return False


def _restrict(closed: list[Path], opened: list[Path]) -> None:
    if sys.platform == "darwin":
        rules = [f"(deny file-read-data file-write* (subpath {_quoted(it)}))" for it in closed]
        rules += [f"(allow file* (subpath {_quoted(it)}))" for it in opened]
        macos.restrict("\n".join(["(version 1)", "(allow default)", *rules]))
    elif is_available():
        access = AllowedPaths(opened, [], [])
        grant(Path("/"), closed, access)
        rights = [(path, linux.EVERYTHING) for path in access.read]
        linux.forgo_new_privileges()
        linux.restrict(linux.build_ruleset([*rights, (Path("/"), linux.LIST)]))


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)


def main(paths: dict[str, list[str]], words: list[str]) -> int:
    starter = os.getppid()
    _restrict(list(map(Path, paths["closed"])), list(map(Path, paths["open"])))
    with subprocess.Popen(words) as program:
        while os.getppid() == starter:
            with suppress(subprocess.TimeoutExpired):
                return program.wait(_WATCH_S)
        os.killpg(0, signal.SIGKILL)
    return 1


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1]), sys.argv[2:]))
