"""Gives one tool a budget of tokens on one task, and scores what it ends with.

    python benchmarks/race/run.py TOOL TASK OUT --mailbox FOLDER

TASK is a folder with initial_program.py, problem.md and an evaluator.py that has evaluate(path).
Its judge.py has judge(path), which no tool sees. Cladist runs TASK/cladist if that exists.
"""

import argparse
import json
import os
import runpy
import shutil
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

from relay import Mailbox, open_mailbox

AE = Path(sys.executable).with_name("ae")
_TOKENS_PER_CALL = 2500
_SHELL = {
    "name": "shell",
    "description": "Run a shell command in the task's folder, for at most 120 s.",
    "parameters": {"type": "object", "properties": {"command": {"type": "string"}}},
}
_LONE = """{problem}

Improve initial_program.py, between its EVOLVE-BLOCK markers. You have a shell in its folder. To \
score it: python -c "import evaluator; print(evaluator.evaluate('initial_program.py'))"
The file as you leave it is your result, and it is judged on other inputs of the same kind. You \
have about {tokens} tokens, and each turn counts the whole conversation again.

{program}"""


def cladist(task: Path, mailbox: Mailbox, flags: list[str]) -> Path:
    env = os.environ | {"CLADIST_HOME": str(task.parent / "home")}
    own = task.with_name("cladist") if task.with_name("cladist").exists() else task
    calls = f"--max-calls={int(mailbox.budget // _TOKENS_PER_CALL)}"
    model = ["--model=openai:capable", f"--base-url={mailbox.url}", "--concurrency=1"]
    subprocess.run([AE, "run", own, "--name=x", calls, *model, *flags], env=env, check=False)
    subprocess.run([AE, "experiment", "resume", "x", "--max-calls=0"], env=env, check=False)
    return task.parent / "home/results/x"


def openevolve(task: Path, mailbox: Mailbox, program: str) -> Path:
    llm = {"api_base": mailbox.url, "api_key": "none", "models": [{"name": "capable"}]}
    config = {
        "checkpoint_interval": 1,
        "max_code_length": 30_000,
        "llm": llm | {"timeout": 3600, "retries": 0},
        "prompt": {"system_message": (task / "problem.md").read_text()},
        "evaluator": {"cascade_evaluation": False, "parallel_evaluations": 1},
    }
    (task / "config.yaml").write_text(json.dumps(config))
    files = [task / "initial_program.py", task / "evaluator.py", "-c", task / "config.yaml"]
    subprocess.run([program, *files, "-o", task.parent / "out", "-i", "40"], check=False)
    return task.parent / "out/best/best_program.py"


def lone_agent(task: Path, mailbox: Mailbox) -> Path:
    texts = {it: (task / name).read_text() for it, name in _NAMES.items()}
    messages = [{"role": "user", "content": _LONE.format(**texts, tokens=int(mailbox.budget))}]
    with suppress(urllib.error.HTTPError):
        while True:
            tools = [{"type": "function", "function": _SHELL}]
            body = json.dumps({"model": "capable", "messages": messages, "tools": tools}).encode()
            with urllib.request.urlopen(f"{mailbox.url}/chat/completions", body) as response:
                messages.append(reply := json.load(response)["choices"][0]["message"])
            if "tool_calls" not in reply:
                break
            for call in reply["tool_calls"]:
                said = _run(json.loads(call["function"]["arguments"]).get("command", ""), task)
                left = f"[{int(mailbox.budget - mailbox.tokens)} tokens are left]"
                messages.append({"role": "tool", "content": f"{said[-12_000:]}\n{left}"})
    return task / "initial_program.py"


_NAMES = {"problem": "problem.md", "program": "initial_program.py"}


def _run(command: str, folder: Path) -> str:
    env = os.environ | {"PATH": f"{AE.parent}:{os.environ['PATH']}"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        command, shell=True, cwd=folder, env=env, start_new_session=True, **pipes
    ) as process:
        try:
            return process.communicate(timeout=120)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return f"{process.communicate()[0]}\nIt ran out of time."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=["default", "one-shot", "openevolve", "lone-agent"])
    parser.add_argument("task", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--mailbox", type=Path, required=True)
    parser.add_argument("--tokens", type=int, default=60_000)
    parser.add_argument("--openevolve", default="openevolve-run")
    given, flags = parser.parse_known_args()
    task = given.out.resolve() / "task"
    shutil.copytree(given.task, task, ignore=shutil.ignore_patterns("judge.py", "cladist"))
    if (own := given.task / "cladist").exists() and given.tool in ("default", "one-shot"):
        shutil.copytree(own, task.with_name("cladist"), symlinks=True)
    started = time.time()
    with open_mailbox(given.mailbox, given.tokens) as mailbox:
        if given.tool == "openevolve":
            best = openevolve(task, mailbox, given.openevolve)
        elif given.tool == "lone-agent":
            best = lone_agent(task, mailbox)
        else:
            flags += ["--set=search.agent=never"] * (given.tool == "one-shot")
            best = cladist(task, mailbox, flags)
    sys.path.insert(0, str(given.task))
    score = runpy.run_path(str(given.task / "judge.py"))["judge"](best)
    spent = [(round(at - started), tokens) for at, tokens in mailbox.spent]
    result = {"tool": given.tool, "task": given.task.name, "score": score, "spent": spent}
    (given.out / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
