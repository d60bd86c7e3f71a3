"""What it costs to prepare a candidate in a large repository, against a small one.

The cost is all of an evaluation's wall time that lies outside its gates: undoing what the last
candidate did, writing this one, and passing it between the processes. Each candidate's commands
change one file and add another. A worker's first workspace is set beside a plain copy of the tree,
which is what it costs without overlays. A workspace's command is set beside a bare subprocess.
Exits with 1 if the two trees' ratio or a command's is above 3, or if the full tier's first
workspace takes more than a tenth of a copy.
"""

import asyncio
import os
import shutil
import subprocess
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
from cladist.evaluate.workspaces import Workspaces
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


async def command_ratio(task: Task, harness: Harness) -> float:
    """Return the time of a workspace's ``true`` over that of a bare shell's."""
    ours, bare = [], []
    async with Workspaces(task, (), harness.timing_lock).open({}) as workspace:
        for _ in range(ROUNDS):
            started = time.perf_counter()
            await workspace.run("true", 60)
            ours.append((between := time.perf_counter()) - started)
            await (
                await asyncio.create_subprocess_shell("true", stdout=subprocess.PIPE)
            ).communicate()
            bare.append(time.perf_counter() - between)
    return median(ours) / median(bare)


async def measure(roots: list[Path], tier: str, copy_ms: float) -> bool:
    """Print a tier's row, and tell whether it meets the goals. The trees take turns."""
    async with AsyncExitStack() as stack:
        pairs = []
        for root in roots:
            task = load_task(root, {"repository": COMMANDS, "sandbox": {"tier": tier}})
            task = stack.enter_context(with_snapshot(task))
            pairs.append((task, await stack.enter_async_context(open_harness(task))))
        rounds = [[await cost_ms(*pair, number) for pair in pairs] for number in range(ROUNDS + 1)]
        repeat = median([await cost_ms(*pairs[-1], 1, seed=1) for _ in range(REPEATS)])
        command = await command_ratio(*pairs[0])
    first_ms = rounds[0][-1]
    small, large = map(median, zip(*rounds[1:], strict=True))
    print(
        f"| {tier} | {small:.1f} ms | {large:.1f} ms | {large / small:.2f} "
        f"| {first_ms:.0f} ms | {first_ms / copy_ms:.2f} | {repeat:.0f} ms | {command:.1f} |"
    )
    return max(large / small, command) <= MOST and (tier != "full" or first_ms <= copy_ms / 10)


async def main() -> int:
    met = []
    with TemporaryDirectory() as folder:
        os.environ["CLADIST_HOME"] = f"{folder}/home"
        roots = [Path(folder, str(size)) for size in SIZES]
        for root, size in zip(roots, SIZES, strict=True):
            write_tree(root, size)
        started = time.perf_counter()
        shutil.copytree(roots[-1], Path(folder, "copy"))
        copy_ms = 1000 * (time.perf_counter() - started)
        print(
            "| Tier | 10 files | 10,000 files | Ratio | First workspace | To a copy | A repeat "
            "| A command, to a bare one |\n|---|---|---|---|---|---|---|---|"
        )
        for tier in sys.argv[1:] or TIERS:
            try:
                met.append(await measure(roots, tier, copy_ms))
            except InputError:
                print(f"{tier}: this machine does not have that tier", file=sys.stderr)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
