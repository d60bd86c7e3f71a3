"""Programs that the user brings: the best of an earlier run, or one added to this one."""

from collections.abc import Mapping
from pathlib import Path

from cladist.core.attempts import Proposal
from cladist.core.errors import InputError
from cladist.core.task import Task
from cladist.source.blocks import bodies, with_bodies
from cladist.store.experiment_store import ExperimentStore
from cladist.store.store import Store
from cladist.tasks.program import read_start


def with_earlier_best(task: Task, store: Store, reference: str) -> Task:
    """Add an earlier experiment's best program as a further initial program."""
    records = store.find(reference)
    best = records.history.best(records.experiment())
    if best is None:
        raise InputError(f"{reference} has no correct program to start from.")
    files = _transplanted(task.files, best.files, f"The best program of {reference}")
    starts = task.starts if files == task.files else (files, *task.starts)
    return task.model_copy(update={"starts": starts})


def add_program(records: ExperimentStore, path: Path) -> int:
    """Queue the user's own version of the program, given as a file or a folder."""
    task, experiment = records.task(), records.experiment()
    if not experiment.attempts:
        raise InputError(f"{experiment.nickname} has not started yet.")
    initial = records.history.entry(0).files
    path = path.resolve()
    files = read_start(path.parent, path.name, dict(initial), bool(task.unmarked))
    proposal = Proposal(files, f"Added by the user, from {path.name}")
    return records.attempts.add(proposal, loose=task.settings.search.near_duplicates)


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
