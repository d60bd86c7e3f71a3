"""An experiment as one file to pass on: HTML, or Markdown for a pull request."""

from cladist.report.answer import answer_of
from cladist.report.render import render
from cladist.report.story import story
from cladist.report.tallies import Tallies
from cladist.source.patch import unified_diff
from cladist.store.experiment_store import ExperimentStore

_HTML_STEPS = 50
_MARKDOWN_STEPS = 20
_MARKDOWN_PATCH = 40_000
"""GitHub takes 65,536 characters in a pull request's description."""


def html_report(records: ExperimentStore, notes: str = "", tallies: Tallies | None = None) -> str:
    answer = answer_of(records)
    return render(
        "report.html",
        answer=answer,
        notes=notes,
        steps=story(records, answer.best, _HTML_STEPS) if answer.best else [],
        tallies=(tallies or Tallies(records)).reach(answer.experiment.sequence),
    )


def markdown_report(records: ExperimentStore, notes: str = "") -> str:
    answer = answer_of(records)
    patch = unified_diff(answer.before, answer.after)
    return render(
        "report.md",
        repository=records.task().settings.repository,
        answer=answer,
        notes=notes,
        steps=story(records, answer.best, _MARKDOWN_STEPS) if answer.best else [],
        patch=patch[:_MARKDOWN_PATCH],
        is_cut=len(patch) > _MARKDOWN_PATCH,
    )
