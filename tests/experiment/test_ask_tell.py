import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas
import pytest

import cladist
from tests.runs import EDITS_ONLY, PROGRAM, SERIAL, ae, counting, rewrite, wait_until, write_task

MAIN = "initial_program.py"


def valued(number):
    return {MAIN: PROGRAM.replace("= 1", f"= {number}")}


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "task")


def test_a_loop_climbs_reads_its_history_and_gets_a_verdict(task):
    with cladist.open_experiment(task, name="x") as experiment:
        first = experiment.ask()
        assert (first.files, first.score) == (valued(1), 1)
        assert "VALUE = 1" in first.prompt
        outcome = experiment.tell(first, files=valued(4), description="Four")
        assert (outcome.score, outcome.metrics) == (4, {"score": 4})
        assert experiment.tell(experiment.ask(), reply=rewrite("VALUE = 6")).score == 6
        assert experiment.ask(outcome.program).files == valued(4)
        table = pandas.DataFrame(experiment.history())
        result = experiment.finish()
        with pytest.raises(cladist.ExperimentEnded, match="your code ended it"):
            experiment.ask()
    assert list(table.score) == [1, 4, 6]
    assert table.id[1] == outcome.program
    assert (result.verdict, result.best_score, result.state) == ("improved", 6, "COMPLETED")
    assert (result.programs, result.trials, result.model_calls, result.cost_usd) == (3, 0, 0, 0)


def test_what_is_told_meets_the_gates(task):
    with cladist.open_experiment(task) as experiment:
        trial = experiment.ask()
        cheat = {MAIN: PROGRAM.replace("return VALUE", "return 99")}
        assert experiment.tell(trial, files=cheat).rejected == "outside_block"
        assert experiment.tell(trial, files={"evaluator.py": ""}).rejected == "unknown_file"
        assert experiment.tell(trial, reply="No idea.").rejected == "no_edit"
        broken = experiment.tell(trial, files=valued("1 / 0"))
        assert (broken.score, "ZeroDivisionError" in broken.error) == (None, True)
        again = experiment.tell(trial, files=valued(1))
        assert (again.rejected, again.score, again.program) == ("duplicate", 1, trial.parent)
        for wrong in ({}, {"files": "VALUE = 2"}, {"files": valued(2), "reply": ""}):
            with pytest.raises(cladist.CladistError, match="files"):
                experiment.tell(trial, **wrong)
        result = experiment.finish()
    assert (result.verdict, result.programs, result.failed, result.rejected) == ("no_gain", 2, 1, 4)


def test_trials_are_told_in_any_order_from_threads_or_never_within_the_limit(task):
    with cladist.open_experiment(task, max_programs=9) as experiment:
        trials = [experiment.ask() for _ in range(30)]

        def tell(number):
            try:
                return experiment.tell(trials[-number], files=valued(number)).score == number
            except cladist.ExperimentEnded:
                return None

        with ThreadPoolExecutor(6) as threads:
            told = list(threads.map(tell, range(2, 14)))
        assert (told.count(True), told.count(None)) == (8, 4)
        result = experiment.finish()
    assert (result.programs, result.stop_reason, result.verdict) == (9, "max_programs", "improved")


def test_an_existing_name_continues_but_not_with_another_task(task, tmp_path):
    threads = threading.active_count()
    with cladist.open_experiment(task, name="x") as experiment:
        experiment.tell(experiment.ask(), files=valued(3))
    assert ae("experiment", "describe", "x", "--json").json["summary"]["state"] == "PAUSED"
    other = write_task(tmp_path / "other", program=valued(2)[MAIN])
    with pytest.raises(cladist.CladistError, match="other files"):
        cladist.open_experiment(other, name="x")
    for number in (4, 5):
        with cladist.open_experiment(task, name="x") as experiment:
            experiment.tell(experiment.ask(), files=valued(number))
            assert (experiment.finish().best_score, len(experiment.history())) == (
                number,
                number - 1,
            )
    assert threading.active_count() <= threads + 1


async def test_it_can_be_awaited_and_a_target_ends_it(task):
    async with cladist.open_experiment_async(task, target=5) as experiment:
        trial = await experiment.ask()
        told = await asyncio.gather(*(experiment.tell(trial, files=valued(n)) for n in (2, 7)))
        assert [each.score for each in told] == [2, 7]
        with pytest.raises(cladist.ExperimentEnded, match="target"):
            await experiment.ask()
        assert (await experiment.finish()).best_score == 7


