"""Programs that the user brings: the best of an earlier run, or one added to this one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cladist.client.bodies import files_of
from cladist.core.attempts import Proposal
from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation
from cladist.core.task import Task
from cladist.source.blocks import bodies, with_bodies
from cladist.store.experiment_store import ExperimentStore
from cladist.tasks.program import read_start
from cladist.wire.resources import Json

if TYPE_CHECKING:
    from cladist.runner.catalogs import AnyCatalog


@dataclass(frozen=True, slots=True)
class Earlier:
    """The best program of an earlier experiment, and what it hands on."""

    files: Mapping[str, str]
    artifacts: Mapping[str, bytes] = field(default_factory=dict)


def earlier_best(task: Task, catalog: "AnyCatalog", reference: str) -> Earlier | None:
    """Return a further initial program, unless it would only repeat the task's own."""
    best = catalog.experiment(reference)["summary"]["best_program"]
    if best is None:
        raise InputError(f"{reference} has no correct program to start from.")
    found = files_of(catalog.program(best))
    files = _transplanted(task.files, found, f"The best program of {reference}")
    artifacts = catalog.files(best)[1] if task.settings.evaluation.carry else {}
    return Earlier(files, artifacts) if artifacts or files != task.files else None


def store_initial_programs(
    records: ExperimentStore, task: Task, first: Evaluation, earlier: Earlier | None = None
) -> None:
    """Store those that are still missing. Only the first comes with its evaluation."""
    starts = [Earlier(task.files), *filter(None, [earlier]), *map(Earlier, task.starts)]
    starts = starts[: task.settings.budget.max_programs]
    for number in range(records.experiment().attempts, len(starts)):
        records.attempts.add(
            Proposal(starts[number].files, "The initial program"),
            None if number else first,
            loose=task.settings.search.near_duplicates,
            inputs=starts[number].artifacts,
        )


def add_program(catalog: "AnyCatalog", reference: str, path: Path) -> Json:
    """Queue the user's own version of the program, given as a file or a folder."""
    experiment = catalog.experiment(reference)
    if "initialAlphaEvolveProgram" not in experiment:
        raise InputError(f"{experiment['nickname']} has not started yet.")
    initial, path = files_of(catalog.program(f"{experiment['id']}-0")), path.resolve()
    files = read_start(path.parent, path.name, initial, bool(catalog.layout(reference)["unmarked"]))
    return catalog.add(reference, files, f"Added by the user, from {path.name}")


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
