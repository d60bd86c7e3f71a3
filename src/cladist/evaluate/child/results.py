"""From whatever an evaluator returns to metrics, insights and artifacts."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from cladist.evaluate.child.candidate import is_file_name
from cladist.evaluate.child.faults import Failure
from cladist.evaluate.child.reporter import Reporter

Metrics = dict[str, "float | None"]
MAX_METRICS = 1000


def read_result(result: Any, reporter: Reporter) -> Metrics:
    """Return the numbers in a result, and report its texts and bytes."""
    if hasattr(result, "metrics"):
        result = {**result.metrics, "artifacts": getattr(result, "artifacts", None) or {}}
    if not isinstance(result, Mapping):
        if (number := _number(result)) is None:
            raise Failure(f"The evaluator returned {result!r:.80}, not a number or a dict of them.")
        return {"score": number}
    metrics: Metrics = {}
    _gather(result, "", metrics, reporter)
    if len(metrics) > MAX_METRICS:
        raise Failure(f"The evaluator returned more than {MAX_METRICS} metrics.")
    return metrics


def _gather(result: Mapping[Any, Any], prefix: str, metrics: Metrics, reporter: Reporter) -> None:
    for key, value in result.items():
        name = f"{prefix}{key}"
        if name == "artifacts" and isinstance(value, Mapping):
            for label, artifact in value.items():
                _keep(str(label), artifact, reporter)
        elif isinstance(value, Mapping):
            _gather(value, f"{name}.", metrics, reporter)
        elif (number := _number(value)) is not None or value is None:
            metrics[name] = number
        else:
            _keep(name, value, reporter)


def _keep(name: str, value: object, reporter: Reporter) -> None:
    if not isinstance(value, bytes):
        reporter.note(name, str(value), cause=name == "error")
    elif is_file_name(name):
        reporter.tell(artifact=[name, value])


def _number(value: Any) -> float | None:
    if isinstance(value, (str, bytes)) or "complex" in type(value).__name__:
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        return None


def stage_score(metrics: Metrics, objective: str | None) -> float:
    """Return what a threshold is compared with: the objective, or else OpenEvolve's mean."""
    named = [name for name in (objective, "combined_score", "score") if name in metrics][:1]
    values = [metrics[name] for name in named or metrics.keys() - {"error"} if name is not None]
    numbers = [math.nan if value is None else value for value in values]
    return sum(numbers) / len(numbers) if numbers else math.nan
