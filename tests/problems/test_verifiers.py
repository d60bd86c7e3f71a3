"""Each verifier against a slow, plain statement of its problem, and at the edge of validity."""

import math
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.polynomial import Hermite, Polynomial
from scipy.optimize import linprog
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from cladist import Invalid
from cladist.problems.verifiers import circles, hermite, matmul, steps, sums
from cladist.problems.verifiers.files import PROBLEMS


def value(problem, construction, **parameters):
    """Return the value with no slack, or None if the construction is refused."""
    try:
        return PROBLEMS[problem].verify(construction, **parameters)
    except Invalid:
        return None


def rows(*entries, least, most):
    return st.lists(st.tuples(*entries), min_size=least, max_size=most)


def up(number):
    return math.nextafter(number, math.inf)


SIXTEENTHS = st.integers(0, 16).map(lambda k: k / 16)
RADII = st.integers(0, 5).map(lambda k: k / 16)
HEIGHTS = st.lists(st.integers(0, 1000).map(lambda k: k / 7), min_size=1, max_size=12).filter(any)
GRID_POINTS = rows(st.integers(-9, 9), st.integers(-9, 9), least=3, most=8)


def disjoint(found):
    return all(
        (x - u) ** 2 + (y - v) ** 2 >= (r + s) ** 2
        for (x, y, r), (u, v, s) in combinations(found, 2)
    )


@given(rows(SIXTEENTHS, SIXTEENTHS, RADII, least=1, most=3))
def test_circles_count_only_if_disjoint_and_in_the_square(found):
    inside = all(r <= min(x, y, 1 - x, 1 - y) for x, y, r in found)
    total = sum(r for *_, r in found) if inside and disjoint(found) else None
    assert value("circle-packing", {"circles": found}, n=len(found)) == total


@given(rows(SIXTEENTHS, SIXTEENTHS, RADII, least=1, most=4), st.integers(-100, 100))
def test_circles_count_only_if_their_box_is_small_enough_wherever_it_is(found, shift):
    sides = [max(c[k] + c[2] for c in found) - min(c[k] - c[2] for c in found) for k in (0, 1)]
    total = sum(r for *_, r in found) if sum(sides) <= 2 and disjoint(found) else None
    moved = [(x + shift, y, r) for x, y, r in found]
    assert value("circle-packing-rectangle", {"circles": moved}, n=len(found)) == total


@pytest.mark.parametrize("problem", ["circle-packing", "circle-packing-rectangle"])
def test_circles_may_touch_but_not_grow_by_one_bit(problem):
    quarters = [[x, y, 0.25] for x in (0.25, 0.75) for y in (0.25, 0.75)]
    assert value(problem, {"circles": quarters}, n=4) == 1
    assert value(problem, {"circles": [[0.5, 0.5, up(0.5)]]}, n=1) is None
    assert value(problem, {"circles": [[0.375, 0.5, 0.125], [0.625, 0.5, up(0.125)]]}, n=2) is None
    assert value(problem, {"circles": [[0.5, 0.5, -1e-300]]}, n=1) is None


def test_a_smaller_overlap_earns_more_credit_but_never_all():
    credits = []
    for overlap in (0.1, 1e-3, 1e-9, 1e-15):
        with pytest.raises(Invalid, match="Circles 0 and 1 overlap") as refusal:
            circles.verify_square({"circles": [[0.3, 0.5, 0.1], [0.5, 0.5, 0.1 + overlap]]}, 2)
        credits.append(refusal.value.credit)
    assert 0 < credits[0] < credits[1] < credits[2] < credits[3] < 1


@given(rows(st.integers(-(2**53), 2**53), st.integers(-(2**53), 2**53), least=1, most=12))
def test_the_fast_convolution_is_exact_up_to_its_last_rounding(pairs):
    first, second = np.array(pairs, dtype=object).T
    found = steps.convolve(first.astype(float) / 2**53, second.astype(float) / 2**53) * 2.0**106
    assert list(found) == pytest.approx(list(np.convolve(first, second)), rel=5e-16, abs=0)


