"""What the adapters share. They run in the user's interpreter, on the standard library alone."""

from __future__ import annotations

import ast
import inspect
import json
import os
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

from cladist.evaluate.child.faults import Failure, Invalid

ROOT = Path(os.environ["CLADIST_TASK"])
PARAMS: dict[str, Any] = json.loads(os.environ["CLADIST_PARAMS"])
OPTIONS: dict[str, Any] = PARAMS.pop("_adapter")
_LACKING = re.compile(r"No module named|(executable|command) not found|No such file or directory")
_loaded: list[Any] = []


def once(load: Callable[[], Any]) -> Any:
    """Load the evaluator once, so that an initial program that it imports stays its baseline."""
    if not _loaded:
        _loaded.append(load())
    return _loaded[0]


def pin_shim(module: str) -> None:
    """Import our stand-in now, before an evaluator can put the tool's checkout on the path.

    The stand-ins are namespace packages, so a tool that is installed comes before them.
    """
    spec = find_spec(module.partition(".")[0])
    if spec is not None and spec.origin is None:
        import_module(module)


def preload(script: Path, *, strict: bool) -> None:
    """Import the libraries that a script names, so that no candidate waits for them."""
    for node in ast.parse(script.read_bytes(), script).body:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for name in [getattr(node, "module", None) or alias.name for alias in node.names]:
                _preload(name, script.parent, strict)
        elif any(word in ast.unparse(node) for word in ("sys.path", "environ[", "setdefault")):
            return  # later imports depend on it


def _preload(name: str, home: Path, strict: bool) -> None:
    top = name.partition(".")[0]
    own = (home / top).exists() or (home / f"{top}.py").exists()
    if not own and (strict or find_spec(top)):
        import_module(name)


def set_apart(program_path: str, name: str) -> str:
    """Move the candidate to a name of its own, and leave its old one to the initial program."""
    path = Path(program_path)
    moved = path.replace(path.with_name(name))
    if moved != path:
        path.symlink_to(ROOT / path.resolve().relative_to(Path.cwd()))
    return str(moved)


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    return import_module("asyncio").run(result) if inspect.iscoroutine(result) else result


def run_script(script: Path, arguments: list[str], output: Path) -> Any:
    """Run a script as the main program, and return the JSON that it wrote, however it ended."""
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.parent))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except (Exception, SystemExit) as error:
        if _came_from_the_program(error, script):
            raise  # it may have written the result itself
        if not output.exists() and not isinstance(error, SystemExit):
            raise
    if output.exists() and not output.stat().st_size:
        import_module("gc").collect()  # a file left open is written as its script's globals go
    if not output.exists():
        raise Failure(f"{script.name} ended without writing {output.name}.")
    return json.loads(output.read_bytes())


def _came_from_the_program(error: BaseException, script: Path) -> bool:
    files = {Path(step.filename) for step in traceback.extract_tb(error.__traceback__)} - {script}
    return any(file.is_file() and Path.cwd() in file.resolve().parents for file in files)


def as_flags(values: Mapping[str, Any]) -> list[str]:
    return [word for key, value in values.items() for word in (f"--{key}", str(value))]


def from_google(scores: Any, insights: Any) -> dict[str, Any]:
    """Return the result that Google's lists of scores and insights stand for."""
    texts: dict[str, str] = {}
    for insight in insights or ():
        label = str(insight["label"])
        texts[label] = "\n".join(filter(None, (texts.get(label), str(insight["text"]))))
    metrics = {str(entry["metric"]): entry.get("score") for entry in scores or ()}
    return (metrics or {"score": None}) | {"artifacts": texts}


def reject(reason: str, insights: Mapping[str, Any]) -> NoReturn:
    """Fail the program for an error that its evaluator caught."""
    for label, text in insights.items():
        if isinstance(text, str) and text != reason:
            print(f"{label}: {text}")
    # A missing package, tool or file is no verdict on a program: at the start, it stops the run.
    raise (Failure if _LACKING.search(reason) else Invalid)(reason)
