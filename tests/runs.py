"""A small task, a model that edits it, and ways to run the command."""

import io
import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from itertools import count
from textwrap import dedent

import cladist
from cladist.cli.main import run
from cladist.core.home import store_location
from cladist.store.store import Store
from tests.llm.server import model_server

PROGRAM = (
    "# EVOLVE-BLOCK-START\nVALUE = 1\n# EVOLVE-BLOCK-END\n\n\ndef value():\n    return VALUE\n"
)
EVALUATOR = "def score(program):\n    return program.call('value')\n"
AE = [sys.executable, "-m", "cladist"]


def write_task(folder, evaluator=EVALUATOR, program=PROGRAM, config=None):
    folder.mkdir(exist_ok=True)
    (folder / "initial_program.py").write_text(dedent(program))
    (folder / "evaluator.py").write_text(dedent(evaluator))
    if config:
        (folder / "cladist.toml").write_text(dedent(config))
    return folder


def rewrite(body):
    """Return a reply that replaces the only block."""
    return f"Try something else.\n\n```python\n{dedent(body).strip()}\n```\n"


def replacing(old, new):
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def counting():
    """Return a script whose every reply raises VALUE."""
    values = count(2)
    return lambda prompt: rewrite(f"VALUE = {next(values)}")


def in_turn(*replies):
    """Return a script that gives these replies, and then the last one again and again."""
    left = list(replies)
    return lambda prompt: left.pop(0) if len(left) > 1 else left[0]


def parent_value(prompt):
    return float(re.search(r"VALUE = (\S+)", prompt.partition("Current program")[2])[1])


EDITS_ONLY = {"search": {"ideas": False, "lessons": False, "meta_prompts": False, "agent": "never"}}
SERIAL = {"concurrency": 1, "workers": 1}


def evolve(task, script, **options):
    """Run a task with a scripted model that is asked for nothing but edits."""
    with model_server(script) as server:
        usual = {"model": "openai:mock", "tune": False, "settings": EDITS_ONLY, "quiet": True}
        return cladist.evolve(task, base_url=server.url, **usual | options), server


def model_flags(server):
    switches = [
        f"--set=search.{name}={json.dumps(it)}" for name, it in EDITS_ONLY["search"].items()
    ]
    return ["--model", "openai:mock", "--base-url", server.url, "--no-tune", *switches]


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def ae(*arguments):
    """Run the command in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline=""), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = run([str(each) for each in arguments])
    out.seek(0)
    return Ran(code, out.read(), err.getvalue())


@contextmanager
def ae_process(*arguments, **options):
    """Run the command as a process that leads its own group, as in a terminal."""
    command = [*AE, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def stored(reference):
    with Store(store_location()) as store:
        yield store.find(reference)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found
