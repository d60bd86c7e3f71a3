"""Whole runs, in which the prompts, the search, the stop rule and the results must agree."""

import random

import numpy as np
import pytest

import cladist
from tests.llm.server import model_server
from tests.runs import (
    EDITS_ONLY,
    SERIAL,
    ae,
    counting,
    evolve,
    in_turn,
    model_flags,
    parent_value,
    rewrite,
    write_task,
)

LOSS = """
    def score(program):
        value = program.call("value")
        print("the value was", value)
        program.save("value.txt", str(value))
        return {"score": -100 * value, "neg_loss": value - 10}
"""


def test_one_negative_objective_decides_the_parent_the_target_and_the_best(tmp_path):
    replies = ["VALUE = 5", "VALUE = 1 / 0", "VALUE = float('nan')", "VALUE = -3", "VALUE = 8"]
    greedy = {"search": {"strategy": "greedy"}}
    result, server = evolve(
        write_task(tmp_path, LOSS),
        in_turn(*map(rewrite, replies)),
        objective="neg_loss",
        target=-2,
        settings=greedy,
        name="it",
        **SERIAL,
    )
    assert [parent_value(prompt) for prompt in server.prompts] == [1, 5, 5, 5, 5]
    assert "the value was 1" in server.prompts[0]
    assert (result.stop_reason, result.best_score, result.failed) == ("target", -2, 2)
    assert result.artifacts == {"value.txt": b"8"}
    assert [each["score"] for each in ae("results", "best", "it", "--json").json] == [
        *(-2, -5, -9, -13)
    ]


@pytest.mark.parametrize("refused", [True, False])
def test_a_near_duplicate_is_evaluated_only_if_the_setting_allows(tmp_path, refused):
    replies = in_turn(rewrite("VALUE = 1  # the same"), rewrite("VALUE = 2"))
    settings = {"search": EDITS_ONLY["search"] | {"near_duplicates": refused}}
    result, _ = evolve(write_task(tmp_path), replies, max_programs=2, settings=settings, **SERIAL)
    assert (result.rejected, result.best_score) == ((1, 2) if refused else (0, 1))


@pytest.mark.parametrize(
    ("flag", "reason"),
    [("--max-calls=0", "max_calls"), ("--max-cost=0", "max_cost"), ("--target=0", "target")],
)
def test_an_explicit_zero_is_a_limit(tmp_path, flag, reason):
    with model_server(counting()) as server:
        flags = model_flags(server)
        flags[1] += ",input_price=1,output_price=1"
        ran = ae("run", write_task(tmp_path), *flags, flag, "--seed=0", "--json")
    assert (ran.json["stop_reason"], ran.json["programs"], server.requests) == (reason, 1, [])
    assert "seed 0." in ran.err


def test_a_run_neither_reads_nor_reseeds_the_global_generators(tmp_path):
    def run(name, global_seed):
        random.seed(global_seed)
        np.random.seed(global_seed)
        cladist.evolve(write_task(tmp_path), name=name, seed=1, max_programs=8, **SERIAL)
        programs = ae("program", "list", name, "--json").json
        return [each["score"] for each in programs], random.random(), np.random.random()

    scores, *draws = zip(run("a", 1), run("b", 2), strict=True)
    assert scores[0] == scores[1]
    assert all(one != other for one, other in draws)