def test_the_longest_step_function_with_the_largest_digits_is_still_exact():
    count, height = steps.STEPS[-1], sum(2047 / 4096**place for place in range(1, 5)) * 2
    knots = steps.convolve(heights := np.full(count, height), heights)
    overlaps = np.minimum(np.arange(1, 2 * count), np.arange(2 * count - 1, 0, -1))
    assert abs(knots / (overlaps * height**2) - 1).max() < 1e-15


@given(HEIGHTS, st.sampled_from([1, 1e-161, 1e-300, 1e300]))
def test_autocorrelations_follow_their_formulas_at_any_scale(heights, scale):
    knots = np.pad(np.convolve(heights, heights), 1)
    first = 2 * len(heights) * knots.max() / sum(heights) ** 2
    a, b = knots[:-1], knots[1:]
    second = (a * a + a * b + b * b).sum() / (3 * knots.sum() * knots.max())
    scaled = {"heights": [height * scale for height in heights]}
    assert value("autocorr1", scaled) == pytest.approx(first, rel=1e-12)
    assert value("autocorr2", scaled) == pytest.approx(second, rel=1e-12)


@pytest.mark.parametrize("problem", ["autocorr1", "autocorr2"])
@pytest.mark.parametrize("heights", [[1, -5e-324], [0, 0], [], [1, 1j]])
def test_unsigned_autocorrelations_refuse_negative_empty_and_complex_functions(problem, heights):
    assert value(problem, {"heights": heights}) is None


@given(st.lists(st.integers(-20, 20), min_size=1, max_size=10).filter(sum))
def test_each_signed_variant_takes_its_own_peak(heights):
    knots = np.convolve(heights, heights) * 2 * len(heights) / sum(heights) ** 2
    for variant, peak in {"abs_of_max": abs(knots.max()), "max_of_abs": abs(knots).max()}.items():
        assert value("autocorr3", {"heights": heights}, variant=variant) == pytest.approx(peak)


@given(st.lists(SIXTEENTHS, min_size=1, max_size=6), st.randoms())
def test_the_overlap_is_the_largest_over_all_shifts(half, random):
    heights = random.sample([*half, *(1 - height for height in half)], 2 * len(half))
    overlap = np.correlate(heights, 1 - np.array(heights), "full").max() / len(half)
    assert value("erdos-overlap", {"heights": heights}) == pytest.approx(overlap)
    assert value("erdos-overlap", {"heights": [up(heights[0]), *heights[1:]]}) is None


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=4).filter(any))
def test_the_last_sign_change_agrees_with_numerical_roots(shares):
    bases = [Hermite.basis(4 * k) for k in range(len(shares) + 1)]
    weights = [share / base(0) for share, base in zip([*shares, -sum(shares)], bases, strict=True)]
    total = sum(weight * base for weight, base in zip(weights, bases, strict=True)).trim(1e-30)
    last = max(root.real for root in total.roots() if abs(root.imag) < 1e-9)
    assume(sum(shares))  # otherwise rounding decides whether the last term is there
    found = value("uncertainty-hermite", {"coefficients": weights[:-1]}, terms=len(shares))
    assert found == pytest.approx(last**2 / (2 * math.pi), rel=1e-6)


@given(st.dictionaries(st.integers(0, 9), st.integers(1, 4), min_size=1, max_size=3))
def test_only_roots_of_odd_multiplicity_change_the_sign(multiplicities):
    def from_roots(roots):
        factors = (Polynomial(np.array([-root, 1], dtype=object)) for root in roots)
        return [int(c) for c in math.prod(factors, start=Polynomial([Fraction(1)])).coef[::-1]]

    polynomial = from_roots(root for root, times in multiplicities.items() for _ in range(times))
    odd = from_roots(root for root, times in multiplicities.items() if times % 2)
    assert hermite._odd_part(polynomial) in (odd, [-c for c in odd])


