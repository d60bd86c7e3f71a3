"""A trivial evaluator of numbers alone, so that every candidate is a tuning trial."""

from itertools import pairwise
from pathlib import Path


def evaluate(program_path: str) -> dict[str, float]:
    lines = Path(program_path).read_text().splitlines()
    x = [float(line.partition("=")[2]) for line in lines if "=" in line]
    rosenbrock = sum(100 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))
    return {"combined_score": -rosenbrock}
