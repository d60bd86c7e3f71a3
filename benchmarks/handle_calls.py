"""What a method call on a handle costs, in bare round trips on a pipe. The goal is at most 3.

Both are timed by one evaluator, in alternating rounds, and the median of each is taken.
"""

import asyncio
import tempfile
from pathlib import Path

from cladist.compat.load import load_task
from cladist.core.evaluation import Job
from cladist.evaluate.harness import open_harness

PROGRAM = """
# EVOLVE-BLOCK-START
class Cache:
    def hit(self, key):
        return key % 3 == 0
# EVOLVE-BLOCK-END
"""
EVALUATOR = """
import os, statistics, time

def microseconds(step, calls=5000):
    start = time.perf_counter()
    for key in range(calls):
        step(key)
    return (time.perf_counter() - start) / calls * 1e6

def score(program):
    (asked, ask), (answered, answer) = os.pipe(), os.pipe()
    if not os.fork():
        while True:
            os.write(answer, os.read(asked, 1))

    def bare(_):
        os.write(ask, b"x")
        os.read(answered, 1)

    cache = program.create("Cache")
    rounds = [(microseconds(bare), microseconds(cache.hit)) for _ in range(15)]
    return dict(zip(("pipe", "handle"), map(statistics.median, zip(*rounds))))
"""


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "initial_program.py").write_text(PROGRAM)
        Path(folder, "evaluator.py").write_text(EVALUATOR)
        task = load_task(folder, {})
        async with open_harness(task) as harness:
            result = await harness.evaluate(Job(task.files))
    if not result.correct:
        raise SystemExit(result.error)
    pipe, handle = result.metrics["pipe"], result.metrics["handle"]
    print(f"pipe {pipe:.1f} us, handle {handle:.1f} us: {handle / pipe:.2f} round trips")


if __name__ == "__main__":
    asyncio.run(main())
