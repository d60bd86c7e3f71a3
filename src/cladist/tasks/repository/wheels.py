"""What ``pip install`` would download to build a project, fetched once, outside the sandbox."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from cladist.core.task import Task
from cladist.core.toml import read_toml
from cladist.tasks.repository.commands import words_of

_FOLDER = ".cladist-wheels"
_USUAL = ("setuptools", "wheel", "editables")
"""Build backends ask for these only once they run."""
_PATIENCE_S = 300


def with_build_requirements(task: Task, copy: Path) -> Task | None:
    """Return the task with the wheels in its snapshot, or None if that cannot help."""
    given = task.settings.repository
    words = [word for command in (given.build, given.test) for word in words_of(command)]
    if "install" not in words or not {"pip", "pip3"} & {Path(word).name for word in words}:
        return None
    project = copy / "pyproject.toml"
    wanted = (
        read_toml(project).get("build-system", {}).get("requires", []) if project.exists() else []
    )
    python = task.settings.evaluation.python or sys.executable
    # Wheels alone, so that no package's code runs here.
    download = [python, "-I", "-m", "pip", "download", "--only-binary=:all:", "-d"]
    with suppress(OSError, subprocess.SubprocessError):
        subprocess.run(
            [*download, str(copy / _FOLDER), "--", *wanted, *_USUAL],
            capture_output=True,
            check=True,
            timeout=_PATIENCE_S,
        )
        # The second turns isolation on again: pip reads it backwards.
        env = [f"PIP_FIND_LINKS={_FOLDER}", "PIP_NO_BUILD_ISOLATION=1", *task.settings.sandbox.env]
        return task.with_settings(task.settings.updated({"sandbox": {"env": env}}, "the build"))
    return None
