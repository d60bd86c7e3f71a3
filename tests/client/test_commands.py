"""The same commands, against a server."""

import json
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.llm.server import model_server
from tests.runs import PROGRAM, ae, ae_process, counting, wait_until, write_task
from tests.server.servers import ADMIN, Rest, server

EVALUATOR = """
import cladist

def score(program):
    value = program.call("value")
    program.save("value.txt", str(value))
    if value < 1:
        raise cladist.Invalid("too small")
    return {"other": 0, "size": value}
"""
SCRIPT = """
import argparse, json, runpy

parser = argparse.ArgumentParser()
for flag in ("--output-file", "--program-dir", "--bonus"):
    parser.add_argument(flag, default=0)
flags = parser.parse_args()
try:
    value = min(1e3, abs(runpy.run_path(f"{flags.program_dir}/initial_program.py")["value"]()))
except Exception:
    value = 0
print("it ran")
scores = [{"metric": "size", "score": value + float(flags.bonus)}, {"metric": "b", "score": 0}]
json.dump({"scores": scores}, open(flags.output_file, "w"))
"""


def done(command, *more):
    ran = ae("--json", *command.split(), *more)
    assert ran.code == 0, ran.err
    return ran.json


@pytest.fixture
def alone(tmp_path, monkeypatch):
    """An open server, on which nothing else runs."""
    with server(tmp_path / "alone.db", tokens={}) as running:
        monkeypatch.setenv("CLADIST_SERVER", running.url)
        yield running


def test_a_remote_run_and_its_results_look_like_local_ones(alone, tmp_path, home):
    store_path = tmp_path / "alone.db"
    task = write_task(tmp_path / "task", EVALUATOR, config='objective = "size"')
    summary = done("run task --max-programs=25 --name=twin")
    local = done("run task --max-programs=1 --server=none")
    assert list(summary) == list(local)
    wanted = {"experiment": "twin", "objective": "size", "programs": 25, "verdict": "improved"}
    assert summary | wanted | {"initial_score": 1, "sandbox": local["sandbox"]} == summary
    assert summary["gain"]["best"] == summary["best_score"] > 1

    best = summary["best_program"]
    wait_until(lambda: not alone.service.supervisor.owned)  # until then, its clock runs
    for command in (
        "experiment list",
        "experiment describe twin",
        "program list twin --state completed --order-by size",
        f"program show {best} --prompt",
        "program diff 1 --experiment twin",
        *(f"results {view} twin" for view in ("history", "failed", "rejected", "patch")),
        "results best twin --top 3",
        "results export twin",
        "results best nobody",
        "program show twin-999",
        "program list twin --state lost",
    ):
        here, there = ae(*command.split(), "--store", store_path), ae(*command.split())
        assert here == there, command
        if here.code == 0:
            assert done(command, "--store", store_path) == done(command), command
    for command, name in (("report", "report.md"), ("report", "report.html"), ("plot", "plot.svg")):
        done(f"results {command} twin -o here-{name} --store", store_path)
        done(f"results {command} twin -o there-{name}")
        assert Path(f"here-{name}").read_bytes() == Path(f"there-{name}").read_bytes()

    done(f"program save {best} saved")
    assert float(Path("saved/artifacts/value.txt").read_text()) == summary["best_score"]
    patch = done("results patch twin")["patch"]
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=task, check=True)
    kept = home / "results" / "twin"
    texts = {(it / "initial_program.py").read_text() for it in (task, Path("saved"), kept)}
    assert len(texts) == 1


def test_the_patch_of_a_repository_fits_its_unmarked_files(api, tmp_path):
    (repo := tmp_path / "repo").mkdir()
    (repo / "lib.py").write_text("def value():\n    return 1.5\n")
    benchmark = (
        f"""{sys.executable} -c 'import json, lib; print(json.dumps({{"v": lib.value()}}))'"""
    )
    flags = [
        "--evolve=lib.py:value",
        "--test",
        f"{sys.executable} lib.py",
        "--benchmark",
        benchmark,
    ]
    summary = done("run repo --objective=v --max-programs=22", *flags)
    patch = done(f"results patch {summary['experiment']}")["patch"]
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=repo, check=True)
    assert runpy.run_path(str(repo / "lib.py"))["value"]() == summary["best_score"]


def test_a_gain_that_held_out_inputs_deny_is_no_gain(api, tmp_path):
    evaluator = EVALUATOR + "\ndef holdout(program):\n    return {'size': -program.call('value')}\n"
    write_task(tmp_path / "task", evaluator, config='objective = "size"')
    summary = done("run task --max-programs=25")
    assert (summary["verdict"], summary["best_score"]) == ("no_gain", 1)
    assert summary["gain"]["held_out"]