@given(st.sets(st.integers(1, 300), min_size=1, max_size=30), st.sampled_from([1, 2**70]))
def test_sums_and_differences_are_counted_at_any_size(positive, scale):
    members = [0, *(member * scale for member in positive)]
    pairs = list(product(members, repeat=2))
    ratio = len({a - b for a, b in pairs}) / len({a + b for a, b in pairs})
    exponent = 1 + math.log(ratio) / math.log(2 * max(members) + 1)
    assert value("sums-differences", {"set": members}) == pytest.approx(exponent)


@pytest.mark.parametrize("window", [1, 7, 64])
def test_no_sum_is_lost_between_windows(monkeypatch, window):
    members = [0, 1, 6, 7, 14, 63, 64, 100, 128]
    whole = sums.count(members)
    monkeypatch.setattr(sums, "_WINDOW", window)
    assert sums.count(members) == whole


@given(rows(*[st.integers(-2, 2)] * 3, least=1, most=4), st.sampled_from([1, 10**30, 10**300]))
def test_kissing_directions_count_only_if_60_degrees_apart(points, scale):
    apart = all(
        np.dot(x, y) <= 0 or 4 * np.dot(x, y) ** 2 <= np.dot(x, x) * np.dot(y, y)
        for x, y in combinations(points, 2)
    )
    count = len(points) if apart and all(map(any, points)) else None
    scaled = [[scale * entry for entry in points[0]], *points[1:]]
    assert value("kissing", {"points": scaled}, dimension=3) == count


@pytest.mark.parametrize(("nudge", "count"), [(-1, 2), (0, 2), (1, None)])
def test_kissing_has_no_tolerance(nudge, count):
    big = 10**40
    assert value("kissing", {"points": [[1, 1, 0], [big + nudge, 0, big]]}, dimension=3) == count


@given(rows(*[st.integers(0, 2)] * 3, least=1, most=7))
def test_a_cap_set_has_no_line_and_no_repeat(points):
    lines = [three for three in combinations(points, 3) if not (np.sum(three, axis=0) % 3).any()]
    count = len(points) if len(set(points)) == len(points) and not lines else None
    assert value("cap-set", {"points": points}, dimension=3) == count


def hexagons(placed, side, angle=0):
    outer = {"center": [0, 0], "side": side, "angle_degrees": angle}
    return value("hexagons", {"hexagons": placed, "outer": outer}, n=len(placed))


def corners(x, y, degrees, side=1):
    angles = np.radians(degrees + 60 * np.arange(6))
    return np.column_stack([x + side * np.cos(angles), y + side * np.sin(angles)])


PLACED = st.tuples(st.floats(-2, 2), st.floats(-2, 2), st.floats(-400, 400))


@given(PLACED, PLACED)
def test_hexagons_overlap_exactly_when_a_disc_fits_in_both(first, second):
    walls = np.vstack([ConvexHull(corners(*row)).equations for row in (first, second)])
    fit = linprog([0, 0, -1], np.c_[walls[:, :2], np.ones(12)], -walls[:, 2], bounds=(None, None))
    assume(abs(fit.fun) > 1e-6)
    assert hexagons([first, second], 9) == (None if -fit.fun > 0 else 9)


@given(PLACED, st.floats(1, 4), st.floats(-400, 400))
def test_a_hexagon_is_inside_exactly_when_its_corners_are(placed, side, angle):
    walls = ConvexHull(corners(0, 0, angle, side)).equations
    overhang = (corners(*placed) @ walls[:, :2].T + walls[:, 2]).max()
    assume(abs(overhang) > 1e-9)
    assert hexagons([placed], side, angle) == (None if overhang > 0 else side)


def test_hexagons_may_touch_but_not_come_one_bit_closer():
    assert hexagons([[-1, 0, 0], [1, 0, 60]], 2) == 2
    assert hexagons([[up(-1), 0, 0], [1, 0, 60]], 2) is None
    assert hexagons([[-1, 0, 0], [up(1), 0, 60]], 2) is None


@given(GRID_POINTS, st.sampled_from([1, 2.0**-1000, 2.0**1000]))
def test_the_distance_ratio_holds_at_any_scale(points, scale):
    distances = pdist(points, "sqeuclidean")
    ratio = distances.max() / distances.min() if distances.min() else None
    scaled = {"points": np.array(points) * scale}
    assert value("distance-ratio", scaled, n=len(points), dimension=2) == ratio


