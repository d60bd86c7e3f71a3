"""Stands in for the one class that SkyDiscover's evaluators import."""

from typing import Any

from openevolve import evaluation_result


class EvaluationResult(evaluation_result.EvaluationResult):
    def to_dict(self) -> dict[str, Any]:
        return self.metrics | ({"artifacts": self.artifacts} if self.artifacts else {})
