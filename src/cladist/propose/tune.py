"""The proposer that moves a program's numbers by the offsets in its plan."""

import re
from random import Random

from cladist.core.attempts import Brief, Proposal, Rejected
from cladist.core.protocols import Ask
from cladist.source.literals import NumberLiteral, find_literals, moved, with_values

_SHOWN = 3
_ASSIGNED = re.compile(r"(?:^|[\s(;.])([^\W\d]\w*)(?:: *\w+)? *:?= *\Z")


class TuningProposer:
    """``floats`` holds an offset for each real number from the ``first`` on, wrapping around.

    ``integers`` holds pairs of an index and an offset, and ``step`` the size of the latest move.
    """

    async def propose(self, brief: Brief, ask: Ask, rng: Random) -> Proposal | Rejected:
        detail = brief.plan.detail
        literals = find_literals(brief.parent.files)
        reals = [literal for literal in literals if not literal.whole]
        wholes = [literal for literal in literals if literal.whole]
        first = detail["first"]
        offsets = dict(zip(reals[first:] + reals[:first], detail["floats"], strict=False))
        offsets |= {wholes[at]: offset for at, offset in detail["integers"] if at < len(wholes)}
        values = {
            literal: value
            for literal, offset in sorted(offsets.items())
            if (value := moved(literal, offset, detail["step"])) != literal.value
        }
        if not values:
            return Rejected("no_change", "The step left every number as it was.")
        files = brief.parent.files
        shown = list(values.items())[:_SHOWN]
        moves = [_move(files[literal.path], literal, value) for literal, value in shown]
        more = f" and {len(values) - _SHOWN} more" if len(values) > _SHOWN else ""
        description = f"Tune {', '.join(moves)}{more}"
        return Proposal(with_values(files, values), description)


def _move(text: str, literal: NumberLiteral, value: float) -> str:
    """Describe one change, by name where the number is assigned to one."""
    assigned = _ASSIGNED.search(text, max(literal.start - 60, 0), literal.start)
    name = f"{assigned[1]} from " if assigned else ""
    return f"{name}{literal.value:g} to {value:g}"
