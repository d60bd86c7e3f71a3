import subprocess
import sys
from pathlib import Path

ABLATION = Path(__file__).parents[2] / "benchmarks" / "search" / "ablation.py"


def test_the_search_beats_independent_attempts_on_every_landscape_of_the_benchmark():
    command = [sys.executable, ABLATION, "default", "best-of-n", "--seeds=3", "--calls=50"]
    rows = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    ours, independent = ([float(it) for it in row.split()[3::3]] for row in rows[-2:])
    assert len(ours) == 4
    assert all(map(float.__gt__, ours, independent))
