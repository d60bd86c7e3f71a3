"""From a folder, or a built-in problem's name, to a Task."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from cladist.core.errors import InputError
from cladist.core.settings import Settings
from cladist.core.task import Scorer, Task
from cladist.problems import catalog
from cladist.tasks.config import with_changes, with_config
from cladist.tasks.files import expand, find, read_files, read_text
from cladist.tasks.native import check_markers, find_program, read_start
from cladist.tasks.needs import with_needs

_DEFAULTS = Settings()


def load_task(target: str | Path, overrides: Mapping[str, Any], base: Settings = _DEFAULTS) -> Task:
    """Read a task. Its settings lie over ``base``, and ``overrides`` over both."""
    root = _folder(target)
    settings = with_changes(with_config(base, root), overrides, "the options", Path.cwd())
    script = find(root, "evaluator.py")
    if script is None:
        raise InputError(f"{root} has no evaluator.py.")
    found = find_program(root, settings.program)
    files = with_needs(root, read_files(root, found.program), script)
    check_markers(root, files)
    starts = [
        files | read_start(root, name, files) for name in settings.program.starts or found.starts
    ]
    problem = find(root, "problem.md")
    context = expand(root, settings.program.context, "program.context")
    return Task(
        name=root.name,
        files=files,
        scorer=Scorer(
            root=root,
            script=script,
            import_paths=(catalog.ROOT,) if root.parent == catalog.ROOT.resolve() else (),
        ),
        problem=read_text(root, problem).strip() if problem else "",
        context={name: read_text(root, name) for name in context},
        descriptions=settings.program.descriptions,
        starts=tuple(starts),
        settings=settings,
    )


def _folder(target: str | Path) -> Path:
    path = Path(os.path.realpath(os.path.expanduser(target)))  # noqa: PTH111
    builtin = isinstance(target, str) and target in catalog.names()
    if builtin and not find(path, "evaluator.py"):
        return catalog.folder(str(target)).resolve()
    if os.path.isdir(path):  # noqa: PTH112
        return path
    if os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{target} is a file, and a task is a folder. Give {path.parent} instead.")
    close = get_close_matches(str(target), catalog.names(), n=1)
    cure = f"Did you mean {close[0]}?" if close else "`ae problems list` shows the built-in ones."
    raise InputError(f'There is no folder or built-in problem "{target}". {cure}')