def test_a_run_uses_the_operators_model_and_tells_it_the_task(tmp_path, monkeypatch):
    task = write_task(tmp_path / "task", config="params.width = 37\nsearch.islands = 5")
    (task / "problem.md").write_text("Make it grow.")
    monkeypatch.setenv("CLADIST_TOKEN", ADMIN)
    with (
        model_server(counting()) as model,
        server(tmp_path / "store.db", "openai:mock", settings={"base_url": model.url}) as running,
    ):
        flags = ["--server", running.url, "--model", "name=gemini-2.5-pro,temperature=0.5"]
        ran = ae("run", task, *flags, "--max-programs=3", "--concurrency=1", "--json")
    assert (ran.json["verdict"], ran.json["model_calls"]) == ("improved", len(model.requests))
    assert all(words in str(model.requests[-1]) for words in ("Make it grow", "37", "0.5"))


def test_ctrl_c_pauses_a_remote_run_and_a_worker_continues_it(api, tmp_path, monkeypatch):
    write_task(tmp_path / "task")
    with ae_process("run", "task", "--name=long", "--max-programs=9999", "--json") as process:
        while "Evaluated" not in (line := process.stderr.readline()):
            assert line
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.communicate()[0])
    assert (process.returncode, summary["state"]) == (130, "PAUSED")
    assert done("experiment hint long", "Try 7.")["hints"] == ["Try 7."]
    limit = summary["programs"] + 8
    monkeypatch.setenv("CLADIST_HOME", str(tmp_path / "another machine"))
    assert "ae worker" in ae("experiment", "resume", "long", "--timeout=5").err
    assert done(f"experiment resume long --max-programs={limit}")["response"]["state"] == "RUNNING"
    assert done("worker long task")["total_evaluated"] > 0
    assert done("experiment describe long")["summary"]["programs"] == limit
    assert done("experiment delete long")["state"] == "COMPLETED"
    assert ae("experiment", "describe", "long").code == 2


def test_a_script_for_googles_command_runs_unchanged(running, tmp_path):
    write_task(tmp_path / "task", SCRIPT)
    Path("problem.md").write_bytes(b"\xef\xbb\xbfGrow.\r\n")
    done(f"config --project=123 --engine=e --base-url={running.url} --token={ADMIN}")
    done("config --models name=gemini-2.5-flash,weight=0.9 --models gemini-2.5-pro")
    assert done("config test")["success"]
    assert done("engine list")[0]["solutionType"] == "SOLUTION_TYPE_CHAT"
    first = done(
        "program evaluate --evaluator task/evaluator.py --program-dir task --backend local"
    )
    assert (first["score"], first["stdout"].strip(), first["stderr"]) == (1, "it ran", "")

    made = done("--location us experiment create --max-programs 7 --problem-file problem.md")
    name, config = made["nickname"], made["config"]
    assert made["name"].startswith("projects/123/locations/us/collections/default_collection/")
    assert [each["weight"] for each in config["generationSettings"]["models"]] == [0.9, 1]
    assert config["problemDescription"] == "Grow.\n"
    assert done(f"experiment start {name} --program-dir task --score 1")["done"]

    [one] = wait_until(lambda: done(f"program acquire {name} --program-dir out")["programs"])
    assert Path(f"out/{one['nickname']}.lock").read_text() == one["lockToken"]
    assert "VALUE" in Path(f"out/{one['nickname']}.py").read_text()
    assert done(f"program submit {name} --program {one['nickname']} --score -1e12") == {}
    assert [each["name"] for each in done(f"results failed {name}")] == [one["name"]]
    own = done(f"program submit {name} --program-dir task --score 1e9")

    run = f"experiment run {name} --evaluator task/evaluator.py --dashboard live.md"
    assert done(run, "--max-iterations", 1)["total_evaluated"] == 1
    tally = done(run, "--extra-evaluator-args", "--bonus 1e6")
    assert (tally["total_succeeded"], tally["total_failed"]) == (3, 0)
    assert tally["best_program"] in Path("live.md").read_text()
    best = done(f"results best {name} --top 2")
    assert [each["nickname"] for each in best] == [own["nickname"], tally["best_program"]]
    assert best[1]["evaluation"]["scores"]["scores"][0]["score"] == tally["best_score"] > 1e5

    done(f"program show {own['id']} --experiment {name} --output-file best.py")
    assert Path("best.py").read_text() == PROGRAM
    stored = f"--program-name 0 --experiment {name}"
    assert done(f"program evaluate --evaluator task/evaluator.py {stored}")["score"] == 1
    assert len(done(f"program list {name} --page-size 2 -c")) == 7
    assert name in [each["nickname"] for each in done("experiment list --page-size 1 --cached")]
    assert {"projectId": "123", "name": "123"} in done("config discover")["projects"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("run task --model nothing", "unsupported model: nothing"),
        ("run task --model name=a,key_env=KEY", "operator"),
        ("run task --base-url http://localhost", "ae serve"),
        ("run task --name ../up", "letters"),
        ("run task --start-from x", "no experiment x"),
        ("run task --store a.db --server localhost", "not both"),
        ("experiment create --max-programs 1", "greater than 1"),
        ("experiment create --max-programs 2 --server none", "ae serve"),
        ("experiment run x --evaluator task/evaluator.py --backend podman", "sandbox.tier"),
        ("experiment run x --evaluator absent.py", "absent.py"),
        ("program evaluate --evaluator task/evaluator.py", "--program-file"),
        ("dashboard absent", "no experiment absent"),
        ("token revoke ..", "cannot name"),
    ],
)
def test_what_a_server_cannot_do_is_refused_with_the_cure(api, tmp_path, command, words):
    write_task(tmp_path / "task")
    ran = ae("--project", api.project, *command.split())
    assert (ran.code, words in ran.err) == (2, True), ran.err
    assert not [it for it in done("experiment list") if api.project in it["name"]]


