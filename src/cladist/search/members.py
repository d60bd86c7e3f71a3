"""What the search remembers of a program, and how it draws one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from cladist.core.attempts import Outcome
from cladist.core.scoring import Rank

UNRANKED = Rank(False, -1, 0.0)
"""The place of an initial program that failed: last, but there is nothing else to build on."""


@dataclass(slots=True, eq=False)
class Family:
    """Programs that count as one: those that behave alike, and their tuned variants."""

    children: int = 0


@dataclass(frozen=True, slots=True, eq=False)
class Member:
    number: int
    rank: Rank
    family: Family
    parent: int | None
    size: int
    floats: int
    integers: int
    marked: bool
    python: bool

    @classmethod
    def of(cls, outcome: Outcome, family: Family, parent: int | None = None) -> "Member":
        count = outcome.traits.get
        return cls(
            number=outcome.number,
            rank=outcome.rank or UNRANKED,
            family=family,
            parent=parent,
            size=int(count("size", 0)),
            floats=int(count("floats", 0)),
            integers=int(count("integers", 0)),
            marked=bool(count("marked")),
            python=bool(count("python")),
        )

    @property
    def is_measured(self) -> bool:
        """Is it correct, with a score from the last stage of the cascade?"""
        return self.rank[:2] == (True, 0)

    @property
    def merit(self) -> tuple[Rank, int, int]:
        """On a tie the clearly shorter wins, then the newer, so a plateau can be crossed."""
        return self.rank, -round(4 * math.log2(self.size + 1)), self.number


def draw_by_rank(ranked: Sequence[Member], rng: Random, pressure: float) -> Member:
    """Draw from programs listed best first. One that has had many children gives way."""
    weights = [
        place**-pressure / (4 + member.family.children)
        for place, member in enumerate(ranked, start=1)
    ]
    return rng.choices(ranked, weights)[0]


def draw_neglected(members: Sequence[Member], rng: Random) -> Member:
    """Draw a program, above all one that has had few children."""
    return rng.choices(members, [(1 + member.family.children) ** -2 for member in members])[0]


def distance(low: Rank, high: Rank) -> float:
    """Return how far ``high`` lies above ``low``. Only ratios of distances mean anything."""
    if high <= low:
        return 0.0
    return high.score - low.score if high[:2] == low[:2] else math.inf
