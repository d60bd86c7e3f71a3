"""How a program came about: each ancestor's change, with its gain."""

from dataclasses import dataclass

from cladist.core.statistics import finite
from cladist.store.experiment_store import ExperimentStore
from cladist.store.survey import Sketch, Survey


@dataclass(frozen=True, slots=True)
class Step:
    program: Sketch
    gain: float | None
    """None unless both it and its parent are correct."""
    share: float
    """The gain's size beside the largest in the story, from 0 to 1."""


def story(records: ExperimentStore, number: int, most: int) -> list[Step]:
    """Return the last steps that led to a program, oldest first."""
    line = Survey(records).ancestry(number, most + 1)
    parents = [None, *(each.score for each in line)]
    gains = [
        (each, None if parent is None or each.score is None else finite(each.score - parent))
        for each, parent in zip(line, parents, strict=False)
    ][-most:]
    largest = max((abs(gain) for _, gain in gains if gain), default=1)
    return [Step(each, gain, abs(gain or 0) / largest) for each, gain in gains]
