from random import Random

import pytest

from cladist.core.errors import EvaluatorFault
from cladist.core.evaluation import Evaluation, Gate, Job, Lease
from cladist.core.scoring import failure
from cladist.worker.canary import Canary

KNOWN = Job({"known": ""}, objective="score")
CRASH = failure(Gate.EVALUATION, "It crashed.")


class Evaluator:
    def __init__(self, candidate, known=lambda: Evaluation({"score": 1.5})):
        self.candidate, self.known, self.checks = candidate, known, 0

    async def evaluate(self, job):
        self.checks += job.files == KNOWN.files
        return self.known() if job.files == KNOWN.files else self.candidate()


@pytest.fixture(autouse=True)
def _each_evaluation_takes_a_second(monkeypatch):
    ticks = iter(range(10**9))
    monkeypatch.setattr("cladist.worker.canary.time", type("", (), {"monotonic": ticks.__next__}))


async def serve(evaluator, numbers, canary=None, *, steady=True):
    canary = canary or Canary(evaluator, KNOWN, Evaluation({"score": 1.5}, timings_s={"": 1}))
    for number in numbers:
        await canary.evaluate(Lease(number, Job({}, objective="score", steady=steady), "", 1))
    return canary


@pytest.mark.parametrize(("failing", "most"), [(0, 0.011), (0.3, 0.06), (1, 0.07)])
async def test_checks_take_a_small_share_however_many_candidates_fail(failing, most):
    rng = Random(0)
    evaluator = Evaluator(
        lambda: CRASH if rng.random() < failing else Evaluation({"score": rng.random()})
    )
    await serve(evaluator, range(1000))
    assert 0 < evaluator.checks <= most * 1000


async def test_a_late_fault_is_found_within_sixteen_failures_which_are_all_in_doubt():
    evaluator = Evaluator(lambda: CRASH)
    canary = await serve(evaluator, range(200))
    evaluator.known = lambda: CRASH
    with pytest.raises(EvaluatorFault, match="fails now: It crashed"):
        await serve(evaluator, range(200, 217), canary)
    assert set(range(200, max(canary.unchecked) + 1)) <= canary.doubted


async def test_a_flaky_or_noisy_known_program_is_no_fault():
    rng, results = Random(0), iter([CRASH, CRASH] * 2)
    evaluator = Evaluator(
        lambda: CRASH, lambda: (rng.random() < 0.4 and next(results, 0)) or Evaluation({"score": 9})
    )
    await serve(evaluator, range(100), steady=False)
    assert evaluator.checks > 5


@pytest.mark.parametrize("nothing", [Evaluation({"score": 0}), CRASH])
async def test_where_the_initial_program_scores_nothing_a_better_one_shows_the_fault(nothing):
    evaluator = Evaluator(lambda: Evaluation({"score": 5}), lambda: nothing)
    canary = await serve(evaluator, range(2), Canary(evaluator, KNOWN, nothing))
    evaluator.candidate = lambda: nothing
    with pytest.raises(EvaluatorFault, match="had a score before"):
        await serve(evaluator, range(2, 8), canary)
