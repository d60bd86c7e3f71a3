"""What every strategy promises the engine."""

import pickle
from random import Random

import pytest

from cladist.core.attempts import Capacity, Outcome
from cladist.core.scoring import Rank
from cladist.search.factory import build_strategy
from tests.search.driver import Driver, notes_for, scored, settings

TRAITS = {"size": 40, "floats": 3, "integers": 2, "python": 1}
SETTINGS = {
    "guided": settings(["a:one", "a:two"], islands=3, pareto_probability=0.2, features=["other"]),
    "one island": settings(["a:three"], islands=1),
    "model-free": settings([]),
    "greedy": settings(strategy="greedy"),
    "best-of-n": settings(strategy="best-of-n"),
    "random": settings([], strategy="random"),
}
every_strategy = pytest.mark.parametrize("chosen", SETTINGS.values(), ids=SETTINGS)


def anything(seed, scale=1.0, shift=0.0):
    """Return an answer that gives outcomes of every kind."""
    rng = Random(seed)

    def answer(plan):
        draw = rng.random()
        traits = TRAITS | {"size": rng.randrange(300), "floats": rng.choice((0, 1, 3, 50))}
        if plan.proposer == "plan" and draw < 0.8:
            return notes_for(plan)
        if draw < 0.2:
            return Outcome(0, rejected=rng.choice(("duplicate", None)))
        if draw < 0.3:
            return Outcome(0, Rank(False, 0, rng.random()), traits=traits)
        score = scale * (round(64 * rng.gauss()) + shift)
        others = {"other": rng.choice((-1e300, 0.0, rng.random()))} if draw < 0.9 else {}
        return scored(score, traits, **others)

    return answer


def choices(strategy):
    return [strategy.select(Random(seed), Capacity(seed % 2 == 0, True)) for seed in range(40)]


@every_strategy
def test_a_replay_of_the_outcomes_rebuilds_the_strategy(chosen):
    driver = Driver(chosen, scored(0.0, TRAITS)).run(500, anything(1), in_flight=7)
    replayed = build_strategy(chosen)
    for plan, outcome in driver.log:
        replayed.observe(plan, outcome)
    assert any(choices(replayed))
    assert choices(replayed) == choices(driver.strategy)


@every_strategy
def test_selecting_changes_nothing(chosen):
    strategy = Driver(chosen, scored(0.0, TRAITS)).run(200, anything(2)).strategy
    before = pickle.dumps(strategy)
    choices(strategy)
    assert pickle.dumps(strategy) == before


@every_strategy
def test_a_run_can_be_resumed_with_any_other_settings(chosen):
    for earlier in SETTINGS.values():
        old = Driver(earlier, scored(0.0, TRAITS)).run(150, anything(3), in_flight=3)
        new = Driver(chosen, scored(0.0, TRAITS))
        for plan, outcome in old.log[1:]:
            new.observe(plan, outcome)
        new.count = old.count
        assert new.run(50, anything(4)).count == old.count + 50
        assert {plan.model for plan in new.plans()[-50:]} <= {None, *chosen.ensemble}


@every_strategy
@pytest.mark.parametrize(("scale", "shift"), [(2.0**-200, 0), (2.0**200, -1e6)])
def test_the_size_and_the_sign_of_scores_change_no_choice(chosen, scale, shift):
    plain = Driver(chosen, scored(0.0, TRAITS)).run(300, anything(5))
    moved = Driver(chosen, scored(scale * shift, TRAITS)).run(300, anything(5, scale, shift))
    assert moved.plans() == plain.plans()


@every_strategy
def test_only_ranked_programs_and_a_failed_seed_breed(chosen):
    driver = Driver(chosen, Outcome(0, traits=TRAITS)).run(300, anything(6), in_flight=30)
    assert len(driver.plans()) == 300
    parents = {plan.parent for plan in driver.plans()}
    assert {number for number in parents if not driver.outcomes[number].rank} == {0}


@every_strategy
def test_no_plan_starts_that_the_opening_forbids(chosen):
    assert build_strategy(chosen).select(Random(0), Capacity(True, True)) is None
    strategy = Driver(chosen, scored(0.0, TRAITS)).run(20, anything(7)).strategy
    for rng in map(Random, range(20)):
        assert strategy.select(rng, Capacity(False, False)) is None
        assert not getattr(strategy.select(rng, Capacity(False, True)), "model", None)
        assert getattr(strategy.select(rng, Capacity(True, False)), "model", True)


def test_with_no_model_and_nothing_to_change_there_is_no_plan():
    assert Driver(settings([]), scored(1.0, {"size": 9})).run(5, None).plans() == []


def test_the_model_free_search_ends_when_it_only_repeats_itself():
    driver = Driver(settings([]), scored(1.0, {"integers": 1}))
    assert 0 < len(driver.run(1000, lambda _: Outcome(0, rejected="duplicate")).plans()) < 1000


@pytest.mark.parametrize(
    ("strategy", "parents"), [("greedy", [0, 1, 2, 3]), ("best-of-n", [0, 0, 0, 0])]
)
def test_baselines_build_on_what_their_names_say(strategy, parents):
    driver = Driver(settings(strategy=strategy))
    assert [plan.parent for plan in driver.run(4, driver.better).plans()] == parents


def test_the_random_baseline_ignores_scores():
    driver = Driver(settings(strategy="random"))
    plans = driver.run(200, driver.better).plans()
    assert 0.4 < sum(plan.parent / at for at, plan in enumerate(plans, 1)) / 200 < 0.6
    assert len(plans[-1].inspirations) == 2


def test_a_score_with_no_upper_bound_never_overflows_the_tuner():
    traits = {"floats": 2}
    driver = Driver(settings([]), scored(1.0, traits))

    def answer(plan):
        score = driver.score(plan.parent) * (1 + max(*plan.detail["floats"], -0.5))
        return scored(min(score, 1e300), traits)

    assert driver.run(4000, answer).best > 1e50
