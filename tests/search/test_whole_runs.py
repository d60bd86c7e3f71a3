"""The search through the real engine, store and harness."""

import re
from random import Random

import cladist
from cladist.runner.compare import outcomes_of
from cladist.search.cells import locate
from cladist.search.factory import build_strategy
from tests.llm.server import model_server
from tests.runs import SERIAL, evolve, in_turn, parent_value, rewrite, stored, write_task

PEAK = """
def score(program):
    value = program.call("value")
    return {"score": -abs(value - 7.3), "digit": round(value * 1000) % 10}
"""


def test_a_parallel_run_uses_every_island_migrates_and_keeps_each_cells_best(tmp_path):
    rng = Random(0)
    search = {"islands": 3, "features": ["digit"], "pareto_probability": 0.1}
    result, _ = evolve(
        write_task(tmp_path, PEAK),
        lambda prompt: rewrite(f"VALUE = {parent_value(prompt) + rng.gauss(0, 3):.6f}"),
        max_programs=200,
        concurrency=6,
        workers=2,
        settings={"search": search},
    )
    with stored(result.experiment) as records:
        strategy, history = build_strategy(records.task().settings), list(outcomes_of(records))
    for plan, outcome in history:
        strategy.observe(plan, outcome)

    born_on = {outcome.number: plan.island for plan, outcome in history[1:] if outcome.rank}
    assert set(born_on.values()) == {0, 1, 2}
    islands = list(enumerate(strategy.population.islands))
    assert any(born_on.get(it.number, at) != at for at, own in islands for it in own.grid.elites)
    for plan, outcome in history:
        if outcome.rank:
            grid = strategy.population.islands[plan.island].grid
            elite, _ = grid.cells[grid.cell(locate(outcome, ["digit"]))]
            assert elite.rank >= outcome.rank
    assert strategy.population.best.rank.score == result.best_score


def test_a_proposal_that_scores_below_its_parent_wins_once_tuned(tmp_path):
    task = write_task(
        tmp_path, PEAK, "# EVOLVE-BLOCK-START\nvalue = 'sixths'.__len__\n# EVOLVE-BLOCK-END\n"
    )
    reply = in_turn(rewrite("def value():\n    return 5.0  # tune: 0.0..10.0"))
    result, _ = evolve(task, reply, tune=True, max_calls=1, seed=1, **SERIAL)
    assert (result.programs, result.initial_score) == (2, -abs(6 - 7.3))
    assert 0 < result.trials <= 160
    assert result.best_score > -0.1
    assert "# tune: 0.0..10.0" in result.source


def test_ideas_and_lessons_reach_the_edits_that_follow(tmp_path):
    values = iter(range(-1, -99, -1))

    def script(prompt):
        if "IDEA:" in prompt:
            return "LESSON: Less is worse.\nIDEA: Count upwards.\nIDEA: Count sideways."
        return rewrite(f"VALUE = {100 if '- Count upwards.' in prompt else next(values)}")

    with model_server(script) as server:
        model = {"model": "openai:mock", "base_url": server.url, "tune": False}
        result = cladist.evolve(write_task(tmp_path), max_calls=8, quiet=True, **model, **SERIAL)
    assert (result.best_score, result.model_calls, result.programs) == (100, 8, 8)
    assert "score = -5" in server.prompts[5]
    assert "Less is worse." in server.prompts[6]
    *openings, third = (prompt.partition("# Your task")[2] for prompt in server.prompts[:3])
    assert len({*openings, third}) == 3


def test_with_no_model_the_numbers_of_any_language_are_tuned(tmp_path):
    (tmp_path / "initial_program.c").write_text(
        "// EVOLVE-BLOCK-START\ndouble rate = 0.5;\nint tile = 16;\n// EVOLVE-BLOCK-END\n"
    )
    (tmp_path / "evaluator.py").write_text(
        "import re\n"
        "def score(program):\n"
        "    rate, tile = map(float, re.findall(r'= (.*);', program.files['initial_program.c']))\n"
        "    return -abs(rate - 1.25) - abs(tile - 64) / 64\n"
    )
    result = cladist.evolve(tmp_path, max_programs=120, seed=0, quiet=True, **SERIAL)
    assert "int tile = 64;" in result.source
    assert abs(float(re.search(r"rate = (.*);", result.source)[1]) - 1.25) < 0.1
