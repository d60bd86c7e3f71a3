from dataclasses import replace

import pytest

from cladist.core.attempts import Capacity, Outcome, Plan
from cladist.core.errors import InputError
from cladist.core.scoring import Rank
from tests.search.driver import NO_ADVICE, Driver, notes_for, scored, settings


def kinds_shown(driver, plan):
    return [driver.outcomes[number].notes[index] for number, index in plan.notes]


def sometimes(driver, chance, **fields):
    """Answer with a new best program at the chance that the plan deserves."""

    def answer(plan):
        won = driver.rng.random() < chance(plan)
        outcome = driver.better(plan) if won else driver.worse(plan)
        return replace(outcome, **{name: value(plan) for name, value in fields.items()})

    return answer


@pytest.mark.parametrize("in_flight", [1, 30])
def test_given_weights_fix_the_share_of_all_calls(in_flight):
    driver = Driver(settings(["name=a:fast,weight=4", "name=a:deep,weight=1"]))
    driver.run(200, sometimes(driver, lambda plan: 0.3 * (plan.model == "a:deep")), in_flight)
    assert driver.plans("plan")
    assert 39 <= driver.tally(lambda plan: plan.model)["a:deep"] <= 42


@pytest.mark.parametrize(("bandit", "least", "most"), [(True, 140, 200), (False, 99, 101)])
def test_with_no_weights_the_better_model_gets_more_calls(bandit, least, most):
    driver = Driver(settings(["a:poor", "a:good"], bandit=bandit, **NO_ADVICE))
    driver.run(200, sometimes(driver, lambda plan: 0.4 if plan.model == "a:good" else 0.05))
    assert least <= driver.tally(lambda plan: plan.model)["a:good"] <= most


def test_of_two_equal_models_the_cheaper_codes_and_the_dearer_plans():
    driver = Driver(settings(["a:dear", "a:cheap"], budget={"max_cost": 5}))
    cost = {"a:dear": 0.1, "a:cheap": 0.01}
    driver.run(200, sometimes(driver, lambda _: 0.1, cost_usd=lambda plan: cost[plan.model]))
    assert driver.tally(lambda plan: plan.model, "edit")["a:cheap"] > 150
    assert {plan.model for plan in driver.plans("plan")} == {"a:dear"}


def test_the_planner_can_be_named():
    driver = Driver(settings(["a:one", "a:two"], planner="a:one"))
    assert {plan.model for plan in driver.run(40, driver.worse).plans("plan")} == {"a:one"}
    with pytest.raises(InputError, match="Name one of: a:one, a:two"):
        Driver(settings(["a:one", "a:two"], planner="one"))


def test_the_operator_that_brings_gains_is_used_most():
    driver = Driver(settings(**NO_ADVICE))
    driver.run(200, sometimes(driver, lambda plan: 0.5 * (plan.detail.get("operator") == "diff")))
    used = driver.tally(lambda plan: plan.detail.get("operator"))
    assert used["diff"] > 140
    assert used["rewrite"] and used["crossover"]


@pytest.mark.parametrize("in_flight", [1, 8])
@pytest.mark.parametrize("openings", [0, 3])
def test_a_run_opens_with_edits_that_each_get_their_own_direction(openings, in_flight):
    driver = Driver(settings(openings=openings))
    plans = driver.run(5, driver.worse, in_flight).plans("edit")
    assert len(plans) == 5
    directed = [plan.detail["opening"] for plan in plans if "opening" in plan.detail]
    assert sorted(directed) == list(range(openings))


def test_openings_take_a_quarter_of_a_small_budget():
    driver = Driver(settings(budget={"max_calls": 4}))
    assert driver.run(4, driver.worse, 4).tally(lambda plan: "opening" in plan.detail)[True] == 1


def test_a_stall_brings_ideas_and_each_second_try_builds_on_the_first():
    driver = Driver(settings())
    driver.run(13, driver.worse)
    assert [plan.proposer for plan in driver.plans()] == 5 * ["edit"] + ["plan"] + 7 * ["edit"]
    tries = [(plan.notes[-1], plan.parent) for plan in driver.plans()[6:12]]
    ideas = [(6, at) for at, kind in enumerate(driver.outcomes[6].notes) if kind == "idea"]
    assert tries == list(zip(2 * ideas, [0, 0, 0, 7, 8, 9], strict=True))
    assert [plan.detail["again"] for plan in driver.plans()[6:12]] == 3 * [False] + 3 * [True]
    assert not any("operator" in plan.detail for plan in driver.plans()[6:12])
    assert "idea" not in kinds_shown(driver, driver.plans()[-1])


def test_the_planner_is_told_how_its_ideas_fared():
    driver = Driver(settings(lessons=False, meta_prompts=False))
    driver.run(40, sometimes(driver, lambda plan: plan.notes == ((6, 1),)))
    second = driver.plans("plan")[1]
    assert second.notes == ((6, 0), (6, 1), (6, 2))
    assert second.detail["results"] == ["lost", "won", "lost"]


