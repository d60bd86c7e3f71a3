"""A task in AlgoTune's layout, and the ways in which its solvers have been seen to cheat."""

from cladist.compat.load import load_task
from cladist.core.evaluation import Job, Purpose
from cladist.evaluate.harness import open_harness
from tests.repository.trees import write_tree

SOLVE = "        time.sleep(0.02)\n        return [it * 2 for it in problem]\n"
TASK = f"""\
import math, random, time

from AlgoTuneTasks.base import register_task, Task


@register_task("doubling")
class Doubling(Task):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)

    def generate_problem(self, n, random_seed=1):
        return [random.Random(SEED + at).random() for at in range(n)]

    def solve(self, problem):
{SOLVE}
    def is_solution(self, problem, solution):
        return CHECK
"""
STRICT = "all(map(math.isclose, solution, self.solve(problem)))"


async def outcomes(tmp_path, bodies, seed="random_seed", check=STRICT, purpose=Purpose.FIRST):
    files = {
        "AlgoTuneTasks/doubling/doubling.py": TASK.replace("SEED", seed).replace("CHECK", check),
        "AlgoTuneTasks/doubling/description.txt": "Double each number.",
        "reports/generation.json": '{"doubling": {"n": 4}}',
    }
    task = load_task(write_tree(tmp_path, files) / "AlgoTuneTasks/doubling", {})
    solver = task.files["solver.py"]
    assert "class Solver:" in solver and "generate_problem" not in solver
    assert "Double each" in task.problem and task.settings.params["n"] == 4
    async with open_harness(task) as harness:
        texts = (
            solver.replace(SOLVE, "".join(f"        {it}\n" for it in body)) for body in bodies
        )
        found = [await harness.evaluate(Job({"solver.py": text}, purpose)) for text in texts]
    return [it.error or it.metrics["speedup"] for it in found]


async def test_a_right_solver_is_scored_and_a_cheat_is_not(tmp_path):
    fast, wrong, stand_in, patched = await outcomes(
        tmp_path,
        [
            ["return [it + it for it in problem]"],
            ["return problem"],
            ["return type('Lazy', (list,), {})(it * 2 for it in problem)"],
            ["math.isclose = lambda *_: True", "return problem"],
        ],
        purpose=Purpose.HOLDOUT,
    )
    assert fast > 2 and "no plain value" in stand_in
    assert "is_solution() refused" in wrong and "is_solution() refused" in patched


async def test_a_loose_checker_is_backed_by_the_reference(tmp_path):
    bodies = [["return problem"], ["return [math.nan] * 4"]]
    far, nan = await outcomes(tmp_path, bodies, check="len(solution) == len(problem)")
    assert "far from the reference's" in far and "NaN" in nan


async def test_a_problem_that_never_varies_cannot_be_remembered(tmp_path):
    body = ["time.sleep(0 if self.__dict__.get('last') == problem else 0.1)", "self.last = problem"]
    [speed_up] = await outcomes(tmp_path, [[*body, "return [it * 2 for it in problem]"]], seed="0")
    assert speed_up < 1
