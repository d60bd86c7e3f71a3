"""``ae compare``."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from cyclopts import Parameter, validators

from cladist.cli import output
from cladist.cli.options import (
    BudgetFlags,
    EvaluationFlags,
    ModelFlags,
    TaskFlags,
    TaskName,
    changes,
)
from cladist.cli.sources import open_store
from cladist.compat.load import load_task
from cladist.core.entry_points import installed
from cladist.core.errors import InputError
from cladist.core.home import user_settings
from cladist.core.settings import merge
from cladist.core.settings.search import STRATEGIES
from cladist.engine.control import Control
from cladist.report.progress import Lines
from cladist.report.words import counted, dollars, number
from cladist.runner.compare import Axis, Run, Spread, median_interval, scores_against
from cladist.runner.compare import compare as run_variants
from cladist.runner.foreground import run_in_foreground

_TITLES: Mapping[Axis, str] = {
    "calls": "model calls",
    "cost_usd": "dollars",
    "programs": "programs",
}
_VARIANT_HELP = (
    f"A strategy ({', '.join(STRATEGIES)} or a plug-in), "
    "settings such as 'search.islands=4; model=SPEC', "
    "or both. Repeat it. By default, the four strategies."
)


def compare(
    task: TaskName,
    /,
    *,
    variant: Annotated[list[str] | None, Parameter(help=_VARIANT_HELP)] = None,
    seeds: Annotated[
        int, Parameter(help="Runs of each variant.", validator=validators.Number(gte=1, lte=1000))
    ] = 3,
    about: TaskFlags | None = None,
    models: ModelFlags | None = None,
    budget: BudgetFlags | None = None,
    evaluation: EvaluationFlags | None = None,
) -> int:
    """Run settings or baselines over seeds, and show score against spend. Budgets are per run."""
    shared, base = changes(about, models, budget, evaluation), user_settings()
    variants = {
        name: load_task(task, merge(shared, _changes_of(name)), base)
        for name in variant or STRATEGIES
    }
    first = next(iter(variants.values())).settings.seed or 0
    control = Control(Lines(sys.stderr))
    with open_store(inline=True) as store:
        work = run_variants(store, variants, range(first, first + seeds), control)
        runs = run_in_foreground(work, control)
    whole = [run for run in runs if run.summary.state == "COMPLETED"]
    tables = {axis: scores_against(axis, whole) for axis in _TITLES}
    output.result(_json(runs, tables), lambda: _text(whole, tables))
    if (last := runs[-1].summary).state != "COMPLETED":
        why = last.message or last.stop_reason
        output.note(f"The comparison ended early, and leaves out {last.experiment}: {why}")
    return output.INTERRUPTED if control.interrupted else int(len(whole) < len(runs))


def _changes_of(variant: str) -> dict[str, Any]:
    assignments, specs, known = [], [], [*STRATEGIES, *installed("strategy")]
    for part in filter(None, map(str.strip, variant.split(";"))):
        if name := next((it for it in known if it.lower() == part.lower()), None):
            assignments.append(f"search.strategy={name}")
        elif part.startswith("model="):
            specs.append(part.removeprefix("model="))
        elif "=" in part:
            assignments.append(part)
        else:
            raise InputError(
                f"--variant has {part!r:.80}, which is neither a strategy "
                f"({', '.join(known)}) nor a setting such as search.islands=4."
            )
    return changes(EvaluationFlags(set=assignments), ModelFlags(model=specs or None))


def _json(runs: Sequence[Run], tables: Mapping[Axis, dict[str, list[Spread]]]) -> dict[str, Any]:
    return {
        "runs": [
            {"variant": run.variant, "seed": run.seed, **run.summary.to_json()}
            | {"curve": [step._asdict() for step in run.curve]}
            for run in runs
        ],
        "against": {
            axis: {name: [point._asdict() for point in points] for name, points in table.items()}
            for axis, table in tables.items()
        },
    }


def _text(runs: Sequence[Run], tables: Mapping[Axis, dict[str, list[Spread]]]) -> str:
    if not runs:
        return "No run was completed."
    axes: list[Axis] = ["calls", "cost_usd"] if tables["calls"] else ["programs"]
    parts = [_table(axis, tables[axis]) for axis in axes]
    rows = []
    for name, count in Counter(run.variant for run in runs).items():
        own = [run.summary for run in runs if run.variant == name]
        confirmed = sum(summary.verdict == "improved" for summary in own)
        interval = f"{median_interval(count)[1]:.0%}" if count > 1 else "none"
        names = " ".join(summary.experiment for summary in own)
        rows.append([name, f"{confirmed} of {counted(count, 'run')}", interval, names])
    parts.append(output.table(["variant", "gain confirmed", "interval", "experiments"], rows))
    return "\n\n".join(parts)


def _table(axis: Axis, table: Mapping[str, list[Spread]]) -> str:
    if not table:
        return "There is no table for dollars: a model is free, or has no known price."
    spends = [point.spend for point in next(iter(table.values()))]
    rows = [
        [dollars(spend) if axis == "cost_usd" else spend, *(_cell(it[at]) for it in table.values())]
        for at, spend in enumerate(spends)
    ]
    title = f"Best score against {_TITLES[axis]}: the median, and an interval for it"
    return f"{title}\n{output.table([_TITLES[axis], *table], rows)}"


def _cell(point: Spread) -> str:
    median, low, high = ("none" if value is None else number(value) for value in point[1:])
    return median if low == high else f"{median} ({low} to {high})"
