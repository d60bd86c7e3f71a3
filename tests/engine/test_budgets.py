import asyncio
import threading

import pytest

import cladist
from cladist.core.models import Reply
from cladist.engine import limits
from cladist.engine.control import INTERRUPTED, Control
from tests.llm.server import model_server
from tests.runs import (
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

PRICED = "name=openai:mock,input_price=0,output_price=1000000,max_output_tokens=1"


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "task")


def test_the_number_of_programs_is_exact_and_no_call_is_wasted(task):
    result, server = evolve(task, counting(), max_programs=20, concurrency=8)
    assert (result.programs, result.model_calls, len(server.requests)) == (20, 19, 19)
    assert (result.state, result.stop_reason) == ("COMPLETED", "max_programs")
    assert (result.initial_score, result.best_score, result.verdict) == (1, 20, "improved")
    assert "VALUE = 20" in result.source


def test_repairs_count_as_calls_and_never_pass_the_limit(task):
    result, server = evolve(task, in_turn("No edit."), max_calls=7, concurrency=3)
    assert (result.model_calls, len(server.requests), result.stop_reason) == (7, 7, "max_calls")
    assert (result.programs, result.verdict) == (1, "no_gain")


def test_spending_stays_within_the_cost_limit(task):
    script = counting()
    dollar_each = lambda prompt: Reply(script(prompt), input_tokens=9, output_tokens=1)  # noqa: E731
    result, _ = evolve(task, dollar_each, model=PRICED, max_cost=5.5, concurrency=16)
    assert (result.cost_usd, result.programs, result.stop_reason) == (5, 6, "max_cost")


def test_the_target_ends_the_run(task):
    result, _ = evolve(task, counting(), target=4, **SERIAL)
    assert (result.best_score, result.programs, result.stop_reason) == (4, 4, "target")


def test_the_duration_ends_the_run(task):
    result, _ = evolve(task, counting(), max_duration=0.3)
    assert (result.state, result.stop_reason) == ("COMPLETED", "max_duration")
    assert result.programs == result.model_calls + 1


async def test_a_stopped_engine_does_not_wake_itself_while_it_waits_for_work_in_flight():
    control = Control()
    control.halt(INTERRUPTED)
    await control.sleep(60)
    control.halt(INTERRUPTED)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(control.sleep(60), 0.05)


def test_as_many_calls_are_in_flight_as_asked_and_no_more(task):
    script, together, waiting = counting(), threading.Barrier(6), []

    def reply(prompt):
        waiting.append(together.n_waiting)
        together.wait(60)
        return script(prompt)

    result, _ = evolve(task, reply, max_programs=13, concurrency=6)
    assert (result.programs, max(waiting)) == (13, 5)


def test_a_slow_models_next_prompt_has_the_last_result(task, monkeypatch):
    monkeypatch.setattr(limits, "SLOW_CALL_S", 0)
    monkeypatch.setattr(limits, "_WAIT_SHARE", 1e6)
    greedy = {"search": {"strategy": "greedy"}}
    _, server = evolve(task, counting(), max_programs=6, concurrency=1, workers=2, settings=greedy)
    assert list(map(parent_value, server.prompts)) == [1, 2, 3, 4, 5]


def test_refusals_and_duplicates_are_stored_and_use_no_program_budget(task):
    replies = [
        "Hello.",
        "Hello again.",
        rewrite("VALUE = 2"),
        rewrite("VALUE = 1"),
        rewrite("VALUE = 3"),
    ]
    result, _ = evolve(task, in_turn(*replies), max_programs=3, name="x", **SERIAL)
    assert (result.programs, result.best_score, result.model_calls) == (3, 3, 5)
    rejected = ae("results", "rejected", "x", "--json").json
    assert result.rejected == len(rejected) >= 1
    assert (rejected[0]["reason"], rejected[0]["model_calls"]) == ("no_edit", 2)
    assert len(ae("program", "list", "x", "--json").json) == 3


@pytest.mark.parametrize(
    ("reply", "words"), [("I would rather not.", "no_edit"), (Reply("", "filtered"), "safety")]
)
def test_many_refusals_in_a_row_pause_the_run_and_say_why(task, reply, words):
    with model_server(in_turn(reply)) as server:
        ran = ae("run", task, *model_flags(server), "--concurrency=1", "--json")
    assert (ran.code, ran.json["state"], ran.json["stop_reason"]) == (1, "PAUSED", "rejections")
    assert ran.json["model_calls"] == limits.MAX_REFUSED_REPLIES
    assert words in ran.err


def test_a_refused_key_ends_the_run_and_costs_nothing_that_was_done(task):
    answers = in_turn(rewrite("VALUE = 2"), 401, rewrite("VALUE = 3"))
    with model_server(answers) as server:
        flags = [*model_flags(server), "--concurrency=1", "--workers=1", "--max-programs=3"]
        failed = ae("run", task, *flags, "--name=x", "--json")
        assert (failed.code, failed.json["state"], len(server.requests)) == (1, "PAUSED", 2)
        assert "401" in failed.err
        resumed = ae("experiment", "resume", "x", "--json")
    assert (resumed.code, resumed.json["programs"], resumed.json["rejected"]) == (0, 3, 0)


def test_an_outage_pauses_the_run_and_blames_no_candidate(task):
    with pytest.warns(UserWarning, match="PAUSED"):
        result, _ = evolve(
            task,
            in_turn(rewrite("VALUE = 2"), 503),
            model="name=openai:mock,patience=0.2",
            **SERIAL,
        )
    assert (result.stop_reason, result.programs, result.failed) == ("outage", 2, 0)
    assert (result.rejected, result.verdict) == (0, "improved")


def test_a_resume_can_raise_the_budget_and_add_a_model(task):
    assert cladist.evolve(task, max_programs=5, name="x", quiet=True).model_calls == 0
    assert ae("experiment", "resume", "x", "--json").json["programs"] == 5
    with model_server(in_turn(rewrite("VALUE = 1e9"))) as server:
        ran = ae("experiment", "resume", "x", "--max-programs=6", *model_flags(server), "--json")
    assert (ran.json["programs"], ran.json["best_score"]) == (6, 1e9)


def test_a_search_with_nothing_to_change_ends_and_says_so(tmp_path):
    task = tmp_path / "words"
    task.mkdir()
    (task / "initial_program.txt").write_text("# EVOLVE-BLOCK-START\nhello\n# EVOLVE-BLOCK-END\n")
    (task / "evaluator.py").write_text("def score(program):\n    return 2.0\n")
    result = cladist.evolve(task, quiet=True)
    assert (result.stop_reason, result.programs) == ("exhausted", 1)
    assert "--model" in result.message


def test_an_edit_of_layout_is_evaluated_where_the_evaluator_scores_the_text(tmp_path):
    evaluator = "def score(program):\n    return -len(program.files['initial_program.py'])\n"
    result, _ = evolve(
        write_task(tmp_path / "t", evaluator), in_turn(rewrite("VALUE=1")), max_calls=1
    )
    assert (result.verdict, result.best_score - result.initial_score) == ("improved", 2)
