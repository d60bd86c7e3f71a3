"""An agent's `run` of `true`, through the real engine, store and sandbox, beside a bare one.

    python agent_run.py TASK COMMANDS

The simulated model asks for the commands in a few replies, and between those runs as many itself.
It prints the median milliseconds that a command took each way.
"""

import subprocess
import sys
import time
from statistics import median

from in_process import MODEL, Model, using

import cladist
from cladist.core.models import Prompt, Reply, ToolCall

_ROUNDS = 10


class Agent:
    def __init__(self, commands: int) -> None:
        self.own_s: list[float] = []
        self.bare_s: list[float] = []
        self._each = max(commands // _ROUNDS, 1)
        self._asked_at: float | None = None

    def answer(self, prompt: Prompt) -> Reply:
        started = time.perf_counter()
        if self._asked_at is not None:
            self.own_s.append((started - self._asked_at) / self._each)
            if not all(it.text.startswith("Exit code 0") for it in prompt.turns[-self._each :]):
                raise SystemExit(f"A command failed: {prompt.turns[-1]}")
        if len(self.own_s) == _ROUNDS:
            return Reply("Done.")
        for _ in range(self._each):
            subprocess.run(["/bin/sh", "-c", "true"], capture_output=True, check=True)
        self._asked_at = time.perf_counter()
        self.bare_s.append((self._asked_at - started) / self._each)
        ids = (f"{len(self.own_s)}-{number}" for number in range(self._each))
        return Reply("", tool_calls=tuple(ToolCall(id, "run", '{"command": "true"}') for id in ids))


def main(task: str, commands: int) -> None:
    agent = Agent(commands)
    settings = {"search": {"agent": "always", "ideas": False}, "concurrency": 1}
    with using(Model(agent.answer, takes_tools=True)):
        options = {"max_calls": _ROUNDS + 1, "tune": False, "quiet": True}
        cladist.evolve(task, model=MODEL, settings=settings, **options)
    print(1000 * median(agent.own_s), 1000 * median(agent.bare_s))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
