"""Unit hexagons in the smallest regular hexagon.

Sines are not rational, so this verifier works to 70 digits where the others are exact.
"""

import decimal
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import combinations

import numpy as np

from cladist import Invalid

from .data import Exact, Fields, array, between, field, near_miss, real
from .judging import Problem
from .pictures import FRAME, Picture, shade

_PI = Decimal("3.141592653589793238462643383279502884197169399375105820974944592307816")
_TOUCHING = Decimal("1e-50")
"""Above the rounding of this arithmetic, so that hexagons may touch."""


@dataclass(frozen=True)
class Hexagon:
    """Half of the corners and edges; the other half lie opposite."""

    centre: Exact
    corners: Exact
    normals: Exact

    def reach(self, directions: Exact) -> Exact:
        """Return how far the hexagon extends from its centre in each direction."""
        return np.array(abs(directions.dot(self.corners.T)).max(axis=1))


def verify(construction: Fields, n: int) -> float:
    rows, centre, angle, side = _read(construction, n)
    with decimal.localcontext(decimal.Context(prec=70)):
        outer = _hexagon(centre[0], centre[1], angle, side)
        inner = [_hexagon(*row) for row in rows]
        faults = [
            (_overhang(hexagon, outer), f"Hexagon {index} leaves the container")
            for index, hexagon in enumerate(inner)
        ] + [
            (_overlap(first, second), f"Hexagons {i} and {j} overlap")
            for (i, first), (j, second) in combinations(enumerate(inner), 2)
        ]
    depth, fault = max(faults)
    if depth > _TOUCHING:
        total = sum(float(depth) for depth, _ in faults if depth > 0)
        raise near_miss(f"{fault} by {float(depth):.3g}.", total)
    return float(side)


def _read(construction: Fields, n: int) -> tuple[Exact, Exact, float, float]:
    rows = array(construction, "hexagons", n, 3)
    outer = field(construction, "outer")
    side, angle = (real(field(outer, key), f"outer.{key}") for key in ("side", "angle_degrees"))
    if not 0 < side <= 1e9:
        raise Invalid(f"outer.side must be above 0 and at most 1e9, not {side!r}.")
    return rows, array(outer, "center", 2), angle, side


def _hexagon(x: float, y: float, degrees: float, side: float = 1) -> Hexagon:
    turn = Fraction(degrees) % 60
    spokes = np.array([_direction(turn + 30 * step) for step in range(6)])
    return Hexagon(np.array([Decimal(x), Decimal(y)]), spokes[::2] * Decimal(side), spokes[1::2])


def _direction(degrees: Fraction) -> tuple[Decimal, Decimal]:
    """Return the cosine and sine, from the series of exp(ix)."""
    radians = _PI * degrees.numerator / degrees.denominator / 180
    terms = [Decimal(1)]
    for power in range(1, 84):
        terms.append(terms[-1] * radians / power)
    one, i, minus_one, minus_i = (sum(terms[start::4], Decimal(0)) for start in range(4))
    return one - minus_one, i - minus_i


def _overhang(inner: Hexagon, outer: Hexagon) -> Decimal:
    offsets = abs(outer.normals.dot(inner.centre - outer.centre))
    return Decimal(max(offsets + inner.reach(outer.normals) - outer.reach(outer.normals)))


def _overlap(first: Hexagon, second: Hexagon) -> Decimal:
    """Convex polygons are disjoint if they are apart along the normal of some edge."""
    offset = first.centre - second.centre
    if offset.dot(offset) > 4:
        return Decimal(0)
    normals = np.vstack([first.normals, second.normals])
    return Decimal(min(first.reach(normals) + second.reach(normals) - abs(normals.dot(offset))))


def draw(construction: Fields) -> str:
    def corners(x: float, y: float, degrees: float, side: float = 1) -> Exact:
        angles = np.radians(degrees % 60 + 60 * np.arange(6))
        return np.column_stack([x + side * np.cos(angles), y + side * np.sin(angles)])

    rows, centre, angle, side = _read(construction, len(construction["hexagons"]))
    frame = corners(centre[0], centre[1], angle, side)
    picture = Picture(f"{len(rows)} hexagons", frame)
    picture.polygon(frame, FRAME)
    for x, y, degrees in rows:
        picture.polygon(corners(x, y, degrees), shade(1 - abs((degrees - angle) % 60 - 30) / 30))
    return picture.svg()


HEXAGONS = Problem("hexagons", verify, {"n": between(1, 200)}, draw)
