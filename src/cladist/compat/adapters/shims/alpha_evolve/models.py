"""Stands in for the records with which Google's callbacks build their results."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any


class _Record:
    def model_dump(self, **_: Any) -> dict[str, Any]:
        return asdict(self)

    dict = model_dump


@dataclass
class AlphaEvolveEvaluationScore(_Record):
    metric: str
    score: float | None = None


@dataclass
class AlphaEvolveEvaluationScores(_Record):
    scores: list[AlphaEvolveEvaluationScore]


@dataclass
class AlphaEvolveEvaluationInsight(_Record):
    label: str
    text: str


@dataclass
class AlphaEvolveEvaluationInsights(_Record):
    insights: list[AlphaEvolveEvaluationInsight] = field(default_factory=list)


@dataclass
class AlphaEvolveProgramEvaluation(_Record):
    scores: AlphaEvolveEvaluationScores
    insights: AlphaEvolveEvaluationInsights | None = None
