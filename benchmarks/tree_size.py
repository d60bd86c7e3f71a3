"""What it costs to prepare a candidate in a large repository, against a small one.

The cost is all of an evaluation's wall time that lies outside its gates: undoing what the last
candidate did, writing this one, and passing it between the processes. Each candidate's commands
change one file and add another. Exits with 1 if a ratio is above 3.
"""

import asyncio
import os
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from cladist.compat.load import load_task
from cladist.core.errors import InputError
from cladist.core.evaluation import Job
from cladist.core.task import Task
from cladist.evaluate.harness import Harness, open_harness
from cladist.tasks.repository.snapshot import with_snapshot

SIZES = (10, 10_000)
TIERS = ("full", "base", "macos", "none")
ROUNDS = 60
REPEATS = 9
MOST = 3
COMMANDS = {
    "evolve": "code.py:value",
    "test": "echo more >> data/0/1.txt && touch data/0/new",
    "benchmark": """echo '{"score": 1}'""",
}


def write_tree(root: Path, size: int) -> None:
    for number in range(1, size):
        path = root / f"data/{number // 20}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text\n" * 200)
    (root / "code.py").write_text("def value():\n    return 0\n")


async def cost_ms(task: Task, harness: Harness, number: int, seed: int = 0) -> float:
    files = {"code.py": task.files["code.py"].replace("return 0", f"return {number}")}
    started = time.perf_counter()
    evaluation = await harness.evaluate(Job(files, seed=seed))
    assert evaluation.correct, evaluation.error
    return 1000 * (time.perf_counter() - started - evaluation.duration_s)


async def measure(roots: list[Path], tier: str) -> float:
    """Print a tier's row, and return its ratio. The trees take turns, to share the noise."""
    async with AsyncExitStack() as stack:
        pairs = []
        for root in roots:
            task = load_task(root, {"repository": COMMANDS, "sandbox": {"tier": tier}})
            task = stack.enter_context(with_snapshot(task))
            pairs.append((task, await stack.enter_async_context(open_harness(task))))
        rounds = [[await cost_ms(*pair, number) for pair in pairs] for number in range(ROUNDS + 1)]
        repeat = median([await cost_ms(*pairs[-1], 1, seed=1) for _ in range(REPEATS)])
    small, large = map(median, zip(*rounds[1:], strict=True))
    print(
        f"| {tier} | {small:.1f} ms | {large:.1f} ms | {large / small:.2f} "
        f"| {rounds[0][-1] / 1000:.1f} s | {repeat:.0f} ms |"
    )
    return large / small


async def main() -> int:
    ratios = []
    with TemporaryDirectory() as folder:
        os.environ["CLADIST_HOME"] = f"{folder}/home"
        roots = [Path(folder, str(size)) for size in SIZES]
        for root, size in zip(roots, SIZES, strict=True):
            write_tree(root, size)
        print("| Tier | 10 files | 10,000 files | Ratio | A worker's first copy | A repeat |")
        print("|---|---|---|---|---|---|")
        for tier in TIERS:
            try:
                ratios.append(await measure(roots, tier))
            except InputError:
                print(f"{tier}: this machine does not have that tier", file=sys.stderr)
    return int(max(ratios) > MOST)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
