"""Between rows and records."""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from cladist.core.attempts import Note, Outcome, Plan, Rejected
from cladist.core.evaluation import Evaluation, Gate, Insight
from cladist.core.experiment import Confirmation, Entry, Experiment, Gain, Phase, Spent, State
from cladist.core.policy import POLICIES
from cladist.core.scoring import rank_of
from cladist.store.packing import pack, unpack
from cladist.store.prepared import Row as Row
from cladist.store.schema import clean

OUTCOME_COLUMNS = (
    *("number", "sequence", "origin", "parent", "model", "plan", "rejected", "traits", "notes"),
    *("gate", "error", "score", "passed", "stages_left", "metrics", "instances", "timings_s"),
    *("calls", "tokens", "cost_usd", "model_s"),
)
"""What ``plan`` and ``outcome`` read."""
_EXPERIMENT_FIELDS = tuple(field.name for field in fields(Experiment))


def experiment(row: Row) -> Experiment:
    columns = dict(zip(row._fields, row, strict=True))
    values = {name: columns[name] for name in _EXPERIMENT_FIELDS}
    values |= {"state": State(row.state), "hints": tuple(row.hints)}
    values["policy"] = POLICIES[row.policy]
    if found := row.confirmation:
        gain = Gain(**found["gain"]) if found["gain"] else None
        values["confirmation"] = Confirmation(**found | {"gain": gain})
    return Experiment(**values)


def plan_columns(plan: Plan) -> dict[str, Any]:
    rest = [plan.inspirations, plan.island, plan.notes, dict(plan.detail)]
    return {"origin": plan.proposer, "parent": plan.parent, "model": plan.model, "plan": rest}


def plan(row: Row) -> Plan:
    inspirations, island, notes, detail = row.plan
    notes = tuple(map(tuple, notes))
    return Plan(row.origin, row.parent, tuple(inspirations), island, row.model, notes, detail)


def evaluation_columns(evaluation: Evaluation) -> dict[str, Any]:
    insights = [(insight.label, insight.text) for insight in evaluation.insights]
    return {
        "gate": evaluation.gate,
        "error": evaluation.error,
        "score": evaluation.score,
        "passed": evaluation.passed,
        "stages_left": evaluation.stages_left,
        "metrics": _numbers(evaluation.metrics),
        "instances": _numbers(evaluation.instances) or None,
        "timings_s": {name: round(value, 6) for name, value in evaluation.timings_s.items()},
        "insights": pack(insights) if insights else None,
    }


def _numbers(values: Mapping[str, float | None]) -> dict[str, float | None]:
    """JSON has no NaN and no infinity."""
    return {
        clean(name): value if value is not None and math.isfinite(value) else None
        for name, value in values.items()
    }


def _known(values: Mapping[str, float | None] | None) -> dict[str, float]:
    return {name: it for name, it in values.items() if it is not None} if values else {}


def evaluation(row: Row) -> Evaluation | None:
    if row.metrics is None:
        return None
    pairs = unpack(row.insights) if row.insights else ()
    return Evaluation(
        metrics=row.metrics,
        gate=Gate(row.gate) if row.gate else None,
        error=row.error,
        passed=row.passed,
        stages_left=row.stages_left,
        insights=tuple(Insight(*pair) for pair in pairs),
        timings_s=row.timings_s,
        instances=_known(row.instances),
        score=row.score,
    )


def notes(row: Row) -> tuple[Note, ...]:
    return tuple(Note(*pair) for pair in row.notes or ())


def rejection(row: Row) -> Rejected | None:
    return Rejected(row.rejected, row.error, row.description) if row.rejected else None


def entry(row: Row, files: dict[str, str]) -> Entry:
    return Entry(
        number=row.number,
        phase=Phase(row.phase),
        plan=plan(row),
        trial=row.trial,
        created_at=row.created_at,
        description=row.description,
        files=files,
        content=row.content,
        evaluation=evaluation(row),
        noise=row.noise,
        rejection=rejection(row),
        notes=notes(row),
        calls=row.calls,
        cost_usd=row.cost_usd,
        led=row.led,
        spent=Spent(*row.spent) if row.spent else None,
    )


def outcome(row: Row) -> Outcome:
    """A resume reads every outcome, so this builds nothing that an outcome has no use for."""
    gate = Gate(row.gate) if row.gate else None
    return Outcome(
        number=row.number,
        rank=rank_of(gate, row.passed, row.stages_left, row.score),
        rejected=row.rejected,
        error=row.error,
        metrics=_known(row.metrics),
        instances=_known(row.instances),
        traits=row.traits or {},
        notes=tuple(kind for kind, _ in row.notes or ()),
        calls=row.calls,
        tokens=row.tokens,
        cost_usd=row.cost_usd,
        model_s=row.model_s,
        evaluation_s=sum((row.timings_s or {}).values()),
        sequence=row.sequence,
    )
