"""A task: what evolves, how it is scored, and what the model is told."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from cladist.core.scoring import choose_objective
from cladist.core.settings import Settings
from cladist.core.settings.base import Section

# A marker's line. The last one of a file with no final newline takes the ending before it.
_ADDED = re.compile(
    r"(?:\r\n|\r|\n)[^\r\n]*EVOLVE-BLOCK-END[^\r\n]*\Z"
    r"|(?<![^\r\n\ufeff])[^\r\n\ufeff]*EVOLVE-BLOCK-(?:START|END)[^\r\n]*(?:\r\n|\r|\n)"
)


class Scorer(Section):
    """Where the harness finds the evaluator. Other tools' formats come as adapters."""

    root: Path
    """The task's folder, which the evaluator may read."""
    script: Path
    """The Python file that defines ``score`` or ``evaluate``."""
    import_paths: tuple[Path, ...] = ()
    """Folders that the evaluator may import from, besides the script's own."""
    first_metric: bool = False
    """Whether the first metric is the objective where no rule names one, as in Google's formats."""


class Checkout(Section):
    """The user's own tree, in a repository's task. ``Scorer.root`` is a snapshot of it."""

    root: Path
    prefix: str = ""
    """Its path from the top of the Git repository, which patches need."""
    imports: tuple[str, ...] = ()
    """The folders in it from which the evolving modules are imported."""


class Task(Section):
    name: str
    files: dict[str, str]
    """The initial program, byte for byte as UTF-8. The first file is the main one."""
    scorer: Scorer | None = None
    """None where only remote workers can evaluate."""
    checkout: Checkout | None = None
    problem: str = ""
    context: dict[str, str] = {}
    """Read-only texts for the prompt, by title, the most useful first."""
    descriptions: dict[str, str] = {}
    """What the program's files are for, by path."""
    starts: tuple[dict[str, str], ...] = ()
    """Further initial programs."""
    unmarked: tuple[str, ...] = ()
    """The files whose markers are ours, not the user's."""
    notices: tuple[str, ...] = ()
    """What the user should know about how the task was read."""
    settings: Settings = Settings()

    def with_settings(self, settings: Settings) -> "Task":
        return self.model_copy(update={"settings": settings})

    def choose_objective(self, metrics: Collection[str]) -> str | None:
        """Return the metric to maximise, given the initial program's, or None if it is unclear."""
        chosen = choose_objective(metrics, self.settings.objective)
        if chosen is None and self.scorer and self.scorer.first_metric:
            return next(iter(metrics), None)
        return chosen

    def as_saved(self, files: Mapping[str, str]) -> dict[str, str]:
        """Return a program's files without the markers that we added."""
        return {
            path: _ADDED.sub("", text) if path in self.unmarked else text
            for path, text in files.items()
        }
