"""The proposer that moves a program's numbers by the offsets in its plan."""

import math
import re
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, TypeGuard

from cladist.core.attempts import Brief, Proposal, Rejected
from cladist.core.protocols import Attempt
from cladist.source.literals import NumberLiteral, find_literals, moved, with_values

_SHOWN = 3
_BATCH_CHARS = 2**19
_ASSIGNED = re.compile(r"(?:^|[\s(;.])([^\W\d]\w*)(?:: *\w+)? *:?= *\Z")


class TuningProposer:
    """``floats`` holds an offset for each real number from the ``first`` on, wrapping around.

    ``integers`` holds pairs of an index and an offset, and ``step`` the size of the latest move.
    ``others`` holds further ``floats`` to try in a batch, and ``bar`` the score to beat.
    """

    async def propose(self, brief: Brief, ask: Attempt, rng: Random) -> Proposal | Rejected:
        detail, files = dict(brief.plan.detail), brief.parent.files
        literals = find_literals(files)
        points = [detail["floats"], *detail.pop("others", ())]
        trials = [
            (point, values) for point in points if (values := _values(literals, point, detail))
        ]
        if not trials:
            return Rejected("no_change", "The step left every number as it was.")
        (point, values), batch = trials[0], None
        if len(points) > 1:
            scores = await _scores(ask, files, [values for _, values in trials])
            scored = [(score, at) for at, score in enumerate(scores) if _is_score(score)]
            best, at = max(scored, default=(None, 0))
            (point, values), better = trials[at], sum(it > detail["bar"] for it, _ in scored)
            batch = detail | {
                "floats": point,
                "score": best,
                "tried": len(scores),
                "better": better,
            }
        shown = list(values.items())[:_SHOWN]
        moves = [_move(files[literal.path], literal, value) for literal, value in shown]
        more = f" and {len(values) - _SHOWN} more" if len(values) > _SHOWN else ""
        return Proposal(with_values(files, values), f"Tune {', '.join(moves)}{more}", batch)


def _values(
    literals: Sequence[NumberLiteral], floats: Sequence[float], detail: Mapping[str, Any]
) -> dict[NumberLiteral, float]:
    """Return the new value of each number that changes."""
    reals = [literal for literal in literals if not literal.whole]
    wholes = [literal for literal in literals if literal.whole]
    first = detail["first"]
    offsets = dict(zip(reals[first:] + reals[:first], floats, strict=False))
    offsets |= {wholes[at]: offset for at, offset in detail["integers"] if at < len(wholes)}
    return {
        literal: value
        for literal, offset in sorted(offsets.items())
        if (value := moved(literal, offset, detail["step"])) != literal.value
    }


async def _scores(
    ask: Attempt, files: Mapping[str, str], trials: Sequence[Mapping[NumberLiteral, float]]
) -> Sequence[float | None]:
    tuned = {literal.path: files[literal.path] for values in trials for literal in values}
    most = _BATCH_CHARS // sum(map(len, tuned.values()))
    variants = [with_values(tuned, values) for values in trials[:most]]
    return (await ask.try_batch(files, variants))[: len(variants)] if len(variants) > 1 else ()


def _move(text: str, literal: NumberLiteral, value: float) -> str:
    """Describe one change, by name where the number is assigned to one."""
    assigned = _ASSIGNED.search(text, max(literal.start - 60, 0), literal.start)
    name = f"{assigned[1]} from " if assigned else ""
    return f"{name}{literal.value:g} to {value:g}"


def _is_score(score: float | None) -> TypeGuard[float]:
    return score is not None and math.isfinite(score)
