"""Time every view of a large experiment against the same view of a small one.

    python benchmarks/dashboard.py [--programs 100000] [--store URL]

The experiments are made up and inserted in bulk. It exits with 1 if a ratio is above 3.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from random import Random
from typing import Any

import httpx2

from cladist.core.attempts import Plan, Proposal
from cladist.core.evaluation import Evaluation, Gate, Insight
from cladist.core.scoring import failure, judge
from cladist.core.task import Task
from cladist.store import rows, schema
from cladist.store.packing import Packer, pack
from cladist.store.store import Store

SMALL, ROUNDS, MOST_RATIO = 1000, 21, 3
VIEWS = {
    "overview": "",
    "programs": "/programs",
    "programs, sorted, a middle page": "/programs?sort=gain&page={middle}",
    "programs, a common word": "/programs?q=radius",
    "programs, rare words": "/programs?q=anneal+corner+{round}",
    "one program": "/programs/{program}",
    "lineage": "/lineage",
    "population": "/population",
    "spend": "/spend",
    "failures": "/failures",
    "comparison": "/../../compare?e={name}&e=tiny",
    "report": "/report",
}
WORDS = ["shrink", "grow", "swap", "anneal", "polish", "radius", "corner", "ring", "seed", "gap"]
CODE = "".join(f"def step_{n}(x):\n    return x * {n}.5 + {n}\n\n\n" for n in range(40))
FILES = {"program.py": CODE}


def attempts(count: int) -> Iterator[dict[str, Any]]:
    """Yield a noisy climb with falling returns, in which a fifth of the programs fail."""
    rng, packer, leader, best = Random(0), Packer(FILES), 0, 1.0
    scores, recent = {0: 1.0}, [0]
    for number in range(1, count):
        parent = leader if rng.random() < 0.6 else rng.choice(recent[-50:])
        score = scores[parent] + rng.gauss(-2, 1) / number**0.5
        metrics = {"score": score, "speed": rng.gauss(10 - score, 1)}
        result = Evaluation(metrics, insights=(Insight("log", "It ran. " * 20),))
        if rng.random() < 0.2:
            error = f"The {rng.choice(WORDS)} of circle {rng.randrange(26)} is {rng.random()}."
            result = failure(Gate.EVALUATION, error)
        else:
            scores[number] = score
            recent.append(number)
        if led := result.correct and score > best:
            leader, best = number, score
        detail = {"operator": rng.choice(["diff", "rewrite", "crossover"]), "line": 0}
        plan = Plan("edit", parent, (), rng.randrange(2), rng.choice(["a", "b"]), (), detail)
        yield {
            **rows.plan_columns(plan),
            **rows.evaluation_columns(judge(result, "score")),
            "number": number,
            "sequence": number + 1,
            "phase": "COMPLETED",
            "trial": False,
            "created_at": number,
            "description": f"{' '.join(rng.sample(WORDS, 4))} by {rng.random():.6f}",
            "files": packer.pack_files({"program.py": CODE.replace("7.5", str(score))}),
            "traits": {name: rng.randrange(1, 400) for name in ("size", "loops", "branches")},
            "calls": 1,
            "tokens": 5000,
            "cost_usd": 0.01,
            "led": led,
            "spent": [number + 1, number, number / 100, number * 2.0],
        }


def build(store: Store, name: str, count: int) -> None:
    records = store.create(Task(name="made up", files=FILES), nickname=name)
    records.attempts.add(Proposal(FILES, "The initial program"), Evaluation({"score": 1.0}))
    made, mine = list(attempts(count)), {"experiment": records.id}
    call = mine | {"step": 0, "purpose": "edit", "system": "system", "finish": "stop"}
    call |= {"input_tokens": 4000, "output_tokens": 1000, "cached_tokens": 0, "cost_usd": 0.01}
    call |= {"turns": pack([CODE, {"text": "A reply."}], Packer(FILES).primer)}
    leader = [each for each in made if each["led"]][-1]
    totals = dict.fromkeys(("attempts", "sequence", "candidates", "programs"), count) | {
        "state": "COMPLETED",
        "calls": count - 1,
        "failed": sum(bool(each["gate"]) for each in made),
        "known_cost_usd": count / 100,
        "elapsed_s": count * 2,
        "leader": leader["number"],
        "leader_score": leader["score"],
    }
    with store.database.write() as connection:
        connection.execute(schema.attempts.insert(), [mine | each for each in made])
        connection.execute(
            schema.steps.insert(),
            [call | {"attempt": each["number"], "model": each["model"]} for each in made],
        )
        connection.execute(schema.texts.insert(), mine | {"name": "system", "packed": pack("Hi.")})
        connection.execute(schema.experiments.update().filter_by(id=records.id), totals)


def load(client: httpx2.Client, view: str, name: str, count: int, round: int = 0) -> float:
    path = view.format(name=name, middle=count // 100, program=count // 2 + round, round=round)
    began = time.perf_counter()
    client.get(f"/experiments/{name}{path}").raise_for_status()
    return 1000 * (time.perf_counter() - began)


def measure(client: httpx2.Client, large: int) -> bool:
    sizes = {"small": SMALL, "large": large}
    for view in VIEWS.values():  # so that neither size pays for compiling the templates
        load(client, view, "tiny", 200)

    print(f"{'ms':34}{SMALL:>9,}{large:>9,}    ratio")
    began = time.perf_counter()
    for label in ("overview", "programs"):
        show(f"{label}, first load", *(load(client, VIEWS[label], *it) for it in sizes.items()))
    compare(client, "programs, while reading", VIEWS["programs"], sizes)
    while "Reading the history" in client.get("/experiments/large/spend").text:
        time.sleep(0.25)
    print(f"The large history was read in {time.perf_counter() - began:.1f} s.")

    return max(compare(client, *view, sizes) for view in VIEWS.items()) <= MOST_RATIO


def compare(client: httpx2.Client, label: str, view: str, sizes: dict[str, int]) -> float:
    pairs = [[load(client, view, *it, n) for it in sizes.items()] for n in range(ROUNDS)]
    return show(label, *map(statistics.median, zip(*pairs, strict=True)))


def show(label: str, small: float, large: float) -> float:
    print(f"{label:34}{small:9.1f}{large:9.1f}{large / small:9.2f}", flush=True)
    return large / small


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=100_000)
    parser.add_argument("--store", help="An empty database (default: a temporary SQLite file).")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        location = options.store or f"{folder}/cladist.db"
        with Store(location) as store:
            for name, count in {"tiny": 200, "small": SMALL, "large": options.programs}.items():
                build(store, name, count)
        command = [sys.executable, "-m", "cladist", "--store", location, "dashboard"]
        with subprocess.Popen(
            [*command, "--port", "0"],
            stdout=subprocess.PIPE,
            env=os.environ | {"CLADIST_HOME": folder},
        ) as server:
            try:
                link = server.stdout.readline().decode().strip()
                url = link.partition("/sign-in")[0]
                with httpx2.Client(base_url=url, timeout=600, trust_env=False) as client:
                    client.get(link)
                    met = measure(client, options.programs)
                subprocess.run(["ps", "-o", "rss,time", "-p", str(server.pid)], check=False)
                return 0 if met else 1
            finally:
                server.terminate()


if __name__ == "__main__":
    sys.exit(main())
