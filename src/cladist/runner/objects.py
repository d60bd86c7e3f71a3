"""Constructions that the user brings, from a file or from an earlier experiment."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cladist.core.constructions import Assignment, Construction, Handed, label_of, size_of
from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation, Job
from cladist.core.protocols import Evaluator
from cladist.core.task import Task

Document = Mapping[str, Any]
"""The contents of a construction's file."""
OPTIONAL = "_optional"
"""Marks one from an earlier experiment, whose program is of use even if its object is not."""


def names_a_file(start: str) -> bool:
    """An experiment's name has no suffix."""
    return start.lower().endswith((".json", ".gz")) or os.path.isfile(start)  # noqa: PTH113


def read_object(task: Task, name: str) -> Document:
    from cladist.problems.verifiers import files  # NumPy is slow to import

    if not task.constructs:
        raise InputError(
            f"{task.name} cannot start from a construction, since its evaluator has no "
            "verify_construction(construction, params). See docs/constructions.md."
        )
    try:
        found = files.read_json(Path(name).expanduser())
    except files.Unreadable as error:
        raise InputError(str(error)) from None
    is_document = isinstance(found, dict) and found.keys() & {"construction", "parameters"}
    document = found if is_document else {"construction": found}
    if document.get("construction") is None or type(document.get("parameters", {})) is not dict:
        raise InputError(f'{name} must be an object with "parameters" and "construction".')
    return dict(document)


def sized_like(task: Task, document: Document, given: Mapping[str, Any]) -> Task:
    """Return the task with the object's parameters, except those that the user has ``given``."""
    home = task.settings.params
    wanted = {name: it for name, it in _params(task, document).items() if name not in given}
    if task.sizes or not (changed := size_of(wanted, home)):
        return task
    settings = task.settings.updated({"params": changed}, "the construction's file")
    notices = (*task.notices, f"The run takes {label_of(changed)} from the construction's file.")
    return task.model_copy(update={"settings": settings, "notices": notices})


async def with_objects(
    task: Task,
    evaluator: Evaluator,
    first: Evaluation,
    documents: Sequence[Document],
    notify: Callable[[str], object],
) -> Evaluation:
    """Verify the objects, and add them to the initial program's evaluation, or refuse them."""
    found = []
    for document in documents:
        try:
            found.append(await _verified(task, evaluator, document))
        except InputError as error:
            if OPTIONAL not in document:
                raise
            notify(f"Warning: {error} The run goes on without it.")
    for each in found:
        role = "is handed to programs" if each.size and not task.sizes else "is the one to beat"
        where = f" of {label_of(each.size)}" if each.size else ""
        notify(f"The starting construction{where} scores {each.score:.12g}, and {role}.")
    return replace(first, constructions=(*first.constructions, *found))


async def check_sizes(task: Task, evaluator: Evaluator) -> None:
    """Refuse a sweep whose range ends in a size that the problem does not have."""
    for size in (*task.sizes[:1], *task.sizes[-1:]):
        trial = Assignment(size, objects=(Handed(b'{"construction": {}}'),), verify=True)
        error = (await evaluator.evaluate(Job(task.files, assignment=trial))).error or ""
        if error.startswith("WrongParameter: "):
            raise InputError(f"{error.partition(' ')[2]} Narrow the range.")


async def _verified(task: Task, evaluator: Evaluator, document: Document) -> Construction:
    size = size_of(_params(task, document), task.settings.params)
    is_swept = any(size == size_of(each, task.settings.params) for each in task.sizes)
    handed = (Handed(json.dumps({"construction": document["construction"]}).encode()),)
    # A parameter may concern only the search, and then the object is valid here too.
    for tried in [{}, size] if size and not is_swept else [size]:
        assignment = Assignment(tried, objects=handed, verify=True)
        result = await evaluator.evaluate(
            Job(task.files, objective=task.settings.objective, assignment=assignment)
        )
        if result.constructions:
            _check_problem(document, json.loads(result.constructions[0].document))
            return result.constructions[0]
    about = f" It is one of {document['problem']!s:.60}." if "problem" in document else ""
    raise InputError(
        f"The starting construction is not valid for {task.name}.{about} "
        f"{result.error or 'The verifier gave it no score.'}"
    )


def _check_problem(given: Document, saved: Document) -> None:
    theirs, ours = given.get("problem"), saved.get("problem")
    if theirs and ours and theirs != ours:
        raise InputError(
            f"The starting construction is one of {theirs!s:.60}, and this task is {ours}. "
            'To use it all the same, remove "problem" from its file.'
        )


def _params(task: Task, document: Document) -> dict[str, Any]:
    given = document.get("parameters", {})
    return {name: value for name, value in given.items() if name in task.settings.params}