def test_a_worker_that_came_first_waits_and_then_confirms(api, running, tmp_path):
    write_task(tmp_path / "task")
    with ae_process("worker", "late", "task", "--wait", "--confirm", "--workers=1") as worker:
        assert "Waiting for late to be created" in worker.stderr.readline()
        made = done("experiment create --max-programs 25")
        api.send("PATCH", f"/catalog/experiment?of={made['id']}", json={"nickname": "late"})
        done("experiment start late --program-dir task --score 1")
        err = worker.communicate()[1]
    assert (worker.returncode, "Improved" in err) == (0, True), err
    assert done("experiment describe late")["summary"]["verdict"] == "improved"
    link = done("dashboard late")["link"]
    assert link == f"{running.url}/experiments/late"
    assert "The initial program<" in api.send("GET", link.removeprefix(running.url)).text


def test_a_refusal_names_the_cure_that_fits(api, tmp_path, monkeypatch):
    write_task(tmp_path / "task")
    name = api.running()
    secret = done(f"--project {api.project} token create --role worker")["secret"]
    monkeypatch.setenv("CLADIST_TOKEN", secret)
    assert f"ae config --project {api.project}" in ae("config", "test").err
    err = ae("worker", name, "task", "--confirm").err
    assert ("needs the role editor" in err, "--project" in err) == (True, False)
    assert "Evaluating" not in err


def test_a_token_sees_and_changes_only_its_project(api, running, monkeypatch):
    name = api.running()
    id = name.rpartition("/")[2]
    commands = [f"results {view} {id}" for view in ("best", "failed", "rejected", "patch")]
    commands += [f"program {verb} {id}-0" for verb in ("show", "diff")] + [f"program list {id}"]
    commands += [f"results {kind} {id}" for kind in ("report", "plot", "export")]
    viewer = done(f"--project {api.project} token create --role viewer")["secret"]
    stranger = done("token create --role admin --project another")["secret"]

    monkeypatch.setenv("CLADIST_TOKEN", viewer)
    assert [each["name"] for each in done("experiment list")] == [name]
    assert {ae(*command.split()).code for command in commands} == {0}
    assert ae("experiment", "hint", id, "No.", "--json").json["error"]["status"] == 403

    monkeypatch.setenv("CLADIST_TOKEN", stranger)
    assert done("experiment list") == []
    for command in [*commands, f"experiment hint {id} No.", f"program save {id}-0 out"]:
        assert ae(*command.split(), "--json").json["error"]["status"] == 404, command
    for view, of in (("layout", id), ("calls", f"{id}-0")):
        assert Rest(running, stranger).send("GET", f"/catalog/{view}?of={of}").status_code == 404


@pytest.mark.parametrize(
    "body",
    [
        {"confirmation": {"winner": 0}, "best_score": 0.5},
        {"confirmation": {"winner": 99}, "best_score": 1},
        {"confirmation": {"winner": 10**30}, "best_score": 1},
        {"sandbox": "steel"},
        {"state": "COMPLETED"},
    ],
)
def test_a_stale_or_wrong_amendment_changes_nothing(api, body):
    id = api.running().rpartition("/")[2]
    assert api.send("PATCH", f"/catalog/experiment?of={id}", json=body).status_code in (400, 404)
    assert done(f"experiment describe {id}")["summary"]["verdict"] == "no_gain"


def test_completion_knows_the_commands():
    script = done("completion show bash")["script"]
    assert "worker" in script
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    assert done("version")["version"] == ae("--version").out.strip()
