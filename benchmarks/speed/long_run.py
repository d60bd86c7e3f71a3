"""A long run of the real engine, store, search and prompts, with no sandbox and no HTTP.

    python long_run.py TASK PROGRAMS

The evaluator and the simulated model run in this process. It prints the number of programs, and
the CPU milliseconds that a candidate took near the end.
"""

import asyncio
import sys
import time
from itertools import count

from in_process import MODEL, Model, opening, using
from mock_model import edit

import cladist
from cladist.core.evaluation import Evaluation, Job
from cladist.core.models import Prompt, Reply
from cladist.worker.backend import Backend

NICKNAME = "long"
WINDOW = 2000
_WORKERS = 2


class InProcess:
    """Both the evaluator and the model."""

    def __init__(self) -> None:
        self.cpu_s: list[float] = []
        self._numbers = count(1)

    async def evaluate(self, job: Job) -> Evaluation:
        await asyncio.sleep(0)
        self.cpu_s.append(time.process_time())
        exec(next(iter(job.files.values())), names := {})
        return Evaluation({"combined_score": float(sum(names["contributions"]()))})

    def answer(self, prompt: Prompt) -> Reply:
        return Reply(
            text := edit(next(self._numbers)), "stop", len(prompt.text) // 4, len(text) // 4
        )


def main(task: str, programs: int) -> None:
    both = InProcess()
    backend = Backend(both, "none", False, _WORKERS)
    with opening("cladist.runner.initial.open_backend", backend), using(Model(both.answer)):
        options = {"name": NICKNAME, "seed": 1, "tune": False, "quiet": True}
        result = cladist.evolve(task, model=MODEL, max_programs=programs, **options)
    window = min(WINDOW, result.programs // 2)
    print(result.programs, 1000 * (both.cpu_s[-1] - both.cpu_s[-1 - window]) / window)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
