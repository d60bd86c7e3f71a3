import pytest

from cladist.core.models import Reply
from tests.runs import ae, counting, parent_value, write_task

SERIAL = ("--concurrency=1", "--workers=1")


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "task")


def test_calls_are_limited(place, task):
    summary = place.run(task, counting(), "--max-calls=5")
    assert (summary["stop_reason"], summary["model_calls"]) == ("max_calls", 5)
    assert len(place.model.requests) == 5


def test_a_cost_limit_holds_after_one_short_reply_and_is_mostly_used(place, task):
    edit, sizes = counting(), iter([10])
    script = lambda prompt: Reply(edit(prompt), output_tokens=next(sizes, 3000))  # noqa: E731
    summary = place.run(task, script, "--max-cost=10", "--concurrency=16")
    assert (summary["stop_reason"], summary["cost_usd"]) == ("max_cost", pytest.approx(9.01))
    limits = [each.body["max_tokens"] for each in place.model.requests]
    assert limits == pytest.approx([10_000, 9_990, 6_990, 3_990], abs=1)


def test_a_target_ends_the_run_and_leaves_the_default_budget_in_force(place, task):
    ran = place.start(task, counting(), "--target=4", *SERIAL)
    assert (ran.json["stop_reason"], ran.json["best_score"]) == ("target", 4)
    assert "--max-programs 50, --max-calls 100, --target 4" in ran.err


def test_a_resume_raises_one_limit_keeps_the_others_and_says_so(place, task):
    place.run(task, counting(), "--target=2", *SERIAL)
    ran = ae("experiment", "resume", "x", "--max-programs=4", "--target=99", "--json")
    assert (ran.json["programs"], ran.json["verdict"]) == (4, "improved")
    assert "--max-programs 4, --max-calls 100, --target 99" in ran.err
    assert "already used --max-programs 4" in ae("experiment", "resume", "x").err


def test_tuning_trials_use_up_no_programs(place, task):
    summary = place.run(task, counting(), "--max-programs=3", "--seed=1", *SERIAL, tune=True)
    assert (summary["programs"], summary["stop_reason"]) == (3, "max_programs")
    assert summary["trials"] > 3


def test_the_settings_of_the_search_and_the_prompt_apply(place, task):
    settings = ["--set=search.strategy=best-of-n", "--set=prompt.edit_format=rewrite"]
    place.run(task, counting(), "--max-programs=4", *settings, *SERIAL)
    assert list(map(parent_value, place.model.prompts)) == [1, 1, 1]
    assert not any("<<<<<<< SEARCH" in prompt for prompt in place.model.prompts)


def test_a_cost_limit_that_allows_no_call_is_explained(place, task):
    assert "never asked" in place.run(task, counting(), "--max-cost=0.001")["message"]
