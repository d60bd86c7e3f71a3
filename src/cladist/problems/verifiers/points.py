"""Sets of points: the ratio of their distances, and Heilbronn's smallest triangle."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations

import numpy as np

from cladist import Invalid

from .data import Exact, Fields, array, between, near_miss, nearest_float, require_distinct, scaled
from .judging import Problem
from .pictures import ACCENT, FRAME, Picture, shade

Point = Sequence[int]
_ROOT_3 = Fraction(math.isqrt(3 << 512), 1 << 256)
"""Rounded down, so that no point outside the triangle passes."""
_TRIANGLE = [(0, 0), (1, 0), (0.5, math.sqrt(3) / 2)]


def verify_ratio(construction: Fields, n: int, dimension: int) -> float:
    points, _ = scaled(array(construction, "points", n, dimension))
    require_distinct(points, "points")
    squares = _squared_distances(points)
    return nearest_float(Fraction(squares.max(), squares.min()))


def verify_triangle(construction: Fields, n: int, slack: float = 0.0) -> float:
    points, unit = scaled(array(construction, "points", n, 2))
    depths = [max(Fraction(-y), (y - _ROOT_3 * min(x, unit - x)) / 2) / unit for x, y in points]
    if (worst := max(depths)) > slack:
        reason = f"Point {depths.index(worst)} is {nearest_float(worst):.3g} outside the triangle."
        raise near_miss(reason, sum(depth for depth in depths if depth > 0))
    return float(2 * abs(_cross(*_smallest_triangle(points))) / (_ROOT_3 * unit**2))


def verify_convex(construction: Fields, n: int) -> float:
    points, _ = scaled(array(construction, "points", n, 2))
    hull = _hull(points)
    if len(hull) < 3:
        raise Invalid("The points lie on one line, so their hull has no area.")
    hull_area = sum(_cross(hull[0], *hull[index : index + 2]) for index in range(1, len(hull) - 1))
    return abs(_cross(*_smallest_triangle(points))) / hull_area


def _squared_distances(points: Exact) -> Exact:
    first, second = np.triu_indices(len(points), 1)
    return np.array(((points[first] - points[second]) ** 2).sum(axis=1))


def _cross(a: Point, b: Point, c: Point) -> int:
    """Return twice the signed area of a triangle."""
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _smallest_triangle(points: Exact) -> tuple[Point, Point, Point]:
    return min(combinations(points.tolist(), 3), key=lambda corners: abs(_cross(*corners)))


def _hull(points: Exact) -> list[Point]:
    """Return the corners of the convex hull, counter-clockwise, by the monotone chain."""
    ordered = sorted(points.tolist())
    corners: list[Point] = []
    for sweep in (ordered, ordered[::-1]):
        chain: list[Point] = []
        for point in sweep:
            while len(chain) > 1 and _cross(chain[-2], chain[-1], point) <= 0:
                chain.pop()
            chain.append(point)
        corners += chain[:-1]
    return corners


def draw_ratio(construction: Fields) -> str:
    """Join the closest pairs in teal and the farthest in orange, seen in two dimensions."""
    exact, _ = scaled(np.array(construction["points"], dtype=object))
    exact -= exact.min(axis=0)
    points = (exact / exact.max()).astype(float)
    oblique = [(1, 0), (0, 1), *((0.4 / k, 0.25 * (-1) ** (k + 1)) for k in range(1, 15))]
    flat = points @ oblique[: points.shape[1]]
    picture = Picture(f"{len(points)} points", flat)
    squares = _squared_distances(points)
    shortest, longest = squares.min(), squares.max()
    for ends, square in zip(combinations(flat, 2), squares, strict=True):
        if square <= shortest * 1.001 or square >= longest * 0.999:
            picture.polygon(ends, shade(0) if square <= shortest * 1.001 else ACCENT)
    picture.dots(flat)
    return picture.svg()


def draw_triangle(construction: Fields) -> str:
    return _draw_smallest(np.array(construction["points"], dtype=float), np.array(_TRIANGLE))


def draw_convex(construction: Fields) -> str:
    exact, _ = scaled(np.array(construction["points"], dtype=object))
    exact -= exact.min(axis=0)
    points = (exact / exact.max()).astype(float)
    return _draw_smallest(points, np.array(_hull(points)))


def _draw_smallest(points: Exact, frame: Exact) -> str:
    picture = Picture(f"{len(points)} points and their smallest triangle", frame)
    picture.polygon(frame, FRAME)
    picture.polygon(_smallest_triangle(points), ACCENT)
    picture.dots(points)
    return picture.svg()


_HEILBRONN = {"n": between(3, 60)}
DISTANCE_RATIO = Problem(
    "distance-ratio", verify_ratio, {"n": between(2, 200), "dimension": between(1, 16)}, draw_ratio
)
TRIANGLE = Problem(
    "heilbronn-triangle", verify_triangle, _HEILBRONN, draw_triangle, forgives_rounding=True
)
CONVEX = Problem("heilbronn-convex", verify_convex, _HEILBRONN, draw_convex)
