"""Each tutorial's commands, in a shell, with smaller budgets and a simulated model."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.pages import DOCS, PROJECT, blocks
from tests.llm.server import model_server

SMALLER = {
    "git init -q": "sed -i s/250/100/ bench.py && git init -q",
    "--template object": "--template object && sed -i s/1500/400/ my-cache/evaluator.py",
    "--max-duration 1m": "--max-duration 4s",
    "--max-programs 60": "--max-programs 25",
    "--max-cost 1": "--max-calls 1 --no-tune",
}
EXPECTED = {
    "repository": ["Improved", "faster.md"],
    "heuristic": ["held-out", "diff --git"],
    "construction": ["Improved", ": valid"],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_tutorial_works_as_shown(name, tmp_path):
    script = "".join(blocks(DOCS / f"tutorials/{name}.md", "bash"))
    for usual, smaller in SMALLER.items():
        script = script.replace(usual, smaller)
    (tmp_path / "examples").symlink_to(PROJECT / "examples")
    (tmp_path / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    with model_server(lambda _: "I have no idea.") as model:
        env = os.environ | {"OPENAI_BASE_URL": model.url, "HOME": str(tmp_path)}
        env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
        done = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert model.requests
    assert [it for it in EXPECTED[name] if it not in done.stdout] == [], done.stdout
