"""How much recording slows the one run that it watches, on the kinds of work that cost it most."""

import json
import os
import subprocess
import sys
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory

from cladist.sandbox.tree import HOOK

WORK = """
def tiny(x): return x
def calls(n): return sum(tiny(k) for k in range(n))
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def first(rows): return rows[0]
def count(n): yield from range(n)
class Point:
    def __init__(self, x): self.x = x
    def get(self): return self.x
"""
BENCHMARKS = {
    "tiny calls from the benchmark": "for k in range(2_000_000): work.tiny(k)",
    "tiny calls inside": "work.calls(2_000_000)",
    "recursion": "work.fib(31)",
    "large arguments": "rows = [[k, 0.5] for k in range(300_000)]\nfor _ in rows: work.first(rows)",
    "a long generator": "sum(work.count(5_000_000))",
    "objects": "for k in range(500_000): work.Point(k).get()",
}
ORDER = {"sources": ["work.py"], "targets": {"work.py": []}, "wanted": None, "keep_inputs": True}


def cpu_s(folder: str, script: str, **env: str) -> float:
    before = sum(getrusage(RUSAGE_CHILDREN)[:2])
    env |= {"PYTHONPATH": str(HOOK), "CLADIST_TREE": f"{folder}\n{folder}"}
    command = [sys.executable, "-c", f"import work\n{script}"]
    subprocess.run(command, cwd=folder, env=os.environ | env, check=True)
    return sum(getrusage(RUSAGE_CHILDREN)[:2]) - before


for name, script in BENCHMARKS.items():
    with TemporaryDirectory() as folder:
        Path(folder, "work.py").write_text(WORK)
        Path(folder, "order").write_text(json.dumps(ORDER | {"lines": {}, "count_lines": False}))
        plain, recorded = cpu_s(folder, script), cpu_s(folder, script, CLADIST_WATCH=folder)
        size = Path(folder, "calls").stat().st_size
        print(f"{name:32} {recorded / plain:4.1f} times the CPU, {size / 1e6:.2f} MB")
