"""Tasks from a lone evaluator script, as Google's ``--evaluator`` flag gives one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cladist.compat.formats.google_script import program_files, script_scorer
from cladist.core.errors import InputError
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.tasks.config import with_options
from cladist.tasks.files import read_exact

# A script that was written for Google's command has only ever run alone, and under this limit.
SCRIPT_SETTINGS = {"workers": 1, "evaluation": {"timeout": 60}}


def with_script(task: Task, evaluator: Path, arguments: Sequence[str] = ()) -> Task:
    """Return the task, scored by the script. ``arguments`` are added to its command line."""
    scorer, changes = script_scorer(evaluator.resolve(), arguments)
    settings = task.settings.updated(changes, str(evaluator))
    return task.model_copy(update={"scorer": scorer, "settings": settings})


def script_task(
    evaluator: Path,
    program: Path,
    overrides: Mapping[str, Any],
    base: Settings,
    arguments: Sequence[str] = (),
) -> Task:
    """Return a task that scores a program, which is a file or a folder and needs no markers."""
    program = program.resolve()
    if not program.is_dir():
        files = {"initial_program.py": read_exact(program.parent, program.name)}
    elif not (files := program_files(program, evaluator.resolve())):
        raise InputError(f"{program} has no program. Put an initial_program.py there.")
    task = Task(name=program.stem, files=files, settings=with_options(base, overrides))
    return with_script(task, evaluator, arguments)
