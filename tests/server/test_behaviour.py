"""The API's promises, over REST and over gRPC."""

import pytest

from cladist.core.evaluation import Evaluation, Gate, Insight
from tests.runs import wait_until
from tests.server.servers import SEED, program, refused, scored

INVALID, PRECONDITION = "INVALID_ARGUMENT", "FAILED_PRECONDITION"


def test_an_experiment_runs_from_creation_to_its_exact_budget(api):
    name = api.create({"maxPrograms": 5, "concurrency": 2}, title="Five")
    seed = api.add(name, program(programLanguage="python", description="The main file"))
    operation = api.call("StartExperiment", name=name)
    assert operation["done"]
    assert operation["metadata"]["@type"].endswith(".StartExperimentMetadata")
    assert api.call("GetOperation", name=operation["name"])["metadata"] == operation["metadata"]

    leased = api.lease(name)
    [file] = leased["content"]["files"]
    assert (leased["state"], leased["parentPrograms"][0]) == ("EVALUATING", seed["name"])
    assert (file["programLanguage"], file["description"]) == ("python", "The main file")
    assert file["content"] != SEED
    evaluation = scored(q=0.0, b=-1e12) | {"insights": {"insights": [{"label": "é", "text": "\0"}]}}
    api.submit(leased, evaluation)
    assert api.get(leased["name"])["evaluation"] == evaluation

    done = api.finish(name)
    assert (done["state"], done["stopReason"]) == ("COMPLETED", "max_programs")
    assert done["stats"]["candidatesCount"] == done["stats"]["evaluatedCandidatesCount"] == 5
    assert len(api.programs(name)) == 5


def test_a_session_takes_its_experiments_with_it(api):
    assert api.call("ListEngines", parent=api.engine.rsplit("/", 2)[0])["engines"]
    assistant = f"{api.engine}/assistants/a"
    first = api.call("StreamAssist", name=assistant)["sessionInfo"]["session"]
    second = api.call("CreateSession", parent=api.engine, sessionId="mine")["name"]
    with refused("ALREADY_EXISTS"):
        api.call("CreateSession", parent=api.engine, sessionId="mine")
    page = api.call("ListSessions", parent=api.engine, pageSize=1)
    rest = api.call("ListSessions", parent=api.engine, pageToken=page["nextPageToken"])
    assert [each["name"] for each in page["sessions"] + rest["sessions"]] == [second, first]

    kept, gone = api.create(session=first), api.running(session=second)
    api.call("DeleteSession", name=second)
    assert api.get(kept)["state"] == "CREATED"
    with refused("NOT_FOUND"):
        api.get(gone)


def test_a_stopped_experiment_keeps_its_leases_and_resumes_with_a_larger_budget(api):
    name = api.running({"maxPrograms": 2, "maxDuration": "90.500s"})
    leased = api.lease(name)
    stopped = api.call("StopExperiment", name=name)["response"]
    assert (stopped["state"], stopped["stopReason"]) == ("PAUSED", "stopped")
    with refused(PRECONDITION, "Cannot stop experiment from state PAUSED"):
        api.call("StopExperiment", name=name)
    api.submit(leased)

    with refused(INVALID, "at most 100000"):
        api.call("ResumeExperiment", name=name, runSettings={"maxPrograms": 100_001})
    assert api.get(name)["state"] == "PAUSED"
    api.call("ResumeExperiment", name=name, runSettings={"maxPrograms": 4, "maxDuration": "600s"})
    done = api.finish(name)
    run = done["config"]["runSettings"]
    assert (run["maxPrograms"], run["maxDuration"], run["concurrency"]) == (4, "600s", 1)
    assert done["stats"]["evaluatedCandidatesCount"] == 4


def test_an_idle_experiment_pauses_and_says_why(api):
    paused = api.wait_for(api.running({"idleTimeout": "0.010s"}), "PAUSED")
    assert paused["stopReason"] == "idle"
    assert "No evaluation came" in paused["stopMessage"]


def test_added_programs_end_a_run_whose_lease_is_still_out(api):
    name = api.running({"maxPrograms": 2})
    api.lease(name)
    api.add(name)
    assert api.wait_for(name, "COMPLETED")["stopReason"] == "max_programs"


