"""What ``evolve`` returns."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from cladist.report.answer import Answer, answer_of
from cladist.report.summary import Summary
from cladist.runner.runs import Ended


@dataclass(frozen=True)
class Result(Summary):
    """The summary of a run, and its best program."""

    files: dict[str, str] = field(default_factory=dict, repr=False)
    """The best program, by path."""
    artifacts: dict[str, bytes] = field(default_factory=dict, repr=False)
    """What the evaluator saved for the best program, by name."""
    source: str = field(default="", repr=False)
    """The improved function, or else the text of the best program's main file."""
    folder: Path | None = field(default=None, repr=False)
    """Where the best program and its artifacts have been written."""
    _answer: Answer | None = field(default=None, repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        """Return the summary, as ``ae run --json`` prints it."""
        everything = super().to_json()
        return {each.name: everything[each.name] for each in fields(Summary)}

    def _repr_html_(self) -> str | None:
        """Show a notebook the verdict, the curve and the diff."""
        from cladist.report.render import render  # Jinja is slow to import

        return render("notebook.html", answer=self._answer) if self._answer else None


def result_of(ended: Ended) -> Result:
    records = ended.records
    answer = answer_of(records)
    summary: dict[str, Any] = vars(answer.summary) | {"_answer": answer, "folder": ended.folder}
    if answer.best is None:
        return Result(**summary)
    files, artifacts = dict(answer.after), records.history.artifacts(answer.best)
    return Result(**summary, files=files, artifacts=artifacts, source=next(iter(files.values())))
