"""A task from a Python function or class, and a function that scores it."""

import ast
import inspect
import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path, PurePath
from types import FunctionType
from typing import Any

from cladist.core.errors import InputError
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.source.blocks import END, START, has_marker, split_lines
from cladist.tasks.carry import Carrier
from cladist.tasks.load import load_folder

_PROGRAM = "initial_program.py"
_SCORING = "cladist_scoring.py"
_PICKLED_PATH = re.compile(r"  # PosixPath\('([^']+)")
_EVALUATOR = '''"""Hands the scorer a stand-in that runs the candidate in its own process."""

from functools import partial

from cladist_scoring import {scorer} as scorer

import cladist


def score(program: cladist.Candidate):
    candidate = partial(program.{method}, {name!r})
    for member in ("params", "seed", "carried", "note", "save"):
        setattr(candidate, member, getattr(program, member))
    try:
        return scorer(candidate)
    except AssertionError as error:
        raise cladist.Invalid(str(error) or "An assertion of the scorer failed.") from error
'''
_PROBLEM = """Improve the {kind} `{name}`, and keep its name and parameters. \
This function receives it and returns its score, which is maximised:

```python
{scorer}
```
"""


def function_task(
    function: Callable[..., Any],
    scorer: Callable[..., Any],
    folder: Path,
    overrides: Mapping[str, Any],
    base: Settings,
) -> Task:
    """Write an ordinary task into a new or empty folder, and load it."""
    target = function if isinstance(function, type) else _plain(function, "The function to evolve")
    judge = _plain(scorer, "The scorer")
    kind, method = ("class", "create") if isinstance(target, type) else ("function", "call")
    name = target.__name__
    if name == "<lambda>":
        raise InputError("A lambda has no lines to evolve. Define the function with def.")
    program, scoring = Carrier(target), Carrier(judge)
    source = program.main if has_marker(program.main) else f"# {START}\n{program.main}\n# {END}"
    files = {
        _PROGRAM: program.module(source),
        _SCORING: scoring.module(scoring.main),
        "evaluator.py": _EVALUATOR.format(scorer=scoring.name, name=name, method=method),
        "problem.md": _PROBLEM.format(kind=kind, name=name, scorer=scoring.main),
        "cladist.toml": f'[program]\nfiles = ["{_PROGRAM}"]\n',
    }
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Give the task a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, origin in (program.modules | scoring.modules).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(origin, folder / path)
    for path, text in files.items():
        (folder / path).write_text(text, encoding="utf-8")
    _link_data(folder, files[_SCORING], judge)
    return load_folder(folder.resolve(), overrides, base).model_copy(update={"name": name})


def _link_data(folder: Path, source: str, owner: FunctionType) -> None:
    """Link to what its texts name in the working folder or beside its own file."""
    script = getattr(sys.modules.get(owner.__module__), "__file__", None)
    homes = [Path.cwd(), *([Path(script).absolute().parent] if script else [])]
    nodes = ast.walk(ast.parse(source))
    texts = {it.value for it in nodes if isinstance(it, ast.Constant) and type(it.value) is str}
    for text in sorted(texts | set(_PICKLED_PATH.findall(source))):
        top = next(iter(PurePath(text).parts), "/")
        home = next((it for it in homes if os.path.lexists(it / top)), None)
        if home and not (top.startswith(("/", ".")) or os.path.lexists(folder / top)):
            (folder / top).symlink_to(home / top)


def is_function_task(task: Task) -> bool:
    return task.scorer is not None and (task.scorer.root / _SCORING).is_file()


def function_source(files: Mapping[str, str]) -> str:
    """Return a program's function, after the imports, constants and helpers that it runs with."""
    return "".join(line for line in split_lines(files[_PROGRAM]) if not has_marker(line))


def _plain(function: Callable[..., Any], role: str) -> FunctionType:
    plain = inspect.unwrap(function)
    if not isinstance(plain, FunctionType) or inspect.iscoroutinefunction(plain):
        raise InputError(f"{role} has to be a plain def, not {function!r:.80}. Wrap it in one.")
    return plain
