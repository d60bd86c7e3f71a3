"""Builds a candidate in its copy of a repository, and runs the benchmark."""

from __future__ import annotations

import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from cladist.evaluate.child.candidate import Candidate, Invalid
from cladist.evaluate.child.faults import Failure
from cladist.evaluate.child.remote import Completed
from cladist.sandbox.processes import describe_exit

OPTIONS = json.loads(os.environ["CLADIST_PARAMS"])["_adapter"]
_MOST_RUNS = 5
_ENOUGH_S = 1.5
_LEAST_SAMPLES = 30
_SHOWN = 15
_frozen: dict[Path, bytes] = {}


def validate(program: Candidate) -> None:
    if "build" in OPTIONS:
        _run(program, "The build", OPTIONS["build"])
    paths = (program.folder / name for name in OPTIONS["frozen"])
    _frozen.update({path: _read(path) for path in paths})


def score(program: Candidate) -> dict[str, float]:
    metrics = _measure(program, "The benchmark", OPTIONS["benchmark"])
    if program.seed == 0 and OPTIONS["profile"]:
        program.note("python", sys.version.split()[0])
        _profile(program, OPTIONS["benchmark"])
    return metrics


if "holdout" in OPTIONS:

    def holdout(program: Candidate) -> dict[str, float]:
        return _measure(program, "The held-out benchmark", OPTIONS["holdout"])


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _run(program: Candidate, what: str, command: str) -> Completed:
    done = program.run(["/bin/sh", "-c", command], check=False)
    if done.returncode:
        message = f"{what} {describe_exit(done.returncode)}."
        raise Failure(message, f"{message}\n{done.stdout}{done.stderr}")
    return done


def _measure(program: Candidate, what: str, command: str) -> dict[str, float]:
    """Return what the benchmark says of itself, or else time it."""
    with program.quiet():
        runs = [_run_frozen(program, what, command)]
        metrics = _printed(runs[0])
        # Every metric is maximised, so a time is none.
        seconds = metrics.pop("seconds", None)
        scores_itself = not metrics.keys().isdisjoint(OPTIONS["objectives"])
        while seconds is None and not scores_itself and _wants_more(runs):
            runs.append(_run_frozen(program, what, command))
    if seconds is None:
        seconds = min(run.wall_s for run in runs)  # other work on a machine only ever adds time
    elif not seconds > 0:
        raise Failure(f'{what} printed "seconds": {seconds:g}, which is not above 0.')
    memory_mb = min(run.peak_memory_mb for run in runs)
    metrics = metrics if scores_itself else {"runs_per_second": 1 / seconds, **metrics}
    return {**metrics, "neg_peak_memory_mb": -memory_mb} if OPTIONS["with_memory"] else metrics


def _wants_more(runs: list[Completed]) -> bool:
    return len(runs) < _MOST_RUNS and sum(run.wall_s for run in runs) < _ENOUGH_S


def _run_frozen(program: Candidate, what: str, command: str) -> Completed:
    for path, data in _frozen.items():
        if _read(path) != data:
            raise Invalid(f"It changed {path}, which is frozen.")
    return _run(program, what, command)


def _printed(run: Completed) -> dict[str, float]:
    """Return the numbers in the JSON object on the last line of the output, if it has one."""
    try:
        found: Any = json.loads(run.stdout.strip().rpartition("\n")[2])
    except (ValueError, RecursionError):
        return {}
    pairs = found.items() if isinstance(found, dict) else ()
    return {name: value for name, value in pairs if type(value) in (int, float)}


def _profile(program: Candidate, command: str) -> None:
    report = program.folder.with_name(".cladist-profile")
    program.run(["env", f"CLADIST_PROFILE={report}", "/bin/sh", "-c", command], check=False)
    within: Counter[str] = Counter()
    own: Counter[str] = Counter()
    for process in map(json.loads, _read(report).splitlines()):
        within.update(process["within"])
        own.update(process["own"])
    total = sum(own.values())
    rows = [
        f"{own[name] / total:4.0%} {within[name] / total:4.0%} {name}"
        for name in sorted(within, key=lambda name: -(3 * own[name] + within[name]))[:_SHOWN]
        if within[name] >= total / 100
    ]
    if total >= _LEAST_SAMPLES and rows:
        head = "Share of CPU time: in the function or its libraries, and with all that it calls"
        program.note("profile", "\n".join([head, *rows]))
