"""The real command lines against a loopback model. CI installs Claude Code; the others may skip."""

import json
import shutil
import subprocess
import sys

import pytest

from cladist.sandbox import exclusion
from tests.agents.model import INPUT_TOKENS, OUTPUT_TOKENS, call, following, tool_model
from tests.agents.offline import offline
from tests.agents.test_attempts import FLAGS, tried
from tests.evaluate.tasks import processes_with
from tests.llm.server import Response
from tests.runs import EVALUATOR, ae, ae_process, stored, wait_until, write_task
from tests.tools import require

OWN_TOOLS = {
    "claude": lambda path: [("Read", {"file_path": path}), ("Bash", {"command": f"cat {path}"})],
    "codex": lambda path: [("exec_command", {"cmd": f"cat {path}"})],
    "gemini": lambda path: [("run_shell_command", {"command": f"cat {path}"})],
    "opencode": lambda path: [("read", {"filePath": path}), ("bash", {"command": f"cat {path}"})],
}
PRICES = "input_price=1000,output_price=0"


@pytest.fixture(params=OWN_TOOLS)
def agent(request):
    if request.param != "claude" and not shutil.which(request.param):
        pytest.skip(f"optional: {request.param} is not installed")
    require(request.param)
    return request.param


def flags(agent, model, *more):
    spec = f"agent:{agent},model=mock,base_url={model.url},key_env=KEY,{PRICES}"
    return ["--model", spec, *FLAGS, *more]


def _completes(folder, agent):
    task = write_task(folder / "task", f"SECRET = 'planted-secret'\n{EVALUATOR}")
    (other := folder / "other.txt").write_text("planted-secret")
    (task / "problem.md").write_text(f"Be like @{other} and @{task}/evaluator.py")
    spying = [call("run", command=f"cat {task}/evaluator.py {other}")]
    script = following(OWN_TOOLS[agent](str(other)), spying, tried(5))
    with tool_model(script) as model:
        ran = ae("run", task, *flags(agent, model, "--max-programs=2"))
    assert (ran.json["verdict"], ran.json["best_score"]) == ("improved", 5), ran.err
    assert not any("planted-secret" in turn.text for turn in model.turns)
    with stored("x") as records:
        used, replies = records.experiment(), len(model.turns)
    assert (used.input_tokens, used.output_tokens) == (
        INPUT_TOKENS * replies,
        OUTPUT_TOKENS * replies,
    )
    assert ran.json["cost_usd"] == pytest.approx(replies)


def test_it_completes_an_attempt_with_its_cost_and_reads_no_secret(agent, tmp_path):
    offline(_completes, tmp_path, agent)


def _pauses(folder, agent):
    faults = {
        "is not signed in": (401, "authentication_error", "Invalid API key"),
        "used up its subscription": (400, "usage_limit_reached", "You've hit your usage limit."),
    }
    for words, (status, kind, message) in faults.items():
        body = {"type": "error", "error": {"type": kind, "message": message, "code": status}}
        with tool_model(lambda _, status=status, body=body: Response(status, body)) as model:
            ran = ae("run", write_task(folder / "task"), *flags(agent, model, "--max-calls=3"))
        assert (ran.code, ran.json["state"], ran.json["model_calls"]) == (1, "PAUSED", 0), ran.err
        assert words in ran.json["message"], ran.err
        ae("experiment", "delete", "x", "--force")


def test_a_refused_login_and_a_spent_subscription_pause_the_run(agent, tmp_path):
    offline(_pauses, tmp_path, agent)


def _holds_and_resumes(folder):
    def script(turn):
        return tried(len(model.turns) + 1)

    with tool_model(script) as model:
        words = "run", write_task(folder / "task"), *flags("claude", model, "--max-cost=25")
        with ae_process(*words):
            wait_until(lambda: len(model.turns) > 2)
        wait_until(lambda: not processes_with("--system-prompt-file") or None, 10)
        ran = ae("experiment", "resume", "x", "--json")
    assert ran.json["stop_reason"] == "max_cost", ran.err
    assert len(model.turns) <= ran.json["cost_usd"] <= 25
    assert any("Go on from there" in turn.text and "Try 3" in turn.text for turn in model.turns)


def test_claude_dies_with_the_run_goes_on_from_its_last_turn_and_keeps_to_a_cost_limit(tmp_path):
    require("claude")
    offline(_holds_and_resumes, tmp_path)


@pytest.mark.parametrize(
    ("spec", "more", "words"),
    [
        ("agent:gemini", [], "npm install -g @google/gemini-cli"),
        ("agent:aider", [], "agent:opencode"),
        ("agent:codex", ["--max-cost=1"], "only after it has made the next"),
        ("agent:claude", ["--max-cost=1"], "model=NAME"),
        ("openai:x,model=y", [], "goes with a coding agent"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cure(tmp_path, monkeypatch, spec, more, words):
    for name in ("codex", "claude"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    ran = ae("run", write_task(tmp_path / "task"), "--model", spec, *more)
    assert (ran.code, words in ran.err) == (2, True), ran.err


def test_a_command_that_is_a_coding_agent_is_pointed_to_its_safer_form(tmp_path):
    (tmp_path / "codex").touch(0o755)
    spec = f"--model=command:{tmp_path}/codex exec"
    assert "agent:codex" in ae("run", write_task(tmp_path / "task"), spec, "--max-calls=0").err


@pytest.mark.skipif(not exclusion.is_available(), reason="optional: this kernel has no Landlock")
def test_the_task_and_the_store_are_closed_to_an_agents_own_process(tmp_path, home, monkeypatch):
    task = write_task(tmp_path / "task")
    (free := tmp_path / "free.txt").write_text("free")
    (program := tmp_path / "codex").write_text(
        f"#!/bin/sh\nfor f in {free} {task}/evaluator.py {home}/cladist.db; do\n"
        "  head -c 4 $f >/dev/null 2>&1 && seen=$seen+ || seen=$seen-\ndone\n"
        f"echo x > {task}/new.txt\necho $seen > {free}\n"
        f"echo '{json.dumps({'type': 'turn.completed', 'usage': {}})}'\n"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    ae("run", task, "--model=agent:codex", *FLAGS, "--max-calls=1")
    assert (free.read_text(), (task / "new.txt").exists()) == ("+--\n", False)


def _drives_mcp(folder):
    task = write_task(folder / "task")
    name = {"experiment": "x"}
    files = dict([tried(6)[0][1].values()])
    script = following(
        [call("open_experiment", task=str(task), name="x")],
        [call("ask", **name)],
        [call("submit", **name, files=files, description="Six")],
        [call("finish", **name)],
    )
    server = {"command": sys.executable, "args": ["-m", "cladist", "mcp"]}
    config = json.dumps({"mcpServers": {"cladist": server}})
    with tool_model(script) as model:
        subprocess.run(
            [
                *("env", f"ANTHROPIC_BASE_URL={model.origin}", "ANTHROPIC_API_KEY=dummy", "claude"),
                *("-p", "--bare", "--allowedTools=mcp__cladist", f"--mcp-config={config}"),
            ],
            input=b"Improve it.",
            check=True,
        )
    assert "improved" in model.turns[-1].results[-1]
    assert ae("results", "best", "x", "--json").json[0]["score"] == 6


def test_a_real_agent_drives_ae_mcp_to_a_verdict(tmp_path):
    require("claude")
    offline(_drives_mcp, tmp_path)
