"""AlgoTune's tasks: a class that makes problems, solves them and checks a solution."""

import ast
import json
from contextlib import suppress
from pathlib import Path

from cladist.compat.formats.reading import adapter, recognised
from cladist.core.errors import InputError
from cladist.source.blocks import split_lines
from cladist.tasks.files import find, matching, plain_text, read_text
from cladist.tasks.load import TaskReading

_HARNESS = "AlgoTuneTasks.base"
_PROBLEM = """{description}

Make `Solver.solve(problem)` as fast as you can. The score, `speedup`, is the reference's time \
over yours, on new problems of one size. Importing the file, making the `Solver` and a first \
call are not timed, so compile there. Return plain, fully computed values, and remember no answer.

Each answer must pass this check, in which `self.solve` is the reference:

```python
{checker}
```"""


def read(root: Path, chosen: Path | None) -> TaskReading | None:
    script = next((it for it in matching(root, "*.py") if it.stem == root.name), None)
    code = plain_text(read_text(root, script)) if script else ""
    if script is None or _HARNESS not in code:
        return None
    try:
        module = ast.parse(code)
    except SyntaxError as error:
        raise InputError(f"{script} is not Python that can be parsed here: {error}.") from None
    classes = (node for node in module.body if isinstance(node, ast.ClassDef))
    task = next(
        (it for it in classes if "register_task" in str([*map(ast.unparse, it.decorator_list)])),
        None,
    )
    if task is None:
        return None
    lines, description = split_lines(code), find(root, "description.txt")
    checker = "".join(
        "".join(lines[_span(node)])
        for node in task.body
        if getattr(node, "name", "") == "is_solution"
    )
    text = read_text(root, description).strip() if description else ""
    size = _published_size(root)
    return TaskReading(
        scorer=adapter("algotune", root),
        files={"solver.py": _solver(lines, module, task)},
        problem=_PROBLEM.format(description=text, checker=checker.rstrip()).strip(),
        settings={
            "objective": "speedup",
            "params": {
                "_adapter": {"script": script.name, "task": task.name},
                "instances": 5,
                **size,
            },
            "search": {"tune": False},  # its constants are tolerances and sizes
        },
        notices=[recognised("an AlgoTune", script.name, *(f"n = {it}" for it in size.values()))],
        sources=[script],
    )


def _span(node: ast.stmt) -> slice:
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
    return slice(first - 1, node.end_lineno)


def _solver(lines: list[str], module: ast.Module, task: ast.ClassDef) -> str:
    """Return the task's file with its class as ``Solver``, less what only the harness needs."""
    methods = {node.name: node for node in task.body if isinstance(node, ast.FunctionDef)}
    needed = {name for name in methods if name == "solve" or name.startswith("__")}
    for _ in methods:
        used = (node for name in needed for node in ast.walk(methods[name]))
        needed |= {node.attr for node in used if isinstance(node, ast.Attribute)} & methods.keys()
    gone: list[ast.stmt] = [node for name, node in methods.items() if name not in needed]
    gone += [node for node in module.body if getattr(node, "module", None) == _HARNESS]
    kept = list(lines)
    for span in map(_span, gone):
        blank_above = span.start > 0 and not kept[span.start - 1].strip()
        for at in range(span.start - blank_above, span.stop):
            kept[at] = ""
    header = slice(_span(task).start, max(it.end_lineno or 0 for it in task.bases))
    kept[header] = ["class Solver:\n"]
    text = "".join(kept)
    return f"{text}\n\n{task.name} = Solver\n" if f"{task.name}." in text else text


def _published_size(root: Path) -> dict[str, int]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        sizes = json.loads((root.parent.parent / "reports/generation.json").read_bytes())
        return {"n": int(sizes[root.name]["n"])}
    return {}
