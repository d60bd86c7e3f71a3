"""Whether a task's result is a construction, and the records that it is measured against."""

import ast
from contextlib import suppress
from pathlib import Path

from cladist.core.errors import InputError
from cladist.core.task import Task
from cladist.evaluate.child.constructing import VERIFIER
from cladist.problems import catalog, records
from cladist.tasks.files import find, plain_text, read_text


def with_constructions(task: Task) -> Task:
    """Read both from the task's folder, as it is now."""
    if task.scorer is None or task.checkout:
        return task
    names = _names(task.scorer.script)
    if VERIFIER not in names or "evaluate" in names:
        return task.model_copy(update={"constructs": False, "records": ()})
    root, entries = task.scorer.root, []
    if root.parent == catalog.ROOT.resolve():
        entries = records.entries(root.name)
        if task.settings.objective != catalog.entry(root.name).objective:
            entries = []
    elif path := find(root, "records.toml"):
        try:
            entries = records.read(plain_text(read_text(root, path)))
        except ValueError as error:
            raise InputError(f"Cannot use {path}. {error}") from None
    return task.model_copy(update={"constructs": True, "records": tuple(entries)})


def _names(script: Path) -> set[str]:
    """Return what a script defines or imports. Loading it tells of any fault in it."""
    names = set()
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.parse(script.read_bytes()).body:
            if isinstance(node, ast.FunctionDef):
                names.add(node.name)
            elif isinstance(node, ast.ImportFrom):
                names |= {each.asname or each.name for each in node.names}
            elif isinstance(node, ast.Assign):
                parts = (part for target in node.targets for part in ast.walk(target))
                names |= {part.id for part in parts if isinstance(part, ast.Name)}
    return names
