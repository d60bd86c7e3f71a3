"""Tells work that has become faster from work that is only remembered.

Equal calls from a benchmark are repetitions. If the later ones run fewer lines than the first, and
are much faster, then only the first says what the work costs.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from cladist.evaluate.behaviour.baseline import INNER
from cladist.evaluate.behaviour.compare import Record
from cladist.evaluate.behaviour.observer import Observation

_SUSPICIOUS, _GLARING = 1.5, 3
_FEWER_LINES = 0.7
_NATIVE_LEAST_S = 0.002
LEAST_SPEED_UP, PLAIN_SPEED_UP = 1.3, 5
"""A run has only one first call, so a gain below these is taken for noise, or measured again."""

Turns = list[list[int]]
"""The ordinals of each group of equal calls."""


@dataclass(frozen=True, slots=True)
class Cost:
    first: float
    later: float

    @property
    def drop(self) -> float:
        return self.first / max(self.later, 1e-9)


def repetitions(calls: Sequence[Record]) -> dict[str, Turns]:
    groups: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for call in calls:
        if not call["function"].endswith(INNER):
            said = json.dumps([call.get(it) for it in ("arguments", "result", "items", "files")])
            groups[call["function"], said].add(call["ordinal"])
    found = defaultdict(list)
    for (function, _), ordinals in groups.items():
        if len(ordinals) > 1:
            found[function].append(sorted(ordinals))
    return dict(found)


def sample(turns: Turns) -> list[int]:
    """Return a few of the calls, since counting their lines is slow."""
    return [ordinal for group in turns[:20] for ordinal in group[:3]]


def cost(seen: Observation, function: str, turns: Turns, measure: str) -> Cost:
    spent = {it["ordinal"]: it.get(measure, 0) for it in seen.calls if it["function"] == function}
    groups = [[spent[at] for at in group if at in spent] for group in turns if group[0] in spent]
    groups = [group for group in groups if len(group) > 1]
    return Cost(sum(group[0] for group in groups), sum(median(group[1:]) for group in groups))


def clock_for(original: Observation, function: str, turns: Turns) -> str:
    """Processor time is the steadier, unless the work is mostly waiting."""
    cpu, wall = (cost(original, function, turns, it).later for it in ("cpu_s", "wall_s"))
    return "cpu_s" if cpu > wall / 4 else "wall_s"


def is_suspicious(original: Cost, candidate: Cost) -> bool:
    return candidate.drop > _SUSPICIOUS * min(max(original.drop, 1), _GLARING)


def remembers(times: Sequence[Cost], lines: Cost, original_lines: Cost, *, native: bool) -> bool:
    """``times`` are the original's and the candidate's. Native code has no lines to count."""
    original, candidate = times
    glaring = candidate.drop > _GLARING * max(original.drop, 1)
    if native and glaring and candidate.first > _NATIVE_LEAST_S:
        return True
    usual = max(original_lines.drop, 1)
    return lines.drop > usual * (1.001 if glaring else 1 / _FEWER_LINES)


def discounted(seconds: float, original_s: float, speed_up: float) -> float:
    """Return the time that it would take if each repetition cost as much as the first."""
    return max(seconds, original_s - (original_s - seconds) * (1 - 1 / speed_up))
