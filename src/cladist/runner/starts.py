"""Programs that the user brings: the best of an earlier run, or one added to this one."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cladist.client.bodies import files_of
from cladist.core.attempts import Proposal
from cladist.core.constructions import DOCUMENT
from cladist.core.errors import EditError, InputError
from cladist.core.evaluation import Evaluation
from cladist.core.task import Task
from cladist.report.apply import merge
from cladist.runner.objects import OPTIONAL, Document, names_a_file, read_object, sized_like
from cladist.source.blocks import bodies, with_bodies
from cladist.source.editable import may_change, read_copy
from cladist.source.working_copy import program_from
from cladist.store.experiment_store import ExperimentStore
from cladist.tasks.files import read_exact
from cladist.tasks.program import read_start
from cladist.wire.resources import Json

if TYPE_CHECKING:
    from cladist.runner.catalogs import AnyCatalog


@dataclass(frozen=True, slots=True)
class Earlier:
    """The best program of an earlier experiment, and what it hands on."""

    files: Mapping[str, str]
    """Empty where only objects are handed on."""
    artifacts: Mapping[str, bytes] = field(default_factory=dict)
    objects: Sequence[Document] = ()
    replaced: Mapping[str, str] | None = None
    """In a repository, what those files were before. Both are then as they are saved."""

    def fitted(self, task: Task) -> "Earlier":
        """Merge a repository's earlier changes into its snapshot of today."""
        if self.replaced is None:
            return self
        saved = task.as_saved(task.files)
        for path, text in self.files.items():
            was, now = (it and it.encode() for it in (self.replaced.get(path), task.original(path)))
            if (merged := merge(was or None, now or None, text.encode())) is None:
                raise InputError(f"--start-from does not fit: {path} has changed since.")
            saved[path] = merged.decode()
        files = program_from(task.files, saved, task, anywhere=True)
        return Earlier(files if files != task.files else {})


def starting(
    task: Task, catalog: "AnyCatalog", start: str | None, params: Mapping[str, Any] | None
) -> tuple[Task, Earlier | None]:
    """Read ``--start-from``. A file also sets the parameters that are not among ``params``."""
    if not start:
        return task, None
    if not names_a_file(start):
        return task, earlier_best(task, catalog, start)
    document = read_object(task, start)
    return sized_like(task, document, params or {}), Earlier({}, objects=[document])


def earlier_best(task: Task, catalog: "AnyCatalog", reference: str) -> Earlier:
    """Return its objects, and its program unless that would only repeat the task's own."""
    best = catalog.experiment(reference)["summary"]["best_program"]
    if best is None:
        raise InputError(f"{reference} has no correct program to start from.")
    found = files_of(catalog.program(best))
    if task.checkout and found.keys() != task.files.keys():
        return Earlier(catalog.files(best)[0], replaced=catalog.originals(best))
    files = _transplanted(task.files, found, f"The best program of {reference}")
    artifacts = catalog.files(best)[1] if task.settings.evaluation.carry else {}
    objects = _objects(catalog, reference, best) if task.constructs else []
    return Earlier(files if artifacts or files != task.files else {}, artifacts, objects)


def _objects(catalog: "AnyCatalog", reference: str, best: str) -> list[Document]:
    texts = [row["files"].get(DOCUMENT) for row in catalog.constructions(reference)]
    if not any(texts):  # it ran before its task had a verifier
        texts = [catalog.files(best)[1].get(DOCUMENT)]
    found: list[Document] = []
    for text in filter(None, texts):
        with suppress(ValueError, TypeError):  # an evaluator may save anything under that name
            found.append({"construction": None, **json.loads(text), OPTIONAL: True})
    return found


def store_initial_programs(
    records: ExperimentStore, task: Task, first: Evaluation, earlier: Earlier | None = None
) -> None:
    """Store those that are still missing. Only the first comes with its evaluation."""
    second = [earlier] if earlier and earlier.files else []
    starts = [Earlier(task.files), *second, *map(Earlier, task.starts)]
    starts = starts[: task.settings.budget.max_programs]
    own = first.constructions[: DOCUMENT in first.artifacts]
    brought, first = first.constructions[len(own) :], replace(first, constructions=own)
    for number in range(records.experiment().attempts, len(starts)):
        records.attempts.add(
            Proposal(starts[number].files, "The initial program"),
            None if number else first,
            loose=task.settings.search.near_duplicates,
            inputs=starts[number].artifacts,
        )
    if brought:
        records.constructions.bring(brought, program=min(len(second), len(starts) - 1))


def add_program(catalog: "AnyCatalog", reference: str, path: Path) -> Json:
    """Queue the user's own version of the program, given as a file or a folder."""
    experiment = catalog.experiment(reference)
    if "initialAlphaEvolveProgram" not in experiment:
        raise InputError(f"{experiment['nickname']} has not started yet.")
    initial, path = files_of(catalog.program(f"{experiment['id']}-0")), path.resolve()
    task = catalog.task(reference)
    if task and task.checkout:
        files = _from_repository(task, initial, path)
    else:
        bare = bool(catalog.layout(reference)["unmarked"])
        files = read_start(path.parent, path.name, initial, bare)
    return catalog.add(reference, files, f"Added by the user, from {path.name}")


def _from_repository(task: Task, initial: Mapping[str, str], path: Path) -> dict[str, str]:
    """Take a copy's changed source files, or one file in the place of that of its name."""
    assert task.checkout
    saved = task.as_saved(initial)
    if path.is_dir():
        saved |= read_copy(task, path, [name for name in initial if (path / name).is_file()])
    else:
        known = [*initial, *(it for it in task.checkout.manifest.sources if may_change(task, it))]
        named = [it for it in known if path.as_posix().endswith(f"/{it}")]
        named = named or [it for it in known if Path(it).name == path.name] or list(initial)
        saved[named[0]] = read_exact(path.parent, path)
    try:
        return program_from(initial, saved, task)
    except EditError as error:
        raise InputError(str(error)) from None


def _transplanted(into: Mapping[str, str], source: Mapping[str, str], what: str) -> dict[str, str]:
    """Take the blocks alone, so that the task's frozen code is today's."""
    files = dict(into)
    for path, text in into.items():
        if wanted := len(bodies(text)):
            found = bodies(source.get(path, ""))
            if len(found) != wanted:
                raise InputError(
                    f"{what} does not fit this task: {path} needs {wanted} evolve blocks, "
                    f"and has {len(found)} there."
                )
            files[path] = with_bodies(text, found)
    return files
