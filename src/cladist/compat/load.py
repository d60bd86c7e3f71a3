"""From a task in any format, ours or another tool's, to a Task."""

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from cladist.compat.formats import algotune, google_callback, google_script, openevolve, shinka
from cladist.compat.formats.naming import CONFIG_FOLDERS
from cladist.core.errors import InputError
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.tasks.files import find, read_text
from cladist.tasks.load import DEFAULTS, TaskReading, load_folder, locate

_FORMATS = (algotune, google_script, google_callback, shinka, openevolve)


def load_task(target: str | Path, overrides: Mapping[str, Any], base: Settings = DEFAULTS) -> Task:
    """Read a folder, a built-in problem or another tool's config, driver or evaluator.

    The task's settings lie over ``base``, and ``overrides`` over both.
    """
    path = Path(os.path.realpath(os.path.expanduser(target)))  # noqa: PTH111
    if os.path.isfile(path) and path.suffix.lower() in (".yaml", ".yml", ".py"):  # noqa: PTH113
        nested = path.parent.name in (*CONFIG_FOLDERS, "evaluator", "scripts")
        root, chosen = path.parents[nested], path
    else:
        root, chosen = locate(target), None
    return load_folder(root, overrides, base, partial(_import, root, chosen))


def _import(root: Path, chosen: Path | None) -> TaskReading | None:
    """Return the folder as another tool's task, if it is one."""
    script = find(root, "evaluator.py")
    ours = script and re.search(r"^\s*(from|import) +cladist\b", read_text(root, script), re.M)
    readings = () if ours else (form.read(root, chosen) for form in _FORMATS)
    reading = next(filter(None, readings), None)
    if chosen and not (reading and chosen in reading.sources):
        if chosen.suffix.lower() == ".py":
            raise InputError(f"{chosen} is a file, and a task is a folder. Give {root} instead.")
        raise InputError(f"{chosen} is no config of a task beside it. Give the task's folder.")
    return reading
