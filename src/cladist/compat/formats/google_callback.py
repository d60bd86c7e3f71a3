"""The tasks of Google's Python library: a driver that hands a callback to an experiment."""

import ast
import re
from pathlib import Path

from cladist.compat.formats.naming import Statement, coded_statement
from cladist.compat.formats.reading import adapter, recognised
from cladist.compat.formats.script import Script, entries
from cladist.core.errors import InputError
from cladist.tasks.discover import main_file
from cladist.tasks.excerpt import needed_statements
from cladist.tasks.files import (
    MAX_FILE_BYTES,
    find,
    inside,
    matching,
    read_exact,
    read_text,
    relative,
)
from cladist.tasks.load import TaskReading

_EXPERIMENT = "AlphaEvolveExperiment"


def read(root: Path, chosen: Path | None) -> TaskReading | None:
    driver = _driver(root)
    if driver is not None:
        source, callback = _callback_of_driver(driver)
        script = driver.path
    elif found := _lone_callback(root):
        script, callback = found
        source = f"from .{script.stem} import {callback}"
    else:
        return None
    files, paths = _seed(root, script.parent, driver)
    options = {
        "script": relative(root, script),
        "source": source,
        "callback": callback,
        "metric": _seed_metric(driver) if driver else "",
        "paths": [list(pair) for pair in paths.items()],
    }
    notices = [recognised("a Google callback", *files, f"the callback {callback}")]
    if driver is not None:
        notices.append(
            f"{relative(root, script)} was read, not run. Its models and run settings are ignored."
        )
    statement = _statement(root, driver)
    return TaskReading(
        scorer=adapter("google_callback", root, first_metric=True),
        files=files,
        problem=statement.text,
        problem_fault=statement.fault,
        settings={"params": {"_adapter": options}},
        notices=[*notices, *statement.notices],
    )


def _driver(root: Path) -> Script | None:
    for path in matching(root / "src", "[!.]*.py") + matching(root, "[!.]*.py"):
        if path.name.startswith("test_") or path.is_symlink():
            continue
        with path.open("rb") as file:
            if f"{_EXPERIMENT}(".encode() in file.read(MAX_FILE_BYTES):
                return Script(root, path)
    return None


def _callback_of_driver(driver: Script) -> tuple[str, str]:
    """Return the statements that make the callback, and the expression that names it."""
    for call in ast.walk(driver.tree):
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith(_EXPERIMENT):
            named = [word.value for word in call.keywords if word.arg == "evaluator_function"]
            for callback in named or call.args[1:2]:
                needed = needed_statements(_leading_to(driver.tree.body, call), callback)
                return "\n".join(map(ast.unparse, needed)), ast.unparse(callback)
    raise InputError(f"{driver.path} gives {_EXPERIMENT} no evaluator_function.")


def _leading_to(body: list[ast.stmt], call: ast.Call) -> list[ast.stmt]:
    """Return the statements around the call, as if the function that holds it were inlined."""
    for index, statement in enumerate(body):
        if call in ast.walk(statement):
            inner = _leading_to(getattr(statement, "body", []), call)
            runs_later = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef)
            rest = [other for other in body[index + 1 :] if not isinstance(other, ast.If)]
            return body[:index] + (rest if runs_later else []) + inner
    return []


def _lone_callback(root: Path) -> tuple[Path, str] | None:
    script = find(root / "src", "evaluate.py") or find(root, "evaluate.py")
    if script is None or find(root, "evaluator.py"):
        return None
    for node in reversed(Script(root, script).tree.body):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            required = len(node.args.args) - len(node.args.defaults)
            if required == 1 and re.search(r"'content'.*'files'", ast.unparse(node)):
                return script, node.name
    return None


def _seed(root: Path, home: Path, driver: Script | None) -> tuple[dict[str, str], dict[str, str]]:
    """Return the program's files, and the path by which the callback knows each."""
    files: dict[str, str] = {}
    paths: dict[str, str] = {}
    usual = main_file(home, "program", "initial_program") or main_file(root / "src", "program")
    for node in ast.walk(driver.tree) if driver else ():
        entry = entries(node) if isinstance(node, ast.Dict) else {}
        if not (driver and "path" in entry and "content" in entry):
            continue
        path = driver.text(entry["path"])
        if not path or path in paths.values():
            continue
        places = (folder / path for folder in (home, root / "src", root))
        found = next((place for place in places if place.is_file() and place != driver.path), None)
        inline = driver.text(entry["content"])
        if "EVOLVE-BLOCK-START" in inline and not driver.files_read:
            name = relative(root, inside(root, path))
            files[name], paths[name] = inline, path
        elif found := found or (None if files else usual):
            name = relative(root, inside(root, found))
            files[name], paths[name] = read_exact(root, name), path
    if not files and usual:
        files[relative(root, usual)] = read_exact(root, usual)
        paths[relative(root, usual)] = usual.name
    return files, paths


def _seed_metric(driver: Script) -> str:
    for evaluation in driver.given("evaluation"):
        for node in ast.walk(evaluation):
            if isinstance(node, ast.Dict) and (metric := entries(node).get("metric")):
                return driver.text(metric)
    return ""


def _statement(root: Path, driver: Script | None) -> Statement:
    keys = ("problem_description", "problemDescription")
    coded = (
        next(filter(None, (coded_statement(driver, key) for key in keys)), None) if driver else None
    )
    if coded and not coded.fault:
        return coded
    path = find(root, "instructions.md", "problem_description.md")
    return Statement(read_text(root, path)) if path else coded or Statement()
