"""From whatever an evaluator returns to metrics, scores by instance, insights and artifacts."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from cladist.evaluate.child.candidate import is_file_name
from cladist.evaluate.child.faults import Failure
from cladist.evaluate.child.reporter import Reporter

Metrics = dict[str, "float | None"]
MAX_METRICS = 1000
MAX_INSTANCES = 10_000
WARNING = "warning"
"""The label of an insight that is meant for the evaluator's author."""


class ResultReader:
    """Returns the numbers in a result, and reports the rest.

    What is neither a number nor text is shown as text, as other tools' tasks expect. A warning
    says so for the initial program, which the user reads, and spares later prompts.
    """

    def __init__(self, reporter: Reporter, is_initial: Callable[[], bool]) -> None:
        self._reporter, self._is_initial = reporter, is_initial

    def read(self, result: Any) -> Metrics:
        if hasattr(result, "metrics"):
            result = {**result.metrics, "artifacts": getattr(result, "artifacts", None) or {}}
        if not isinstance(result, Mapping):
            if (number := _number(result)) is None:
                raise Failure(
                    f"The evaluator returned {result!r:.80}, not a number or a dict of them."
                )
            return {"score": number}
        metrics: Metrics = {}
        self._gather(result, "", metrics)
        if len(metrics) > MAX_METRICS:
            raise Failure(f"The evaluator returned more than {MAX_METRICS} metrics.")
        if not metrics and "instances" in result:
            raise Failure(
                'The evaluator returned "instances" and no metric. Add the number to maximise '
                'beside it, as in {"score": mean, "instances": scores}.'
            )
        return metrics

    def _gather(self, result: Mapping[Any, Any], prefix: str, metrics: Metrics) -> None:
        for key, value in result.items():
            name = f"{prefix}{key}"
            if name == "artifacts" and isinstance(value, Mapping):
                for label, artifact in value.items():
                    self._keep(str(label), artifact)
            elif name == "instances" and self._tell_instances(value):
                continue
            elif isinstance(value, Mapping):
                self._gather(value, f"{name}.", metrics)
            elif (number := _number(value)) is not None or value is None:
                metrics[name] = number
            else:
                if not isinstance(value, (str, bytes)) and name != "instances":
                    self._warn(
                        f'"{name}" is a {type(value).__name__}, not a number or a text, so it is '
                        "only shown, and is no metric. Return one number, or put scores by "
                        'instance under "instances".'
                    )
                self._keep(name, value)

    def _tell_instances(self, given: Any) -> bool:
        """Report the scores by instance, if that is what this is."""
        if hasattr(given, "items"):
            pairs = list(given.items())
        elif isinstance(given, (list, tuple)) or getattr(given, "ndim", 0) > 0:
            pairs = list(enumerate(given))
        else:
            return False
        scores = {str(name): math.nan if it is None else _number(it) for name, it in pairs}
        if wrong := [name for name, score in scores.items() if score is None]:
            self._warn(f'"instances" is not used: the entry {wrong[0]:.60} is not a number.')
            return False
        if len(scores) > MAX_INSTANCES:
            raise Failure(f"The evaluator returned more than {MAX_INSTANCES:,} instances.")
        finite = {name: it for name, it in scores.items() if it is not None and math.isfinite(it)}
        if left_out := [name for name in scores if name not in finite]:
            self._reporter.note("instances", f"No finite score for: {', '.join(left_out[:20])}.")
        self._reporter.tell(instances=finite)
        return True

    def _keep(self, name: str, value: object) -> None:
        if not isinstance(value, bytes):
            self._reporter.note(name, str(value), cause=name == "error")
        elif is_file_name(name):
            self._reporter.tell(artifact=[name, value])
        else:
            self._warn(f"The bytes under {name!r} are not kept, since that is no file's name.")

    def _warn(self, text: str) -> None:
        if self._is_initial():
            self._reporter.note(WARNING, f"In the evaluator's result, {text[0].lower()}{text[1:]}")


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
