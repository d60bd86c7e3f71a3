"""Runs a ShinkaEvolve evaluator."""

import json
import tempfile
from pathlib import Path
from typing import Any

from cladist_adapter import (
    OPTIONS,
    PARAMS,
    ROOT,
    as_flags,
    pin_shim,
    preload,
    reject,
    run_script,
    set_apart,
)

SCRIPT = ROOT / OPTIONS["evaluator"]
pin_shim("shinka.core")
preload(SCRIPT, strict=True)


def evaluate(program_path: str) -> dict[str, Any]:
    program = set_apart(program_path, f"main{Path(program_path).suffix}")
    results = Path(tempfile.mkdtemp())
    flags = as_flags({"program_path": program, "results_dir": results})
    flags += as_flags(OPTIONS["arguments"] | PARAMS)
    verdict = run_script(SCRIPT, flags, results / "correct.json")

    written = results / "metrics.json"
    metrics = json.loads(written.read_bytes()) if written.exists() else {}
    # `private` is never read, since every metric may reach a prompt.
    public = metrics.get("public") or {}
    public = public if isinstance(public, dict) else {"public": public}
    numbers = {name: value for name, value in public.items() if isinstance(value, (int, float))}
    if isinstance(public.get("instances"), (dict, list)):
        numbers["instances"] = public["instances"]
    texts = {name: str(value) for name, value in public.items() if name not in numbers}
    if OPTIONS["feedback"] and metrics.get("text_feedback"):
        texts["feedback"] = str(metrics["text_feedback"])
    if not verdict.get("correct"):
        reasons = (value for name, value in verdict.items() if name != "correct" and value)
        reject(str(next(reasons, "The evaluator found the program incorrect.")), texts)
    score = {"combined_score": metrics.get("combined_score")}
    return score | numbers | score | {"artifacts": texts}
