"""``ae profile``."""

from cladist.cli import output
from cladist.cli.options import EvaluationFlags, RepositoryFlags, TaskName, changes
from cladist.compat.load import load_task
from cladist.core.errors import InputError
from cladist.core.home import user_settings
from cladist.core.settings import merge
from cladist.tasks.repository.snapshot import find_hot_spots


def profile(
    task: TaskName,
    /,
    *,
    repository: RepositoryFlags | None = None,
    evaluation: EvaluationFlags | None = None,
) -> None:
    """Show where a repository's benchmark spends its time. No model is called."""
    given = merge(changes(repository, evaluation), {"repository": {"evolve": []}})
    loaded = load_task(task, given, user_settings())
    if loaded.checkout is None:
        raise InputError('Name what to profile, as in: ae profile . --benchmark "python bench.py"')
    spots = find_hot_spots(loaded)
    targets = [
        {
            **vars(it),
            "lines": [{"line": at, "share": share} for at, share in it.lines],
            "why": str(it),
        }
        for it in spots
    ]
    output.result({"targets": targets}, "\n".join(map(str, spots)))
