"""A task: what evolves, how it is scored, and what the model is told."""

from collections.abc import Collection
from pathlib import Path

from cladist.core.scoring import choose_objective
from cladist.core.settings import Settings
from cladist.core.settings.base import Section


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


class Task(Section):
    name: str
    files: dict[str, str]
    """The initial program, byte for byte as UTF-8. The first file is the main one."""
    scorer: Scorer | None = None
    """None where only remote workers can evaluate."""
    problem: str = ""
    context: dict[str, str] = {}
    """Read-only texts for the prompt, by title, the most useful first."""
    descriptions: dict[str, str] = {}
    """What the program's files are for, by path."""
    starts: tuple[dict[str, str], ...] = ()
    """Further initial programs."""
    notices: tuple[str, ...] = ()
    """What the user should know about how the task was read."""
    settings: Settings = Settings()

    def choose_objective(self, metrics: Collection[str]) -> str | None:
        """Return the metric to maximise, given the initial program's, or None if it is unclear."""
        chosen = choose_objective(metrics, self.settings.objective)
        if chosen is None and self.scorer and self.scorer.first_metric:
            return next(iter(metrics), None)
        return chosen