def test_scores_by_instance_come_back_and_are_exported(tmp_path):
    evaluator = """
        def score(program):
            value = program.call("value")
            return {"score": value, "instances": {"small": value, "large": -value}}
    """
    with cladist.open_experiment(write_task(tmp_path / "task", evaluator)) as experiment:
        outcome = experiment.tell(experiment.ask(), files=valued(2))
        assert (
            outcome.instances == experiment.history()[1]["instances"] == {"small": 2, "large": -2}
        )
    assert ae("program", "show", outcome.program, "--json").json["instances"] == outcome.instances


@pytest.mark.parametrize("is_async", [False, True])
def test_a_function_is_the_model_and_a_callback_sees_each_outcome_and_stops_the_run(task, is_async):
    edit, seen = counting(), []

    async def later(prompt):
        return edit(prompt)

    def callback(outcome):
        seen.append(outcome.score)
        return outcome.score >= 4

    options = {"model": later if is_async else edit, "callback": callback, **SERIAL}
    result = cladist.evolve(task, name="x", tune=False, settings=EDITS_ONLY, **options)
    assert (seen, result.stop_reason, result.verdict) == ([1, 2, 3, 4], "finished", "improved")
    assert "Pass it again" in ae("experiment", "resume", "x").err
    cladist.resume("x", **options)
    assert seen == [1, 2, 3, 4, 5]


def test_a_callbacks_error_pauses_the_run_and_is_raised(task):
    with pytest.raises(ZeroDivisionError):
        cladist.evolve(task, name="x", model=counting(), callback=lambda it: it.score / 0)
    assert ae("experiment", "describe", "x", "--json").json["summary"]["state"] == "PAUSED"


def test_a_function_that_fails_pauses_the_run_with_its_error(task):
    with pytest.warns(UserWarning, match="KeyError: 'text'"):
        assert cladist.evolve(task, model=lambda _: {}["text"], tune=False).state == "PAUSED"


def by_instance(tmp_path):
    evaluator = """
        def score(program):
            scores = program.call("value")
            return {"score": sum(scores.values()) / len(scores), "instances": scores}
    """
    return write_task(tmp_path / "task", evaluator, valued({"a": 4, "b": 2})[MAIN])


def test_the_best_on_one_instance_is_a_parent_and_the_verdict_pairs_by_instance(tmp_path):
    with cladist.open_experiment(by_instance(tmp_path), seed=1) as experiment:
        trial = experiment.ask()
        specialist = experiment.tell(trial, files=valued({"a": -90, "b": 9})).program
        for a in range(5, 15):
            experiment.tell(trial, files=valued({"a": a, "b": 1}))
        assert 3 <= [experiment.ask().parent for _ in range(60)].count(specialist) <= 20
        assert experiment.finish().gain.instances == {"a": 10, "b": -1}


def test_leaving_a_hard_instance_out_is_no_gain(tmp_path):
    with cladist.open_experiment(by_instance(tmp_path)) as experiment:
        assert experiment.tell(experiment.ask(), files=valued({"a": 4})).score == 4
        result = experiment.finish()
    assert (result.verdict, "leaves instances out" in result.message) == ("no_gain", True)


def test_a_callback_may_read_the_history_and_is_told_what_it_may_not_do(task):
    sizes, opened = [], []

    def callback(outcome):
        if outcome.score == 4:
            sizes.append(len(opened[0].history()))
            with pytest.raises(cladist.CladistError, match="only history"):
                opened[0].ask()

    with cladist.open_experiment(task, callback=callback) as experiment:
        opened.append(experiment)
        experiment.tell(experiment.ask(), files=valued(4), description=None)
        with pytest.raises(cladist.CladistError, match="takes a trial first"):
            experiment.tell(valued(5))
        assert experiment.finish().best_score == 4
    assert sizes == [2]


def test_an_async_callback_is_refused_and_does_not_pass_for_true(task):
    async def callback(_):
        return False

    with pytest.raises(cladist.CladistError, match="not an async one"):
        cladist.evolve(task, callback=callback, max_programs=5, quiet=True)


def test_a_stop_from_outside_is_named_as_such(task):
    with cladist.open_experiment(task, name="x") as experiment:
        assert ae("experiment", "stop", "x").code == 0
        with pytest.raises(cladist.ExperimentEnded, match="was stopped"):
            wait_until(lambda: not experiment.ask())
