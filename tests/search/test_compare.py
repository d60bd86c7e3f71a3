from itertools import count

import pytest

from cladist.runner.compare import median_interval
from tests.llm.server import model_server
from tests.runs import PROGRAM, ae, parent_value, rewrite, write_task

SERIAL = ["--concurrency", 1, "--workers", 1]


def add_one():
    """Return a script that adds 1 to the parent, in words that never repeat."""
    names = count()
    return lambda prompt: rewrite(f"VALUE = {parent_value(prompt) + 1}\nstr({next(names)})")


def test_baselines_are_compared_by_calls_and_by_dollars(tmp_path):
    with model_server(add_one()) as server:
        model = f"name=openai:mock,base_url={server.url},input_price=10,output_price=10"
        variants = ["--variant", "greedy", "--variant", "best-of-n; search.inspirations=0"]
        flags = ["--model", model, "--max-calls", 4, "--seeds", 2, "--seed", 5, *SERIAL]
        report = ae("compare", write_task(tmp_path), *variants, *flags, "--json").json
    assert [(run["variant"][:6], run["seed"], run["best_score"]) for run in report["runs"]] == [
        ("greedy", 5, 5),
        ("best-o", 5, 2),
        ("greedy", 6, 5),
        ("best-o", 6, 2),
    ]
    by_calls = report["against"]["calls"]["greedy"]
    assert [(point["spend"], point["median"]) for point in by_calls] == [
        (n, n + 1) for n in (1, 2, 3, 4)
    ]
    by_dollars = report["against"]["cost_usd"]["greedy"]
    assert by_dollars[-1]["spend"] == pytest.approx(max(run["cost_usd"] for run in report["runs"]))
    assert (by_dollars[0]["median"], by_dollars[-1]["median"]) == (1, 5)


def test_with_no_model_the_table_is_by_programs_and_has_intervals(tmp_path):
    task = write_task(tmp_path, program=PROGRAM.replace("= 1", "= 1.0"))
    ran = ae("compare", task, "--variant", "evolve", "--max-programs", 8, *SERIAL)
    assert ran.code == 0
    assert "Best score against programs" in ran.out
    assert " to " in next(line for line in ran.out.splitlines() if line.startswith("8 "))
    assert "75%" in ran.out


def test_a_target_ends_one_run_and_not_the_next(tmp_path):
    with model_server(add_one()) as server:
        flags = ["--model", "openai:mock", "--base-url", server.url, "--target", 3, *SERIAL]
        ran = ae(
            "compare", write_task(tmp_path), "--variant", "greedy", "--seeds", 2, *flags, "--json"
        )
    assert [run["best_score"] for run in ran.json["runs"]] == [3, 3]


def test_a_refused_key_ends_the_comparison(tmp_path):
    with model_server(lambda _: 401) as server:
        flags = ["--model", "openai:mock", "--base-url", server.url, *SERIAL]
        ran = ae("compare", write_task(tmp_path), *flags)
    assert (ran.code, len(server.requests)) == (1, 1)
    assert "ended early" in ran.err


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ("gready", "neither a strategy"),
        ("search.island=3", "Did you mean search.islands"),
        ("model=nobody:x", "nobody"),
    ],
)
def test_a_wrong_variant_is_refused_before_any_run(tmp_path, variant, message):
    ran = ae("compare", write_task(tmp_path), "--variant", "greedy", "--variant", variant)
    assert ran.code == 2
    assert message in ran.err
    assert ae("experiment", "list", "--json").json == []


@pytest.mark.parametrize(
    ("runs", "dropped", "confidence"), [(1, 0, 0), (3, 0, 0.75), (5, 0, 0.9375), (10, 1, 0.9785)]
)
def test_the_interval_is_that_of_the_sign_test(runs, dropped, confidence):
    assert median_interval(runs) == (dropped, pytest.approx(confidence, abs=1e-4))
