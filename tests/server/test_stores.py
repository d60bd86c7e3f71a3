"""What the server asks of a store, on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from cladist.core.attempts import Proposal
from cladist.core.evaluation import Evaluation
from cladist.core.experiment import State
from cladist.core.task import Task
from cladist.store import projects
from tests.runs import wait_until
from tests.server.servers import (
    ADMIN,
    SEED,
    Refused,
    Rest,
    program,
    refused,
    scored,
    serve_process,
    server,
)


@pytest.fixture
def api(store_url):
    with server(store_url) as running:
        yield Rest(running)


def pages(api, name, between=lambda: None, **query):
    found, token = [], {}
    while True:
        page = api.call("ListAlphaEvolvePrograms", parent=name, **query, **token)
        found += [each["name"] for each in page.get("alphaEvolvePrograms", [])]
        if "nextPageToken" not in page:
            return found
        token = {"pageToken": page["nextPageToken"]}
        between()


def test_any_metric_orders_the_pages(api):
    odd = 'naïve "q".x\' $[0]'
    rows = [
        {odd: 0.1, "t": 1},
        {odd: 1e-300},
        {"t": 2},
        {odd: 0.1, "t": 0},
        {odd: -1e12, "t": None},
    ]
    name = api.create()
    made = [api.add(name, program(evaluation=scored(**row)))["name"] for row in rows]
    for order, wanted in {
        "": [4, 3, 2, 1, 0],
        odd: [4, 1, 3, 0, 2],
        f"{odd} desc, t desc": [0, 3, 1, 4, 2],
        "score desc": [3, 0, 1, 4, 2],
        "t": [3, 0, 2, 4, 1],
    }.items():
        assert pages(api, name, pageSize=1, orderBy=order) == [made[n] for n in wanted], order

    token = api.call("ListAlphaEvolvePrograms", parent=name, pageSize=1)["nextPageToken"]
    with refused("INVALID_ARGUMENT", "page_token"):
        api.programs(name, pageToken=token, orderBy="t")


def test_results_that_come_between_pages_cause_no_repeat_and_no_gap(api):
    name = api.running({"maxPrograms": 5, "concurrency": 4})
    leases = [api.lease(name) for _ in range(4)]
    everything = {api.get(name)["initialAlphaEvolveProgram"], *(each["name"] for each in leases)}

    def beat_all():
        while leases:
            api.submit(leases.pop(), scored(q=10.0 + len(leases)))

    query = {"pageSize": 2, "orderBy": "q desc", "filter": "COMPLETED OR EVALUATING"}
    assert sorted(pages(api, name, beat_all, **query)) == sorted(everything)


def test_the_limit_of_active_experiments_holds_across_servers(store_url, monkeypatch):
    monkeypatch.setattr(projects, "MAX_ACTIVE", 3)
    with server(store_url) as one, server(store_url) as other:
        clients = [Rest(running, project="a_b") for running in (one, other)] * 4
        names = [client.create() for client in clients]
        for name in names:
            clients[0].add(name)

        def start(client, name):
            try:
                return client.call("StartExperiment", name=name)["response"]["state"]
            except Refused as error:
                return error.status

        with ThreadPoolExecutor(8) as pool:
            results = sorted(pool.map(start, clients, names))
        assert results == ["RESOURCE_EXHAUSTED"] * 5 + ["RUNNING"] * 3
        Rest(one, project="A_B").running()
        clients[0].running(session=clients[0].session.replace("global", "us"))


def test_another_server_takes_over_from_a_killed_one(store_url):
    with serve_process("--store", store_url, "--token", ADMIN) as (process, about):
        first = Rest(about["url"])
        name = first.running({"maxPrograms": 5})
        first.submit(first.lease(name), scored(q=7.0))
        held = first.lease(name)
        with server(store_url) as running:
            second = Rest(running, project=first.project)
            other = second.running()  # its engine shows that a round of claims has passed
            second.lease(other)
            assert name.rpartition("/")[2] not in running.service.supervisor.owned
            process.kill()
            second.submit(held, scored(q=8.0))
            assert second.finish(name)["stats"]["evaluatedCandidatesCount"] == 5
            best = second.programs(name, orderBy="q desc", pageSize=2)
            assert [each["evaluation"] for each in best] == [scored(q=8.0), scored(q=7.0)]


def test_a_server_outlives_the_loss_of_its_connections(postgres_url):
    import psycopg

    with server(postgres_url) as running, psycopg.connect(postgres_url, autocommit=True) as other:
        api = Rest(running)
        name = api.running()
        held = api.lease(name)
        other.execute(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        api.submit(held)
        assert api.finish(name)["stats"]["evaluatedCandidatesCount"] == 4


def test_a_deleted_experiment_loses_its_engine(tmp_path):
    with server(tmp_path / "store.db") as running:
        api = Rest(running)
        name = api.running()
        api.lease(name)
        assert running.service.supervisor.owned
        api.call("DeleteAlphaEvolveExperiment", name=name)
        wait_until(lambda: not running.service.supervisor.owned)


def test_a_local_run_is_read_and_left_alone(tmp_path):
    with server(tmp_path / "store.db") as running:
        api, files = Rest(running), {"main.py": SEED}
        records = running.service.store.create(Task(name="Mine", files=files))
        records.attempts.add(Proposal(files, "first"), Evaluation({"score": 1.0}))
        records.attempts.add(Proposal(files, "queued"))
        records.start("start", [State.CREATED])
        name = records.experiment().name
        api.lease(api.running())

        assert records.id not in running.service.supervisor.owned
        assert api.get(name)["config"]["title"] == "Mine"
        assert len(api.programs(name)) == 1
        assert api.acquire(name) == []
        for method in ("StopExperiment", "ResumeExperiment", "DeleteAlphaEvolveExperiment"):
            with refused("FAILED_PRECONDITION", "can only read it"):
                api.call(method, name=name)
