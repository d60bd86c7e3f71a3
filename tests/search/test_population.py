from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladist.core.attempts import Outcome
from cladist.core.scoring import Rank
from cladist.search.cells import Grid, locate
from cladist.search.members import Family, Member
from cladist.search.pareto import Front
from tests.search.driver import NO_ADVICE, Driver, scored, settings

numbers = st.floats(allow_nan=False, allow_infinity=False)


def plain(first=None, seed=0, **search):
    return Driver(settings(**NO_ADVICE | search), first, seed)


def member(number, score):
    return Member.of(Outcome(number, Rank(True, 0, score)), Family())


@given(st.lists(st.tuples(numbers, numbers, numbers), min_size=1, max_size=60))
def test_each_cell_holds_its_best_however_the_bins_have_stretched(rows):
    grid, points = Grid(["x", "y"]), []
    for number, (score, x, y) in enumerate(rows):
        points.append(locate(scored(score, x=x, y=y), ["x", "y"]))
        grid.add(member(number, score), points[-1])
    best = {}
    for (score, *_), point in zip(rows, points, strict=True):
        best[grid.cell(point)] = max(score, best.get(grid.cell(point), score))
    assert {cell: elite.rank.score for cell, (elite, _) in grid.cells.items()} == best
    assert len(best) <= 100


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_a_named_metric_spreads_programs_over_cells_at_any_scale(unit):
    def cells(**search):
        driver = plain(islands=1, **search)
        driver.run(60, lambda _: scored(driver.rng.random(), load=unit * driver.rng.uniform(9, 10)))
        return len(driver.strategy.population.islands[0].grid.cells)

    assert cells(features=["load"]) >= 6
    assert cells() == 1


@given(st.lists(st.tuples(st.integers(-4, 4), st.integers(-4, 4)), min_size=1, unique=True))
def test_the_front_is_the_programs_that_nothing_beats_on_every_metric(points):
    front = Front()
    for number, (a, b) in enumerate(points):
        front.add(member(number, a), {"a": a, "b": b})
    unbeaten = {
        p for p in points if not any(q != p and min(map(int.__sub__, q, p)) >= 0 for q in points)
    }
    assert {points[each.number] for each in front.members} == unbeaten


def test_a_large_front_is_thinned_and_keeps_its_ends():
    front = Front()
    for number in range(500):
        front.add(member(number, 0), {"a": -number, "b": number})
    kept = {each.number for each in front.members}
    assert len(kept) < 50
    assert {0, 499} <= kept


@pytest.mark.parametrize(("probability", "least", "most"), [(0, 0, 15), (1, 75, 125)])
def test_pareto_sampling_breeds_from_the_best_on_another_metric(probability, least, most):
    driver = plain(pareto_probability=probability, islands=1, openings=0)
    driver.run(1, lambda _: scored(-9.0, speed=5.0)).run(1, lambda _: scored(1.0, speed=1.0))
    driver.run(200, lambda _: scored(-driver.rng.random(), speed=0.0))
    assert least <= driver.tally(lambda plan: plan.parent)[1] <= most


def test_a_rising_line_gets_nearly_every_call():
    driver = plain()
    plans = driver.run(200, driver.better).plans()
    assert sum(plan.parent == number for number, plan in enumerate(plans)) > 170


def test_a_partly_correct_program_never_outranks_a_correct_one():
    driver = plain(scored(-1e15), repair=False)
    driver.run(10, lambda _: Outcome(0, Rank(False, 0, 0.99)))
    assert driver.strategy.population.best.number == 0
    assert not any(plan.inspirations for plan in driver.plans() if plan.parent == 0)


def test_partly_correct_programs_climb_towards_a_correct_one():
    driver = plain(Outcome(0, Rank(False, 0, 0.1)))
    driver.run(12, lambda plan: Outcome(0, Rank(False, 0, driver.score(plan.parent) + 0.05)))
    assert driver.best > 0.5


def escapes(seed, **search):
    """A hill of height 5, and a rare jump to the foot of one of height 50."""
    driver = plain(seed=seed, **search)

    def answer(plan):
        score, rng = driver.score(plan.parent), driver.rng
        far = driver.outcomes[plan.parent].metrics.get("far", 0.0)
        if not far and rng.random() < 0.05:
            return scored(-10 + rng.random(), far=1.0)
        score += rng.gauss(-0.3, 1.5)
        return scored(score - 2 * max(score - (50 if far else 5), 0), far=far)

    return driver.run(300, answer).best > 5


def test_restarts_find_the_higher_hill_that_greedy_search_misses():
    assert sum(escapes(seed) for seed in range(10)) >= 8
    assert sum(escapes(seed, restarts=False) for seed in range(10)) <= 3
    assert not any(escapes(seed, strategy="greedy") for seed in range(10))


def test_restarts_do_not_sink_ever_lower_in_a_long_stall():
    driver = plain()
    driver.run(1500, lambda plan: scored(driver.score(plan.parent) - driver.rng.random()))
    assert min(driver.score(plan.parent) for plan in driver.plans()) > -5


@pytest.mark.parametrize(("twins", "shown"), [(True, 0), (False, 2)])
def test_programs_that_behave_alike_count_as_one(twins, shown):
    driver = plain(twins=twins, islands=1)
    assert len(driver.run(10, lambda _: scored(0.0)).plans()[-1].inspirations) == shown


def test_the_search_moves_along_a_plateau_but_not_into_longer_code():
    driver = plain(scored(0.0, {"size": 50}), islands=1)
    driver.run(1, lambda _: scored(0.0, {"size": 50})).run(1, lambda _: scored(0.0, {"size": 99}))
    assert driver.strategy.population.best.number == 1


@pytest.mark.parametrize("count", [0, 4])
def test_a_plan_has_as_many_inspirations_as_set(count):
    driver = plain(inspirations=count, islands=1)
    last = driver.run(10, driver.worse).plans()[-1]
    assert len({*last.inspirations} - {last.parent}) == count


def test_ancestors_inspire_only_where_nothing_else_could():
    driver = plain(islands=1)
    driver.run(4, driver.better)
    assert [plan.inspirations for plan in driver.plans()] == [(), (0,), (1,), (2, 1)]
    assert driver.run(2, driver.worse).plans()[-1].inspirations == (5,)


@pytest.mark.parametrize("score", [-5.0, 500.0])
def test_a_program_added_during_the_run_is_built_on(score):
    driver = plain()
    driver.run(30, driver.better).add(scored(score))
    driver.run(60, lambda _: scored(-100 - Random(driver.count).random()))
    assert driver.tally(lambda plan: plan.parent)[31] >= 1
