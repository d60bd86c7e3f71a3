"""No false winner."""

from collections import Counter
from itertools import count
from random import Random

import pytest

from cladist.core.attempts import Plan
from cladist.core.evaluation import Evaluation
from cladist.core.experiment import Entry, Phase
from cladist.engine.confirm import Confirmer
from tests.runs import SERIAL, ae, counting, evolve, in_turn, rewrite, write_task

# The noise depends on the text and the seed alone, so each of these runs repeats.
NOISY = """
    import random

    def score(program):
        luck = random.Random(f"{program.params['run']}{program.seed}{program.files}")
        return -program.call("value") * (1 + luck.expovariate(10))
"""


def noisy_run(task, run, gain):
    steps = count()

    def script(prompt):
        step = next(steps)
        return rewrite(f"VALUE = {1 / (1 + gain) if step == 3 else 1}\nIDLE = {step}")

    return evolve(task, script, max_programs=9, params={"run": run}, seed=run, **SERIAL)[0]


@pytest.mark.parametrize(("gain", "verdict"), [(0, "no_gain"), (0.3, "improved")])
def test_noise_is_told_from_gain_in_19_of_20_runs(tmp_path, gain, verdict):
    task = write_task(tmp_path, NOISY)
    results = [noisy_run(task, run, gain) for run in range(20)]
    assert sum(result.verdict == verdict for result in results) >= 19
    for result in results:
        if result.verdict == "improved":
            assert 0 < result.gain.low < result.gain.best - result.gain.initial < result.gain.high
        else:
            assert (result.best_score, "IDLE" in result.source) == (result.initial_score, False)


def entry(number, score, noise=0.1):
    result = Evaluation({"score": score}, score=score)
    return Entry(
        number, Phase.COMPLETED, Plan("edit"), False, 0, "", {}, None, result, noise, None, (), 0,
        0, True, None,
    )  # fmt: skip


@pytest.mark.parametrize(("gain", "least", "most"), [(0, 0, 0.02), (0.3, 0.98, 1)])
async def test_the_confirmer_errs_in_under_2_of_100_verdicts(gain, least, most):
    luck = Random(1)

    async def measure(entry, purpose, seed):
        score = -(1 + luck.expovariate(10)) / (1 + gain * bool(entry.number))
        return Evaluation({"score": score}, score=score)

    confirmer = Confirmer(entry(0, -1.1), measure, count(), held_out=False)
    finalists = [entry(number, -1.0) for number in range(1, 9)]
    wins = [(await confirmer.confirm(finalists)).winner is not None for _ in range(1000)]
    assert least <= sum(wins) / len(wins) <= most


def test_on_a_steady_task_each_leader_is_measured_once_more(tmp_path):
    log = tmp_path / "log"
    log.mkdir()
    evaluator = f"""
        def score(program):
            with open("{log}/seeds", "a") as file:
                print(program.seed, file=file)
            return program.call("value")
    """
    task = write_task(tmp_path / "task", evaluator, config=f'sandbox.write = ["{log}"]')
    result, _ = evolve(task, counting(), max_programs=10, **SERIAL)
    assert (result.verdict, result.gain.low, result.gain.high) == ("improved", 9, 9)
    seeds = Counter(map(int, (log / "seeds").read_text().split()))
    assert (seeds[1], seeds[2], sum(n for seed, n in seeds.items() if seed > 2)) == (10, 1, 12)
    assert seeds[0] <= 10 + 2  # the first evaluations, and the checks of the evaluator


HELD_OUT = """
    def closeness(program, xs):
        return -sum(abs(y - x * x) for x, y in zip(xs, program.map("guess", zip(xs))))

    def score(program):
        return closeness(program, [1, 2, 3])

    def holdout(program):
        program.note("secret", "held-out-insight")
        return closeness(program, [4, 5])
"""
GUESS = "# EVOLVE-BLOCK-START\ndef guess(x):\n    return x\n# EVOLVE-BLOCK-END\n"
MEMORISED = rewrite("def guess(x):\n    return {1: 1, 2: 4, 3: 9}.get(x, 0)")


