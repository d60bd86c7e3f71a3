"""``ae worker``, against a real server."""

import asyncio
import json
import signal

import pytest

from cladist.client.catalog import RemoteCatalog
from cladist.client.connection import ServerConnection
from cladist.client.patience import Patience, backoff
from cladist.client.profiles import Profile
from cladist.client.queue import RemoteQueue
from cladist.core.errors import StaleLease
from cladist.core.evaluation import Evaluation
from tests.client.mocks import mock_server
from tests.llm.server import Response, model_server
from tests.runs import EVALUATOR, PROGRAM, ae, ae_process, wait_until, write_task
from tests.server.servers import ADMIN, Rest, scored, serve_process, server

# Each program but the initial one says that it has begun, and then waits for the file "go".
GATED = f"""
import os, time, uuid
from pathlib import Path

def score(program):
    desk = Path(program.params["desk"])
    if program.files["initial_program.py"] != {PROGRAM!r}:
        (desk / f"begun-{{uuid.uuid4()}}").touch()
        while not (desk / "go").exists():
            time.sleep(0.01)
    return 1
"""


def seed(**metrics):
    files = [{"path": "initial_program.py", "content": PROGRAM}]
    return {"content": {"files": files}, "evaluation": scored(**metrics or {"score": 1})}


@pytest.fixture
def desk(tmp_path):
    (folder := tmp_path / "desk").mkdir()
    config = f'params.desk = "{folder}"\nsandbox.write = ["{folder}"]\n'
    write_task(tmp_path / "task", GATED, config=config)
    return folder


def begun(desk):
    return len(list(desk.glob("begun-*")))


def read_until(process, words):
    while words not in (line := process.stderr.readline()):
        assert line, f"it ended without saying {words!r}"


def evaluated(api, name):
    return api.get(name)["stats"]["evaluatedCandidatesCount"]


def test_results_in_hand_outlast_a_killed_server_and_none_is_made_twice(desk, monkeypatch):
    with serve_process("--token", ADMIN) as (first, about):
        api, url = Rest(about["url"]), about["url"]
        name = api.running({"maxPrograms": 9, "concurrency": 2}, seed())
        monkeypatch.setenv("CLADIST_TOKEN", ADMIN)
        with ae_process("worker", name, "task", "--server", url, "--workers=2", "--json") as worker:
            wait_until(lambda: begun(desk) == 2)
            first.kill()
            first.wait()
            (desk / "go").touch()
            read_until(worker, "Waiting for the server")
            with ae_process("serve", "--token", ADMIN, "--port", url.rpartition(":")[2]):
                out, err = worker.communicate()
                assert (api.get(name)["state"], evaluated(api, name)) == ("COMPLETED", 9)
    assert (worker.returncode, "The server is back" in err) == (0, True), err
    assert json.loads(out)["total_succeeded"] == begun(desk) == 8


def test_sigterm_lets_the_evaluation_finish_and_starts_no_other(api, desk):
    name = api.running({"maxPrograms": 9, "concurrency": 3}, seed())
    with ae_process("worker", name, "task", "--workers=1") as worker:
        wait_until(lambda: begun(desk))
        worker.send_signal(signal.SIGTERM)
        read_until(worker, "Finishing the work in flight")
        (desk / "go").touch()
        assert worker.wait() == 0
    assert (begun(desk), evaluated(api, name), api.get(name)["state"]) == (1, 2, "RUNNING")


def test_a_worker_waits_for_the_start_and_through_a_pause(api, desk):
    name = api.create({"maxPrograms": 3})
    with ae_process("worker", name, "task", "--workers=1") as worker:
        read_until(worker, "to be started")
        api.add(name, seed())
        api.call("StartExperiment", name=name)
        wait_until(lambda: begun(desk))
        api.call("StopExperiment", name=name)
        (desk / "go").touch()
        read_until(worker, "is PAUSED")
        assert evaluated(api, name) == 2
        api.call("ResumeExperiment", name=name)
        assert worker.wait() == 0
    assert evaluated(api, name) == 3


def test_a_timeout_is_submitted_as_a_penalty_with_an_insight(api, desk):
    name = api.running({"maxPrograms": 2}, seed())
    ran = ae("worker", name, "task", "--timeout=3", "--json")
    assert (ran.code, ran.json["total_failed"]) == (0, 1), ran.err
    evaluation = api.programs(name)[0]["evaluation"]
    assert evaluation["scores"]["scores"] == [{"metric": "score", "score": -1e12}]
    assert "3 s" in evaluation["insights"]["insights"][0]["text"]


