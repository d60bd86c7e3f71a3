"""Runs an evaluator script that was written for Google's command line."""

from pathlib import Path
from typing import Any

from cladist_adapter import (
    OPTIONS,
    PARAMS,
    ROOT,
    as_flags,
    from_google,
    preload,
    run_script,
)

SCRIPT = ROOT / OPTIONS["evaluator"]
preload(SCRIPT, strict=False)  # it may import the modules of a program that is kept elsewhere


def evaluate(program_path: str) -> dict[str, Any]:
    folder = Path.cwd()
    files = sorted(path for path in folder.iterdir() if path.is_file() and not path.is_symlink())
    # A copy, not a link: the script may look for the program beside its own file.
    (folder / "evaluator.py").unlink(missing_ok=True)
    (folder / "evaluator.py").write_bytes(SCRIPT.read_bytes())
    output = folder / ".eval_scores.json"
    flags = ["--output-file", str(output)]
    if OPTIONS["by_file"]:
        for path in sorted(files, key=lambda path: path.name != "initial_program.py"):
            flags += ["--input-program-file", str(path)]
    else:
        flags += ["--program-dir", str(folder)]
    flags += OPTIONS["arguments"] + as_flags(PARAMS)
    result = run_script(folder / "evaluator.py", flags, output)
    scores = result.get("scores", [{"metric": "score", "score": result.get("score")}])
    return from_google(scores, result.get("insights"))