def test_a_rising_run_is_reviewed_for_lessons_and_needs_no_ideas():
    driver = Driver(settings())
    driver.run(40, driver.better)
    assert [plan.detail["kinds"] for plan in driver.plans("plan")] == [["lesson", "advice"]]
    assert "lesson" in kinds_shown(driver, driver.plans()[-1])


@pytest.mark.parametrize(
    ("switch", "kind"), [("ideas", "idea"), ("lessons", "lesson"), ("meta_prompts", "advice")]
)
def test_each_kind_of_note_has_its_switch(switch, kind):
    driver = Driver(settings(**{switch: False}))
    driver.run(100, driver.worse)
    shown = {each for plan in driver.plans("edit") for each in kinds_shown(driver, plan)}
    assert shown == {"idea", "lesson", "advice"} - {kind}


def test_advice_that_brings_gains_is_shown_most_and_outlives_the_rest():
    driver = Driver(settings(ideas=False, lessons=False))
    driver.run(30, driver.worse).run(1, lambda _: Outcome(0, notes=4 * ("advice",)))
    driver.run(500, sometimes(driver, lambda plan: 0.5 if (31, 2) in plan.notes else 0.02))
    assert len(driver.plans("plan")) >= 3
    assert sum(plan.notes == ((31, 2),) for plan in driver.plans()[-100:]) > 70


@pytest.mark.parametrize(("gives_notes", "most"), [(True, 5), (False, 4)])
def test_planning_calls_that_lead_to_nothing_grow_rare(gives_notes, most):
    driver = Driver(settings())
    driver.run(1000, driver.worse if gives_notes else lambda _: scored(-driver.rng.random()), 4)
    assert 2 <= len(driver.plans("plan")) <= most


def test_no_call_goes_to_planning_when_few_are_left():
    driver = Driver(settings())
    assert not driver.run(30, driver.worse, progress=0.95).plans("plan")


def test_an_edit_that_answers_a_planning_call_is_built_on():
    driver = Driver(settings())
    driver.run(7, lambda plan: scored(9.0) if plan.proposer == "plan" else driver.worse(plan))
    assert driver.plans()[-1].parent == 6


@pytest.mark.parametrize(
    ("passed", "repair", "expected"), [(0.9, True, [1]), (0.9, False, []), (0.1, True, [])]
)
def test_a_near_miss_gets_one_repair(passed, repair, expected):
    driver = Driver(settings(repair=repair))
    miss = Outcome(0, Rank(False, 0, passed))
    driver.run(1, lambda _: miss).run(
        20,
        lambda plan: miss if plan.parent == 1 and plan.proposer == "edit" else driver.worse(plan),
        4,
    )
    repairs = [plan.parent for plan in driver.plans() if plan.detail.get("operator") == "repair"]
    assert repairs == expected


def trials(calls, traits=None, tuning_pays=True, progress=0.0, tune=True, **times):
    """Count the trials beside some calls, where tuning always gains or never does."""
    traits = traits or {"floats": 4}
    driver = Driver(settings(tune=tune), scored(0.0, traits))
    best = 0.0

    def answer(plan):
        nonlocal best
        if plan.proposer == "plan":
            return notes_for(plan)
        gains = tuning_pays or plan.model
        best += bool(gains)
        return replace(scored(best if gains else -driver.rng.random(), traits), **times)

    for _ in range(calls):
        driver.run(1, answer).run(10_000, answer, can_call=False)
    before = len(driver.plans("tune"))
    driver.run(10_000, answer, in_flight=4, can_call=False, progress=progress)
    return len(driver.plans("tune")) - (before if progress else 0)


def test_trials_are_a_shrinking_overhead_beside_an_instant_model():
    assert 0 < trials(1000, model_s=0.02, evaluation_s=0.01) < 520
    assert trials(20, tune=False) == 0


def test_a_slow_evaluator_earns_few_trials():
    assert trials(20, model_s=30, evaluation_s=120) <= 1 < trials(20)


@pytest.mark.parametrize(
    ("model_s", "evaluation_s", "free"), [(80, 10, True), (30, 60, False), (0.1, 0.01, False)]
)
def test_trials_fill_the_wait_for_a_slow_model(model_s, evaluation_s, free):
    chosen = settings().updated({"workers": 2}, "the test")
    driver = Driver(chosen, scored(0.0, {"floats": 30}))

    def answer(plan):
        return replace(driver.worse(plan), model_s=model_s, evaluation_s=evaluation_s)

    call = driver.run(1, answer).run(99, answer, can_call=False).plans()[0]
    trial = driver.strategy.select(driver.rng, Capacity(False, True, [call]))
    assert bool(trial) == free
    assert driver.strategy.select(driver.rng, Capacity(True, True, [call])).model
    assert not driver.strategy.select(
        driver.rng, Capacity(False, True, [call, *2 * [Plan("tune")]])
    )


def test_tuning_gets_more_trials_where_it_pays_and_where_numbers_are_marked():
    assert trials(30, tuning_pays=False) < trials(30) / 2
    assert trials(30, {"floats": 4, "marked": 4}) > 3 * trials(30)


def test_the_last_tuning_is_bounded_even_if_it_keeps_gaining():
    assert trials(3, progress=1.0) == 100
    assert trials(3, progress=1.0, evaluation_s=5) == 5
