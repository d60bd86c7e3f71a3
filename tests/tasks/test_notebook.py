"""Functions and classes from the cells of a real IPython."""

import json
import os
import subprocess
import sys

import pytest

from cladist.compat.load import load_task
from tests.tasks.folders import evaluate, told

DRIVER = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in json.loads(sys.argv[1]):
    shell.run_cell(cell, store_history=True).raise_error()
"""
CELLS = [
    "import os, pathlib\nfrom dataclasses import dataclass",
    "@dataclass\nclass Line:\n    slope: float\n    def at(self, x):\n        return 0",
    "@dataclass\nclass Line:\n    slope: float\n    def at(self, x): return self.slope * x",
    "LINES = [Line(2.0)]",
    "%%time\ndef guess(x):\n    # from a timed cell\n    return LINES[0].at(x) + 1",
    "kept = guess",
    "%%time\ndef guess(x):\n    return 0",
    "def score(candidate):\n    with open(os.devnull) as file:\n"
    "        return candidate(3) + len(file.read())",
    "%time of_class = lambda candidate: candidate(5).at(2)",
    "from cladist.tasks.function import function_task\nfrom cladist.core.settings import Settings\n"
    "function_task(kept, score, pathlib.Path('function'), {}, Settings())\n"
    "function_task(Line, of_class, pathlib.Path('class'), {}, Settings())",
]


async def test_what_cells_define_is_carried(tmp_path):
    pytest.importorskip("IPython")
    command = [sys.executable, "-c", DRIVER, json.dumps(CELLS)]
    env = os.environ | {"IPYTHONDIR": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for name, score in ("function", 7), ("class", 10):
        [result] = await evaluate(load_task(tmp_path / name, {}))
        assert result.score == score, told(result)
    assert "# from a timed cell" in (tmp_path / "function/initial_program.py").read_text()
