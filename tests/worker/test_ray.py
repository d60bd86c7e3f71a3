"""Evaluation on a real Ray cluster. One test has it, since starting it takes most of the time."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from cladist.core.experiment import Phase
from cladist.core.settings import Settings
from tests.runs import AE, EDITS_ONLY, ae, stored, wait_until, write_task
from tests.tools import require
from tests.worker.cluster import NODES, ray_nodes

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 15), reason="Ray has no wheels for it")

EVALUATOR = """
    import os
    import time
    from pathlib import Path

    HERE = Path(__file__).parent


    def score(program):
        signals = Path(program.params["signals"])
        value = program.call("value")
        if len(list(signals.glob("ran-*"))) > 12 and not (signals / "go").exists():
            (signals / f"held-{value}").touch()
            while not (signals / "go").exists():
                time.sleep(0.05)
        (signals / f"ran-{value}").touch()
        return {
            "score": value * float((HERE / "data" / "weight.txt").read_text()),
            "on_a_copy": float(str(HERE) != program.params["original"]),
            "has_gpu": float(os.environ.get("CUDA_VISIBLE_DEVICES") == "0"),
        }
"""
MODEL = r"cat >/dev/null; printf '```python\nVALUE = %s\n```\n' $$"


@pytest.fixture
def nodes():
    with TemporaryDirectory(dir="/tmp") as home, ray_nodes(Path(home)) as started:
        yield started


@contextmanager
def ae_beside(nodes, *arguments, through=(), cwd=None):
    command = [*nodes.enter, *through, *AE, "--json", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": cwd}
    with subprocess.Popen(command, env=os.environ | nodes.variables, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def ending(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return json.loads(out), err


def test_a_run_outlives_a_node_with_the_exact_count_and_resumes(nodes, tmp_path):
    (signals := tmp_path / "signals").mkdir()
    folder = tmp_path / "task"
    config = f"""
        params = {{ signals = "{signals}", original = "{folder}" }}
        sandbox.write = ["{signals}"]
        ray = {{ gpus = 1, memory_mb = 600 }}
    """
    task = write_task(folder, EVALUATOR, config=config)
    (task / "data").mkdir()
    (task / "data" / "weight.txt").write_text("2.25")

    (model := tmp_path / "model.sh").write_text(MODEL)
    flags = ["--name=far", "--max-programs=30", f"--model=command:sh {model}", "--no-tune"]
    flags += [f"--set=search.{name}={it}".lower() for name, it in EDITS_ONLY["search"].items()]
    with ae_beside(nodes, "run", task, f"--ray={nodes.address}", *flags) as run:
        wait_until(lambda: run.poll() is not None or len(list(signals.glob("held-*"))) == NODES)
        nodes.kill_one()
        assert any("A Ray worker was lost" in line for line in run.stderr)
        (signals / "go").touch()
        summary, _ = ending(run)
    assert (summary["programs"], summary["failed"], summary["state"]) == (30, 0, "COMPLETED")
    assert summary["sandbox"] != "none"

    (task / ".env").write_text("KEY=secret")
    by_uv = {"through": [require("uv"), "run", "--no-project", "--offline"], "cwd": task}
    with ae_beside(nodes, "experiment", "resume", "far", "--max-programs=35", **by_uv) as resume:
        assert ending(resume)[0]["programs"] == 35
    assert not list(Path(nodes.variables["RAY_TMPDIR"]).rglob(".env"))
    with stored("far") as records:
        entries = list(records.history.entries(list(Phase)))
    assert {entry.rejection.reason for entry in entries if entry.rejection} <= {"duplicate"}
    results = [entry.evaluation for entry in entries if entry.evaluation]
    assert len(results) == 35
    assert all(it.correct and it.metrics["on_a_copy"] and it.metrics["has_gpu"] for it in results)

    with ae_beside(nodes, "experiment", "resume", "far", "--set=ray.cpus=2") as greedy:
        assert "No Ray node has 2 CPUs, 1 GPUs and 600 MB" in greedy.communicate()[1]
    assert greedy.returncode == 2


@pytest.mark.parametrize("address", ["127.0.0.1:{port}", "local", "127.0.0.1:port"])
def test_a_wrong_address_is_refused_at_once(tmp_path, address):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = address.format(port=closed.getsockname()[1])
        ran = ae("run", write_task(tmp_path / "task"), "--ray", address)
    assert ran.code == 2
    assert f"Cannot join Ray at {address}" in ran.err


@pytest.mark.parametrize(
    ("settings", "fit"),
    [
        ({}, 11),
        ({"ray": {"cpus": 4}}, 2),
        ({"ray": {"cpus": 0.1}}, 110),
        ({"sandbox": {"gpu": True}}, 2),
        ({"ray": {"gpus": 0.5}}, 4),
        ({"ray": {"gpus": 0.4}}, 4),
        ({"ray": {"memory_mb": 1024}}, 5),
    ],
)
def test_workers_are_counted_node_by_node(settings, fit):
    from cladist.worker.ray_cluster import needs, room

    nodes = [{"CPU": 8, "GPU": 2, "memory": 4 * 2**30}, {"CPU": 3, "memory": 1.5 * 2**30}, {}]
    assert room(needs(Settings.model_validate(settings)), nodes) == fit


@pytest.mark.parametrize("setting", ["ray.gpus=1.5", "ray.cpus=0.00001"])
def test_an_amount_that_ray_cannot_reserve_is_refused(tmp_path, setting):
    ran = ae("run", write_task(tmp_path / "task"), "--set", setting)
    assert ran.code == 2
    assert "Ray takes a whole number" in ran.err