@pytest.mark.parametrize(
    ("evaluator", "flags", "words"),
    [
        ("def score(program):\n    return 1 / 0", [], "ZeroDivisionError"),
        (EVALUATOR, [], 'no "speed"'),
        (EVALUATOR, ["--objective=score"], "--objective speed"),
    ],
)
def test_a_task_that_cannot_score_is_refused_before_any_lease(
    api, tmp_path, evaluator, flags, words
):
    name = api.running(seed=seed(speed=1))
    ran = ae("worker", name, write_task(tmp_path / "task", evaluator), *flags)
    assert (ran.code, words in ran.err) == (2, True), ran.err
    assert evaluated(api, name) == 1
    assert api.lease(name)


def test_the_tasks_objective_is_the_score_of_googles_experiments(api, tmp_path):
    evaluator = """
        import os
        def score(program):
            return {"seen": len(os.environ.get("CLADIST_TOKEN", "")), "size": 1}
    """
    name = api.running({"maxPrograms": 2}, seed(score=7))
    ran = ae("worker", name, write_task(tmp_path / "task", evaluator), "--objective=size")
    assert "scores 1 here, and 7 on the server" in ran.err
    scores = api.programs(name)[0]["evaluation"]["scores"]["scores"]
    metrics = {each["metric"]: each["score"] for each in scores}
    assert (next(iter(metrics)), metrics["score"], metrics["seen"]) == ("score", metrics["size"], 0)


@pytest.fixture
def queue_of(api):
    with ServerConnection(Profile(server=api.url, token=ADMIN)) as connection:

        def queue_of(name):
            experiment = RemoteCatalog(connection).experiment(name)
            return RemoteQueue(connection, experiment, asyncio.Event(), lambda _: None)

        yield queue_of


async def test_a_lease_that_is_given_back_goes_to_another_worker(api, queue_of):
    queue = queue_of(api.running())
    [first] = await queue.acquire(1)
    await queue.renew(first)
    await queue.give_back(first)
    [second] = await queue.acquire(1)
    assert (second.program, second.job) == (first.program, first.job)
    with pytest.raises(StaleLease):
        await queue.renew(first)
    with pytest.raises(StaleLease):
        await queue.submit(first, Evaluation({"q": 2.0}))


@pytest.mark.parametrize(
    ("evaluation", "score"),
    [
        (Evaluation({"q": 2.0}, artifacts={"big": bytes(13 * 2**20)}), 2.0),
        (Evaluation({"q": 2.0, "m" * 1000: 0.0}), -1e12),
        (Evaluation({"q": 2.0}, artifacts={"c:odd": b""}), 2.0),
        (Evaluation({"q": float("nan")}), None),
    ],
    ids=["large artifacts", "a refused metric", "a refused artifact", "nan"],
)
async def test_an_awkward_result_does_not_end_the_worker(api, queue_of, evaluation, score):
    queue = queue_of(name := api.running())
    await queue.submit((await queue.acquire(1))[0], evaluation)
    assert api.programs(name)[0]["evaluation"]["scores"]["scores"][0].get("score") == score


def test_a_long_evaluation_keeps_its_lease(tmp_path, desk, monkeypatch):
    monkeypatch.setenv("CLADIST_TOKEN", ADMIN)
    with server(tmp_path / "store.db", lease_s=1) as running:
        name = (api := Rest(running)).running({"maxPrograms": 2}, seed())
        with ae_process(
            "worker", name, "task", "--server", api.url, "--workers=1", "--verbose"
        ) as it:
            for _ in range(4):  # longer than the lease
                read_until(it, "/work/renew")
            (desk / "go").touch()
            assert (it.wait(), begun(desk), evaluated(api, name)) == (0, 1, 2)


async def test_a_retry_waits_as_long_as_the_server_asks():
    answers = [(200, {"done": True}, {}), (404, "a proxy", {}), (503, "busy", {"Retry-After": "1"})]
    with (
        mock_server(lambda _: answers.pop()) as mock,
        ServerConnection(Profile(server=mock.url)) as it,
    ):
        assert await Patience(lambda _: None).call(it.api, "GET", "x") == {"done": True}
    first, second, _ = mock.requests
    assert second.at - first.at >= 1


def test_waits_grow_to_a_limit_and_differ_between_workers():
    one, other = ([next(waits) for _ in range(9)] for waits in (backoff(1, 8), backoff(1, 8)))
    assert one != other
    assert one[0] <= 1 < 4 <= min(one[3:]) <= max(one) <= 8


def test_a_worker_says_why_its_experiment_failed(tmp_path):
    with (
        model_server(lambda _: Response(401, {"error": {"message": "Bad key."}})) as model,
        server(tmp_path / "s.db", "openai:mock", settings={"base_url": model.url}, tokens={}) as it,
    ):
        name = (api := Rest(it)).running(seed=seed())
        ran = ae("worker", name, write_task(tmp_path / "task"), "--server", it.url)
        assert (ran.code, api.get(name)["stopMessage"] in ran.err) == (1, True), ran.err
