"""What ``evolve`` returns."""

from dataclasses import dataclass, field, fields
from typing import Any

from cladist.report.summary import Summary, summarise
from cladist.store.ledger import Ledger


@dataclass(frozen=True)
class Result(Summary):
    """The summary of a run, and its best program."""

    files: dict[str, str] = field(default_factory=dict, repr=False)
    """The best program, by path."""
    artifacts: dict[str, bytes] = field(default_factory=dict, repr=False)
    """What the evaluator saved for the best program, by name."""
    source: str = field(default="", repr=False)
    """The improved function, or else the text of the best program's main file."""

    def to_json(self) -> dict[str, Any]:
        """Return the summary, as ``ae run --json`` prints it."""
        everything = super().to_json()
        return {each.name: everything[each.name] for each in fields(Summary)}


def result_of(ledger: Ledger) -> Result:
    experiment = ledger.experiment()
    best = ledger.history.best(experiment)
    summary = vars(summarise(experiment, best))
    if best is None:
        return Result(**summary)
    files = ledger.task().as_saved(best.files)
    artifacts = ledger.history.artifacts(best.number)
    return Result(**summary, files=files, artifacts=artifacts, source=next(iter(files.values())))
