"""Every attempt as a row of CSV, or a line of JSON."""

import csv
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import IO, Any

from cladist.core.experiment import Entry, Experiment, Phase
from cladist.core.text import printable
from cladist.report.tallies import operator_of
from cladist.store.experiment_store import ExperimentStore

_PHASES = (Phase.COMPLETED, Phase.REJECTED)
_COLUMNS = (
    *("id", "number", "parent", "island", "operator", "model", "trial", "status", "score", "led"),
    *("gate", "error", "description", "model_calls", "cost_usd", "evaluation_s"),
    *("total_programs", "total_calls", "total_cost_usd", "total_elapsed_s"),
)
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def export_rows(records: ExperimentStore, *, code: bool = True) -> Iterator[dict[str, Any]]:
    """Yield the evaluated programs and the rejected attempts, oldest first."""
    experiment, task = records.experiment(), records.task()
    for entry in records.history.entries(_PHASES, files=code):
        if entry.trial and entry.rejection:  # it cost nothing, and no total counts it
            continue
        found = _record(experiment, entry)
        if code:
            insights = entry.evaluation.insights if entry.evaluation else ()
            found |= {"insights": list(map(asdict, insights)), "files": task.as_saved(entry.files)}
        yield found


def json_lines(found: Iterable[dict[str, Any]]) -> Iterator[str]:
    return (json.dumps(record) + "\n" for record in found)


def write_json_lines(found: Iterable[dict[str, Any]], stream: IO[str]) -> None:
    stream.writelines(json_lines(found))


def write_csv(found: Iterable[dict[str, Any]], stream: IO[str]) -> None:
    rows = list(found)
    named = [
        (kind, name)
        for kind in ("metric", "instance")
        for name in {name: None for row in rows for name in row[f"{kind}s"]}
    ]
    writer = csv.writer(stream)
    writer.writerow([*_COLUMNS, *(_cell(f"{kind}:{name}") for kind, name in named)])
    for row in rows:
        scores = (row[f"{kind}s"].get(name) for kind, name in named)
        writer.writerow([*(_cell(row[name]) for name in _COLUMNS), *scores])


def _cell(value: object) -> object:
    """Keep a spreadsheet from reading text as a formula, whatever separator it splits on."""
    if not isinstance(value, str):
        return value
    parts = printable(" ".join(value.split())).split(";")
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part for part in parts
    )


def _record(experiment: Experiment, entry: Entry) -> dict[str, Any]:
    plan, result, rejection = entry.plan, entry.evaluation, entry.rejection
    totals = asdict(entry.spent) if entry.spent else {}
    if experiment.cost_usd is None:
        totals["cost_usd"] = None
    return {
        "id": experiment.program_id(entry.number),
        "number": entry.number,
        "parent": plan.parent,
        "island": plan.island,
        "operator": operator_of(plan),
        "model": plan.model,
        "trial": entry.trial,
        "status": "rejected" if result is None else "correct" if result.correct else "failed",
        "score": result.score if result and result.correct else None,
        "led": entry.led,
        "gate": result.gate if result else None,
        "error": rejection.message if rejection else result and result.error,
        "description": entry.description,
        "model_calls": entry.calls,
        "cost_usd": entry.cost_usd,
        "evaluation_s": round(result.duration_s, 6) if result else None,
        **{f"total_{name}": value for name, value in totals.items()},
        "metrics": dict(result.metrics) if result else {},
        "instances": dict(result.instances) if result else {},
    }
