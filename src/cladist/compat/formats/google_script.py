"""The tasks of Google's command line: a script that writes the scores to a file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cladist.compat.formats.reading import adapter, recognised
from cladist.core.task import Scorer
from cladist.tasks.discover import is_other_file
from cladist.tasks.files import find, matching, read_files, read_text
from cladist.tasks.load import TaskReading


def read(root: Path, chosen: Path | None) -> TaskReading | None:
    script = find(root, "evaluator.py")
    code = read_text(root, script) if script else ""
    if script is None or not re.search(r"program[-_](dir|file)", code):
        return None
    if not re.search(r"""["']--output-file|DEFINE_\w+\(\s*["']output.file""", code):
        return None
    scorer, settings = script_scorer(script)
    files = program_files(root, script)
    problem = find(root, "problem_description.md")
    return TaskReading(
        scorer=scorer,
        files=files,
        problem=read_text(root, problem) if problem else "",
        settings=settings,
        notices=[
            recognised("a Google script", *files, script.name, problem.name if problem else "")
        ],
    )


def script_scorer(script: Path, arguments: Sequence[str] = ()) -> tuple[Scorer, dict[str, Any]]:
    """Return the scorer for an evaluator script, and the settings that it needs."""
    code = read_text(script.parent, script.name)
    options = {
        "evaluator": script.name,
        "arguments": list(arguments),
        "by_file": "input-program-file" in code and "--program-dir" not in code,
    }
    scorer = adapter("google_script", script.parent, first_metric=True)
    return scorer, {"params": {"_adapter": options}}


def program_files(folder: Path, script: Path) -> dict[str, str]:
    """Return the Python files at the top of a folder, ``initial_program.py`` first."""
    names = [
        path.name
        for path in matching(folder, "[!.]*.py")
        if path != script and path.name != "setup.py" and not is_other_file(path.name)
    ]
    return read_files(folder, sorted(names, key=lambda name: name.lower() != "initial_program.py"))
