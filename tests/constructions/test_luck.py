"""Whatever luck, timeouts and kills do, the result is the best object that was ever verified."""

import os
import signal
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cladist.core.attempts import Proposal
from cladist.core.constructions import DOCUMENT, Construction
from cladist.core.evaluation import Evaluation, Gate
from cladist.core.policy import FULL
from cladist.core.task import Task
from cladist.store.store import Store
from tests.constructions.tasks import numbers, saved
from tests.llm.server import model_server
from tests.runs import ae, ae_process, model_flags, rewrite, wait_until

ENDINGS = ["pass", "time.sleep(60)", "os._exit(1)", "1 / 0", "submit({'x': 5000})"]


@pytest.mark.parametrize("seed", [1])
def test_a_run_that_is_killed_again_and_again_ends_with_the_best(tmp_path, seed):
    rng, log = Random(seed), tmp_path / "desk" / "verified"
    log.parent.mkdir()
    task = numbers(tmp_path, f'sandbox.write = ["{log.parent}"]')
    path = task / "evaluator.py"
    note = f"    print(construction['x'], file=open({str(log)!r}, 'a'), flush=True)\n    return {{"
    path.write_text(path.read_text().replace("    return {", note, 1))

    def script(_):
        # Each draws its own luck, which a job that is made again after a kill draws alike.
        return rewrite(
            f"import os, random, time\ndef improve(submit):\n"
            f"    luck = random.Random({rng.random()})\n    for _ in range(3):\n"
            f"        submit({{'x': luck.randrange(1000)}})\n    {rng.choice(ENDINGS)}"
        )

    def lines():
        return log.read_text().split() if log.exists() else []

    with model_server(script) as server:
        flags = *model_flags(server), "--max-calls=10", "--timeout=1.5", "--workers=2"
        for words in (["run", task, "--name=x", *flags], ["experiment", "resume", "x"]):
            wanted = len(lines()) + rng.randint(5, 12)
            with ae_process(*words) as process:
                wait_until(lambda: len(lines()) >= wanted or process.poll() is not None)  # noqa: B023
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        run = ae("experiment", "resume", "x", "--json").json
    assert run["best_score"] == saved()["x"] == max(map(int, lines()))
    assert run["verdict"] == "improved"


scores = st.floats(-3, 3) | st.integers(-2, 2).map(lambda it: 1 + it * 1e-6)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(scores, st.sampled_from([None, *Gate])), min_size=1, max_size=20))
def test_the_store_keeps_the_best_whatever_became_of_its_program(tmp_path_factory, results):
    with Store(str(tmp_path_factory.getbasetemp() / "luck.db")) as store:
        records = store.create(Task(name="t", files={"a.py": ""}), policy=FULL)
        for number, (score, gate) in enumerate(results):
            found = (Construction(score, repr(score).encode()),)
            result = Evaluation({"score": score}, gate, constructions=found)
            records.attempts.add(Proposal({"a.py": str(number)}, ""), result)
        best, experiment = max(score for score, _ in results), records.experiment()
        finder = records.history.best(experiment)
        assert finder.evaluation.score == best == results[finder.number][0]
        assert float(records.history.artifacts(finder.number)[DOCUMENT]) == best
        assert experiment.given_score == results[0][0]
