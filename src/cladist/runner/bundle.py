"""A folder that lets anyone check an experiment's constructions, without Cladist."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from cladist.core.constructions import DOCUMENT
from cladist.core.errors import InputError
from cladist.core.task import Task
from cladist.problems import catalog as problems
from cladist.report.folder import ARTIFACTS, write_files
from cladist.runner.catalogs import size_folder
from cladist.runner.prepare import edited_file
from cladist.wire.resources import Json

if TYPE_CHECKING:
    from cladist.runner.catalogs import AnyCatalog

_SCRIPT = Path(__file__).parents[1] / "tasks" / "templates" / "verify.py"
_OF_THE_RUN = ("experiment", "objective", "programs", "trials", "model_calls", "cost_usd")


def write_bundle(catalog: "AnyCatalog", reference: str, folder: Path) -> list[str]:
    """Write the objects, the task's evaluator and the provenance. Return the objects' paths."""
    experiment = catalog.experiment(reference)
    rows = [row for row in catalog.constructions(reference) if row["files"]]
    if not rows:
        raise InputError(f"{reference} has no verified construction. See docs/constructions.md.")
    contents, listed = _evaluator(catalog, experiment), []
    for row in rows:
        place = f"{size_folder(row['params'])}/".removeprefix(f"{ARTIFACTS}/").lstrip("/")
        files = {place + name: text.encode() for name, text in row.pop("files").items()}
        code = {} if row["given"] else catalog.files(row["program"])[0]
        contents |= files | {f"{place}program/{name}": text.encode() for name, text in code.items()}
        digest = sha256(files[place + DOCUMENT]).hexdigest()
        found = {"file": place + DOCUMENT, "sha256": digest}
        listed.append(found | row | {"lineage": _lineage(catalog, row["program"])})
    provenance = {
        "task": experiment["config"].get("title"),
        "cladist": version("cladist"),
        "started": experiment.get("createTime"),
        "exported": datetime.now(UTC).isoformat(timespec="seconds"),
        **{name: experiment["summary"][name] for name in (*_OF_THE_RUN, "elapsed_s")},
        "constructions": listed,
    }
    contents["provenance.json"] = json.dumps(provenance, indent=2).encode()
    contents["verify.py"] = _SCRIPT.read_bytes()
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder.")
        write_files(folder, contents)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another.") from None
    return [str(each["file"]) for each in listed]


def _evaluator(catalog: "AnyCatalog", experiment: Json) -> dict[str, bytes]:
    """Return the task's Python files and its evaluator's data."""
    where, title = catalog.layout(experiment["id"])["folder"], experiment["config"].get("title")
    if title in problems.names() and (not where or Path(where) == problems.folder(title).resolve()):
        sources = problems.sources(title)
    elif where and Path(where, "evaluator.py").is_file():
        root = Path(where)
        found = [*root.glob("*.py"), *root.glob("[!.]*/*.py"), *root.glob("problem.md")]
        found += _data(catalog.task(experiment["id"]), found)
        sources = {path: path.relative_to(root) for path in found}
    else:
        raise InputError("The task's evaluator is not on this machine. Export where the run began.")
    return {f"task/{target}": path.read_bytes() for path, target in sources.items()}


def _data(task: Task | None, code: Sequence[Path]) -> list[Path]:
    """Return the evaluator's further files. Refuse any that are not those that judged the run."""
    if task is None or task.folder is None:
        return []
    if edited := edited_file(task):
        raise InputError(
            f"{edited} has changed since the objects were verified. Restore it, or have them "
            "verified again: ae experiment resume EXP --rescore"
        )
    names = (name for name in task.fingerprints if not Path(name).is_absolute())
    return [path for name in names if (path := task.folder / name).is_file() and path not in code]


def _lineage(catalog: "AnyCatalog", program: str) -> list[Json]:
    """Return the finder, and each program before it back to one that a model or the user wrote."""
    steps: list[Json] = []
    while True:
        found = catalog.program(program)
        steps.append({name: found[name] for name in ("id", "origin", "model")})
        parents = found.get("parentPrograms")
        if found["model"] or not parents:
            return steps
        program = parents[0]
