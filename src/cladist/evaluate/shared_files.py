"""The files of a task's folder that a candidate keeps when it runs apart from the evaluator."""

import os
import re
from itertools import islice
from pathlib import Path

from cladist.core.task import Task

_IMPORTED = re.compile(r"\b(?:from|import)[ \t]+([\w., \t]+)|(\w+)\.py\b")
_FILE_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)+")
_MOST_FOLDERS = 2000
_MOST_BYTES = 200 * 2**20


def shared_files(task: Task) -> list[str]:
    """Return the modules that the initial program or the problem names, and the data they name."""
    if task.scorer is None:
        return []
    root, options = task.scorer.root, task.settings.params.get("_adapter")
    named = (
        [options.get(key) for key in ("evaluator", "script")] if isinstance(options, dict) else []
    )
    hidden = {
        task.scorer.script,
        *(root / str(name) for name in named),
        *map(root.joinpath, task.files),
    }
    left = {path for path in _files(root) if path not in hidden}
    shared: list[Path] = []
    texts = [(task.problem, False), *((text, True) for text in task.files.values())]
    for text, is_code in texts:
        modules = {
            word for pair in _IMPORTED.findall(text) for word in re.findall(r"\w+", " ".join(pair))
        }
        data = set(_FILE_NAME.findall(text)) if is_code else set()
        for path in sorted(left):
            if (
                _is_named(path.relative_to(root), modules)
                if path.suffix == ".py"
                else path.name in data
            ):
                left.remove(path)
                if path.stat().st_size <= _MOST_BYTES:
                    shared.append(path)
                    if path.suffix == ".py":
                        texts.append((path.read_text(errors="replace"), True))
    return [path.relative_to(root).as_posix() for path in shared]


def _is_named(path: Path, modules: set[str]) -> bool:
    return (path.parent.name if path.stem == "__init__" else path.stem) in modules


def _files(root: Path) -> list[Path]:
    found = []
    for top, folders, names in islice(os.walk(root), _MOST_FOLDERS):
        folders[:] = [
            it for it in folders if it[0] != "." and not Path(top, it, "pyvenv.cfg").exists()
        ]
        found += [path for name in names if name[0] != "." and (path := Path(top, name)).is_file()]
    return found
