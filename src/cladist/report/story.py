"""How a program came about: each ancestor's change, with its gain."""

from dataclasses import dataclass
from itertools import pairwise

from cladist.core.statistics import finite
from cladist.store.experiment_store import ExperimentStore
from cladist.store.survey import Sketch, Survey


@dataclass(frozen=True, slots=True)
class Step:
    program: Sketch
    gain: float | None
    """None unless both it and its parent are correct, on the same footing."""
    share: float
    """The gain's size beside the largest in the story, from 0 to 1."""


def story(records: ExperimentStore, number: int, most: int, skip: int = 0) -> list[Step]:
    """Return the steps that led to a program, oldest first: the last ones but ``skip``."""
    line = Survey(records).ancestry(number, most + skip + 1)
    line = line[: max(len(line) - skip, 0)]
    gains = [(each, _gain(parent, each)) for parent, each in pairwise([None, *line]) if each][
        -most:
    ]
    largest = max((abs(gain) for _, gain in gains if gain), default=1)
    return [Step(each, gain, abs(gain or 0) / largest) for each, gain in gains]


def _gain(parent: Sketch | None, child: Sketch) -> float | None:
    if parent is None or parent.score is None or child.score is None:
        return None
    return finite(child.score - parent.score) if parent.footing == child.footing else None