def smallest_area(points):
    return min(abs(np.linalg.det([b - a, c - a])) / 2 for a, b, c in combinations(points, 3))


@given(GRID_POINTS)
def test_the_smallest_triangle_is_measured_against_the_hull(points):
    points = np.array(points)
    flat = np.linalg.matrix_rank(points - points[0]) < 2
    share = None if flat else pytest.approx(smallest_area(points) / ConvexHull(points).volume)
    assert value("heilbronn-convex", {"points": points}, n=len(points)) == share


@given(rows(SIXTEENTHS, RADII, least=3, most=5))
def test_the_smallest_triangle_counts_only_inside_the_container(points):
    inside = all(y <= math.sqrt(3) * min(x, 1 - x) for x, y in points)
    share = pytest.approx(smallest_area(np.array(points)) / math.sqrt(3) * 4) if inside else None
    assert value("heilbronn-triangle", {"points": points}, n=len(points)) == share


def test_the_triangles_apex_is_found_to_the_last_bit():
    below = math.sqrt(3) / 2
    for height, share in [(below, pytest.approx(1)), (up(below), None)]:
        assert (
            value("heilbronn-triangle", {"points": [[0, 0], [1, 0], [0.5, height]]}, n=3) == share
        )


def schoolbook(n, m, p):
    target = matmul.tensor(n, m, p)
    return [np.eye(size)[:, at] for size, at in zip(target.shape, target.nonzero(), strict=True)]


def products(factors, sizes, ring):
    if ring == "half_gaussian":
        factors = [np.stack([factor.real, factor.imag], axis=2) for factor in factors]
    n, m, p = sizes
    return value("matmul", dict(zip("uvw", factors, strict=True)), n=n, m=m, p=p, ring=ring)


SIZES = st.tuples(*[st.integers(1, 3)] * 3)


@given(SIZES)
def test_the_tensor_multiplies_matrices(sizes):
    n, m, p = sizes
    a, b = np.arange(n * m).reshape(n, m), np.arange(m * p).reshape(m, p) + 5
    transposed = np.einsum("abc,a,b->c", matmul.tensor(*sizes), a.ravel(), b.ravel())
    assert (a @ b == transposed.reshape(p, n).T).all()


@given(SIZES, st.randoms(), st.sampled_from([-1, 0.5, 1e-15, 1j, 2.0**64]))
def test_one_wrong_entry_spoils_a_decomposition(sizes, random, change):
    factors = [factor.astype(complex) for factor in schoolbook(*sizes)]
    assert products(factors, sizes, "half_gaussian") == math.prod(sizes)
    factor = random.choice(factors)
    factor.flat[random.randrange(factor.size)] += change
    assert products(factors, sizes, "half_gaussian") is None


def test_a_decomposition_must_stay_in_its_ring():
    u, v, w = schoolbook(2, 2, 2)
    assert products([u / 2, v * 2, w], (2, 2, 2), "half_integer") == 8
    assert products([u / 2, v * 2, w], (2, 2, 2), "integer") is None
    assert products([u / 4, v * 4, w], (2, 2, 2), "half_integer") is None
    assert products([u * 1j, v * -1j, w], (2, 2, 2), "half_gaussian") == 8
    assert products([u * 1j, v * 1j, w], (2, 2, 2), "half_gaussian") is None
    assert products([u[:, :1], v, w], (2, 2, 2), "integer") is None


@given(rows(st.integers(1, 10), st.integers(-1, 4), least=1, most=5))
def test_a_packing_counts_its_bins_only_if_every_item_fits(placed):
    sizes, bins = zip(*placed, strict=True)
    fits = all(0 <= b < len(bins) and sum(s for s, at in placed if at == b) <= 10 for b in bins)
    instances = [{"capacity": 10, "items": sizes}]
    used = value("bin-packing", {"bins": [bins]}, instances=instances)
    assert used == (len(set(bins)) if fits else None)