def test_a_lease_is_renewed_and_given_back(api):
    name = api.running()
    granted = wait_until(lambda: api.call("AcquirePrograms", parent=name, leaseDuration="9999s"))
    assert (granted["leaseDuration"], granted["objective"]) == ("3600s", "q")
    [first] = granted["programs"]
    assert api.renew(first, leaseDuration="600s") == {"leaseDuration": "600s"}
    assert api.acquire(name) == []

    api.renew(first, leaseDuration="0s")
    [second] = api.acquire(name)
    assert second["name"] == first["name"]
    for use in (api.renew, api.submit):
        with refused(PRECONDITION, "unexpected lock token. Expected token: '<redacted>'"):
            use(first)
    api.submit(second)
    with refused(PRECONDITION, "actual state: COMPLETED"):
        api.renew(second)


def test_a_renewal_moves_the_deadline(api):
    name = api.running()
    first = api.lease(name)
    api.renew(first, leaseDuration="0.001s")
    assert api.lease(name)["name"] == first["name"]


def test_all_of_a_harness_evaluation_is_kept_and_its_penalty_is_shown(api, running):
    name = api.running()
    leased = api.lease(name)
    sent = Evaluation(
        gate=Gate.VERIFICATION,
        error="2 of 8 tests failed",
        passed=0.75,
        stages_left=1,
        insights=(Insight("test", "it broke"),),
        timings_s={"validation": 0.5},
        artifacts={"picture.svg": b"\0\xff"},
    )
    details = {
        "failedGate": "VERIFICATION",
        "error": sent.error,
        "passed": 0.75,
        "stagesLeft": 1,
        "timings": [{"gate": "validation", "seconds": 0.5}],
        "artifacts": [{"name": "picture.svg", "data": "AP8="}],
    }
    insights = {"insights": [{"label": "test", "text": "it broke"}]}
    api.submit(leased, {"insights": insights, "details": details})

    shown = api.get(leased["name"])["evaluation"]
    assert shown["scores"] == scored(q=-0.25e12)["scores"]
    assert [each["text"] for each in shown["insights"]["insights"]] == [sent.error, "it broke"]
    records, number = running.service.store.find_program(leased["name"])
    kept = records.history.entry(number).evaluation
    assert (kept.gate, kept.passed, kept.stages_left) == (Gate.VERIFICATION, 0.75, 1)
    assert (kept.timings_s, records.history.artifacts(number)) == (sent.timings_s, sent.artifacts)


@pytest.mark.parametrize(
    "details",
    [
        {"failedGate": "VERIFICATION", "passed": 1.0},
        {"failedGate": 9},
        {"stagesLeft": -1},
        {"timings": [{"gate": "g", "seconds": "NaN"}]},
        {"artifacts": [{"name": "../up", "data": ""}]},
    ],
)
def test_a_refused_submission_keeps_the_lease(api, details):
    leased = api.lease(api.running())
    with refused(INVALID):
        api.submit(leased, scored(q=1.0) | {"details": details})
    assert api.submit(leased) == {}


def test_the_first_metric_of_a_failed_seed_is_still_the_objective(api, running):
    name = api.running(seed=program(evaluation=scored(area=-1e12, score=1.0)))
    api.submit(api.lease(name), scored(score=9.0, area=3.0))
    experiment = running.service.store.find(name).experiment()
    assert (experiment.objective, experiment.leader_score) == ("area", 3.0)


@pytest.mark.parametrize("path", ["a/../../b.py", "..\\b.py", "C:b.py", "a\n.py", "a/", "p" * 257])
def test_a_path_cannot_leave_a_workers_folder(api, path):
    with refused(INVALID, "path"):
        api.add(api.create(), program(path=path))


def test_input_past_a_limit_is_refused(api):
    name = api.create()
    with refused(INVALID, "at most 1000 entries"):
        api.add(name, program(evaluation=scored(**{f"m{n}": 1.0 for n in range(1001)})))
    with refused(INVALID, "at most 500 characters"):
        api.add(name, program(description="d" * 501))
    with refused(INVALID, "at most 1024 bytes"):
        api.create(session=f"{api.session}{'s' * 1024}")
    with refused(PRECONDITION, "no seed"):
        api.call("StartExperiment", name=name)


def test_a_model_is_one_of_the_operators_names(api):
    for name in ("command:true", "openai:gpt-5", "name=gemini-2.5-pro,base_url=x"):
        with refused(INVALID, f"unsupported model: {name}"):
            api.create(generationSettings={"models": [{"name": name}]})
    pro = {"models": [{"name": "gemini-3.1-pro-preview"}]}
    with refused(INVALID, "model 'gemini-3.1-pro-preview' is not served from domain shard 'eu'."):
        api.create(session=api.session.replace("global", "eu"), generationSettings=pro)