def test_a_program_that_overfits_is_no_gain(tmp_path):
    task = write_task(tmp_path, HELD_OUT, GUESS)
    result, _ = evolve(task, in_turn(MEMORISED), max_programs=2, name="x")
    assert (result.verdict, result.best_score, result.gain.held_out) == ("no_gain", -8, True)
    assert ae("results", "patch", "x").out == ""
    assert ae("results", "best", "x", "--json").json[0]["id"] == result.best_program


def test_the_finalist_that_generalises_wins_and_prompts_never_see_why(tmp_path):
    task = write_task(tmp_path, HELD_OUT, GUESS)
    script = in_turn(
        rewrite("def guess(x):\n    return 3 * x - 2"), MEMORISED, rewrite("guess = abs")
    )
    result, _ = evolve(task, script, max_programs=3, name="x", **SERIAL)
    assert (result.verdict, result.best_score, result.gain.best) == ("improved", -2, -18)
    assert (result.gain.initial_metrics, result.gain.best_metrics) == (
        {"score": -32},
        {"score": -18},
    )
    again, server = evolve(task, script, max_programs=3, start_from="x")
    assert again.model_calls
    assert not any("held-out-insight" in prompt for prompt in server.prompts)


def test_a_winner_that_fails_when_run_again_gives_way(tmp_path):
    evaluator = "def score(program):\n    return program.call('value') / (1 - flaky(program))\n"
    evaluator += "def flaky(program):\n    return program.seed > 0 and program.call('value') == 3\n"
    result, _ = evolve(write_task(tmp_path, evaluator), counting(), max_programs=3, **SERIAL)
    assert (result.verdict, result.best_score) == ("improved", 2)


REPAIR = """
    def test_one(program):
        assert program.call("double", 1)[0] == 2

    def test_two(program):
        assert program.call("double", 2)[0] == 4

    def test_three(program):
        assert program.call("double", 3)[0] == 6

    def score(program):
        return -program.call("double", 1)[1]
"""


def test_a_faster_wrong_child_is_repaired_step_by_step(tmp_path):
    def version(result, steps):
        return f"def double(x):\n    return {result}, {steps}\n"

    slow = f"# EVOLVE-BLOCK-START\n{version('2 * x', 100)}# EVOLVE-BLOCK-END\n"
    edits = [rewrite(version(result, 10)) for result in ("2", "min(2 * x, 4)", "x + x")]
    task = write_task(tmp_path, REPAIR, slow)
    script = in_turn(*edits)
    with_two, _ = evolve(task, in_turn(*edits), max_programs=3, **SERIAL)
    assert (with_two.best_score, with_two.verdict) == (-100, "no_gain")

    result, server = evolve(task, script, max_programs=4, name="x", seed=0, **SERIAL)
    _, *children = ae("program", "list", "x", "--json").json
    assert [child["passed"] for child in children] == pytest.approx([1 / 3, 2 / 3, 1])
    assert [child["penalty"] for child in children] == pytest.approx([-2e12 / 3, -1e12 / 3, 0])
    assert children[0]["score"] < children[1]["score"] < children[2]["score"] == -10
    assert (result.best_program, result.failed) == (children[2]["id"], 2)
    assert "test_three" in server.prompts[2]


@pytest.mark.parametrize("held_out", [False, True])
async def test_no_coin_toss_among_many_passes_for_a_steady_gain(held_out):
    luck = Random(1)

    async def measure(entry, purpose, seed):
        score = luck.choice([-9, 11]) if entry.number else 1
        return Evaluation({"score": score}, score=score)

    confirmer = Confirmer(entry(0, 1, noise=0), measure, count(), held_out)
    lucky = [entry(number, 11, noise=0) for number in range(1, 31)]
    wins = [(await confirmer.confirm(lucky)).winner is not None for _ in range(400)]
    assert sum(wins) / len(wins) <= 0.02
