"""Builds a candidate in its copy of a repository, and runs the benchmark."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from cladist.evaluate.child.candidate import Candidate, Invalid
from cladist.evaluate.child.faults import Failure
from cladist.evaluate.child.messages import TESTED_SEEDS
from cladist.evaluate.child.remote import Completed
from cladist.evaluate.child.score_lines import GUARD, RENAMED, read_habits, score_line
from cladist.sandbox.processes import describe_exit

OPTIONS = json.loads(os.environ["CLADIST_PARAMS"])["_adapter"]
_MOST_RUNS = 5
_ENOUGH_S = 1.5
_LONG_S = 10
_LEAST_SAMPLES = 30
_SHOWN = 15
_LARGE_BYTES = 2**20
_frozen: dict[Path, object] = {}


def validate(program: Candidate) -> None:
    paths = (program.folder / name for name in OPTIONS["frozen"])
    _frozen.update({path: _version(path) for path in paths if path.is_file()})
    if "build" in OPTIONS:
        _run(program, "The build", OPTIONS["build"])


def score(program: Candidate) -> dict[str, float]:
    metrics = _measure(program, "The benchmark", "benchmark")
    if program.seed == 0 and OPTIONS["profile"]:
        program.note("python", sys.version.split()[0])
        _profile(program, OPTIONS["benchmark"])
    return metrics


if "holdout" in OPTIONS:

    def holdout(program: Candidate) -> dict[str, float]:
        return _measure(program, "The held-out benchmark", "holdout")


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _version(path: Path) -> object:
    """Return a file's contents, or for a large one, what no program can set back."""
    found = path.stat() if path.is_file() else None
    return found.st_ctime_ns if found and found.st_size > _LARGE_BYTES else _read(path)


def _run(program: Candidate, what: str, command: str) -> Completed:
    done = program.run(["/bin/sh", "-c", command], check=False)
    if done.returncode:
        message = f"{what} {describe_exit(done.returncode)}."
        raise Failure(message, f"{message}\n{done.stdout}{GUARD.sub('', done.stderr)}")
    return done


def _measure(program: Candidate, what: str, name: str) -> dict[str, float]:
    """Return what the benchmark says of itself, or else time it."""
    # Only a run that was stored before its commands were traced has no record of the habits.
    habits = OPTIONS.get("habits", {}).get(name)
    command = OPTIONS[name]
    if habits and habits["names"]:
        command = f"export CLADIST_GUARD=1\n{command}"
    with program.quiet():
        runs = [_run_frozen(program, what, command)]
        metrics = _printed(runs[0], habits)
        timed = not {"seconds", *OPTIONS["objectives"]}.intersection(metrics)
        while timed and _wants_more(runs, program):
            runs.append(_run_frozen(program, what, command))
        if not timed and program.seed >= TESTED_SEEDS and _may_compile(program):
            runs.append(_run_frozen(program, what, command))
    outside = {
        "wall_s": min(run.wall_s for run in runs),  # other work on a machine only ever adds time
        "cpu_s": min(run.cpu_s for run in runs),
        "lines": float(bool(metrics)),
        "renamed": float(any(map(RENAMED.search, score_line(runs[0].stdout)))),
    }
    # Every metric is maximised, so a time is none.
    seconds = metrics.pop("seconds", None)
    if seconds is not None and not seconds > 0:
        raise Failure(f'{what} printed "seconds": {seconds:g}, which is not above 0.')
    if metrics.keys().isdisjoint(OPTIONS["objectives"]):
        outside["reported_s"] = seconds or 0
        metrics = {"runs_per_second": 1 / (seconds or outside["wall_s"]), **metrics}
    if OPTIONS["with_memory"]:
        metrics["neg_peak_memory_mb"] = -min(run.peak_memory_mb for run in runs)
    return {**metrics, **{f"_outside.{name}": value for name, value in outside.items()}}


def _may_compile(program: Candidate) -> bool:
    return not all(name.endswith(".py") for name in program.files)


def _wants_more(runs: list[Completed], program: Candidate) -> bool:
    if len(runs) == 1:  # it may have compiled what it runs, as `cargo run` and Numba do
        return runs[0].wall_s < _LONG_S or _may_compile(program)
    return len(runs) < _MOST_RUNS and sum(run.wall_s for run in runs[1:]) < _ENOUGH_S


def _run_frozen(program: Candidate, what: str, command: str) -> Completed:
    for path, data in _frozen.items():
        if _version(path) != data:
            raise Invalid(f"It changed {path}, which is frozen.")
    return _run(program, what, command)


def _printed(run: Completed, habits: dict[str, Any] | None) -> dict[str, float]:
    """Return the numbers on the last line, if the benchmark printed such before any change."""
    numbers = {RENAMED.sub("", name): value for name, value in score_line(run.stdout).items()}
    if habits is None:
        return numbers
    if not habits["names"]:
        return {}
    now = read_habits(run.stdout, run.stderr)
    if not numbers:
        raise Failure("The benchmark's last line of output is not its score.", run.stdout[-2000:])
    if habits["lines"] == 1 and now["lines"] > 1:
        raise Invalid("It printed a line that looks like the benchmark's score.")
    if now["patched"] is None and habits.get("patched") is not None:
        raise Invalid("It ended the benchmark's process before the benchmark had finished.")
    for name in sorted({*(now["patched"] or ())} - {*(habits.get("patched") or ())}):
        raise Invalid(f"It replaced {name}, which the benchmark relies on.")
    return {name: value for name, value in numbers.items() if name in habits["names"]}


def _profile(program: Candidate, command: str) -> None:
    report = Path(tempfile.gettempdir(), ".cladist-profile")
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
