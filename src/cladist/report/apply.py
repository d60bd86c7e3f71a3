"""Writes the best program into the user's own files."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from cladist.core.errors import InputError
from cladist.core.task import Task
from cladist.problems import catalog
from cladist.store.experiment_store import ExperimentStore


def apply_best(records: ExperimentStore) -> list[Path]:
    """Change every file that the best program changes, or none. Return those that were written."""
    task, experiment = records.task(), records.experiment()
    best = records.history.best(experiment)
    if best is None or best.number == 0:
        raise InputError(
            "There is nothing to apply: no program proved better than the initial one."
        )
    root = _folder(task, experiment.nickname)
    before, after = (task.as_saved(each.files) for each in (records.history.entry(0), best))
    try:
        edits = {root / name: text for name, text in after.items() if text != before.get(name)}
        now = {path: path.read_bytes() if path.is_file() else None for path in edits}
        pending = {path: text for path, text in edits.items() if now[path] != text.encode()}
        known = {root / name: text.encode() for name, text in before.items()}
        if changed := [str(path) for path in pending if now[path] != known.get(path, b"")]:
            raise InputError(
                f"{', '.join(changed)} changed since the run began, so nothing was applied. "
                f"To merge what still fits: ae results patch {experiment.nickname} | "
                "git apply --reject"
            )
        _write(pending)
    except OSError as error:
        raise InputError(f"Cannot apply the change to {root}: {error}.") from None
    return list(pending)


def _folder(task: Task, nickname: str) -> Path:
    if task.checkout:
        return task.checkout.root
    if task.scorer is None or task.scorer.root.is_relative_to(catalog.ROOT.resolve()):
        raise InputError(f"{nickname} has no folder of yours. See: ae results patch {nickname}")
    return task.scorer.root


def _write(texts: dict[Path, str]) -> None:
    """Replace files only once all are written, so that a full disk cuts none short."""
    with ExitStack() as stack:
        drafts = {}
        for path, text in texts.items():
            real = path.resolve()
            draft = Path(stack.enter_context(TemporaryDirectory(dir=real.parent)), real.name)
            draft.write_bytes(text.encode())
            shutil.copymode(real, draft)
            drafts[draft] = real
        for draft, real in drafts.items():
            draft.replace(real)
