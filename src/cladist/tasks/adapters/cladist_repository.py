"""Builds a candidate in its copy of a repository, and runs the benchmark."""

from __future__ import annotations

import json
import os
import shlex
import sys
import tempfile
from itertools import islice
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from cladist.evaluate.child import workloads
from cladist.evaluate.child.candidate import Candidate, Invalid
from cladist.evaluate.child.faults import Failure
from cladist.evaluate.child.messages import TESTED_SEEDS
from cladist.evaluate.child.profiles import hot_spots
from cladist.evaluate.child.remote import Completed
from cladist.evaluate.child.score_lines import GUARD, RENAMED, WORK, read_habits, score_line
from cladist.sandbox.processes import describe_exit
from cladist.sandbox.tree import keeping_hook

OPTIONS = json.loads(os.environ["CLADIST_PARAMS"])["_adapter"]
_MOST_RUNS = 5
_ENOUGH_S = 1.5
_LONG_S = 10
_LEAST_WORK_S = 1e-5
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
        suite, command = (
            OPTIONS.get("habits", {}).get("benchmark", {}).get("suite"),
            OPTIONS["benchmark"],
        )
        _profile(program, workloads.prepared(suite, command) if suite else command)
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
    done = program.run(["/bin/sh", "-c", keeping_hook(command)], check=False)
    if done.returncode:
        message = f"{what} {describe_exit(done.returncode)}."
        raise Failure(
            message, f"{message}\n{done.stdout}{WORK.sub('', GUARD.sub('', done.stderr))}"
        )
    return done


def _measure(program: Candidate, what: str, name: str) -> dict[str, float]:
    """Return what the benchmark says of itself, or else time it."""
    # Only a run that was stored before its commands were traced has no record of the habits.
    habits = OPTIONS.get("habits", {}).get(name)
    command = OPTIONS[name]
    if habits and habits["names"]:
        command = f"export CLADIST_GUARD=1\n{command}"
    if habits and "suite" in habits:
        return _measure_suite(program, what, habits, command)
    if libraries := habits and habits.get("libraries"):
        command = f"export CLADIST_STARTUP={shlex.quote(libraries)}\n{command}"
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
    if timed and libraries:
        seconds = min(map(_work_s, runs))
    if metrics.keys().isdisjoint(OPTIONS["objectives"]):
        outside["reported_s"] = seconds or 0
        metrics = {"runs_per_second": 1 / (seconds or outside["wall_s"]), **metrics}
    if OPTIONS["with_memory"]:
        metrics["neg_peak_memory_mb"] = -min(run.peak_memory_mb for run in runs)
    return {**metrics, **{f"_outside.{name}": value for name, value in outside.items()}}


def _work_s(run: Completed) -> float:
    """Return a run's time without its start-up, if one Python and no more has said it."""
    ends = WORK.findall(run.stderr)
    return max(float(ends[0][0]), _LEAST_WORK_S) if len(ends) == 1 else run.wall_s


def _measure_suite(
    program: Candidate, what: str, habits: dict[str, Any], command: str
) -> dict[str, float]:
    """Return each workload's speed, and their geometric mean."""
    command = f"export CLADIST_GUARD=1\n{workloads.prepared(habits['suite'], command)}"
    folder = Path(tempfile.gettempdir())
    workloads.read(habits["suite"], "", folder)  # the tests may have left a report there
    with program.quiet():
        run = _run_frozen(program, what, command)
    _refuse_patches(read_habits(run.stdout, run.stderr), habits)
    times = workloads.read(habits["suite"], run.stdout, folder)
    if not times:
        raise Failure(f"{what} reported no workload.", run.stdout[-2000:])
    speeds = {f"runs_per_second.{name}": 1 / min(each) for name, each in times.items()}
    metrics = {
        "runs_per_second": geometric_mean(speeds.values()),
        **dict(islice(speeds.items(), 900)),
    }
    if OPTIONS["with_memory"]:
        metrics["neg_peak_memory_mb"] = -run.peak_memory_mb
    return {**metrics, "_outside.reports": sum(map(len, times.values()))}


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
    _refuse_patches(now, habits)
    return {name: value for name, value in numbers.items() if name in habits["names"]}


def _refuse_patches(now: dict[str, Any], habits: dict[str, Any]) -> None:
    if now["patched"] is None and habits.get("patched") is not None:
        raise Invalid("It ended the benchmark's process before the benchmark had finished.")
    for name in sorted({*(now["patched"] or ())} - {*(habits.get("patched") or ())}):
        raise Invalid(f"It replaced {name}, which the benchmark relies on.")


def _profile(program: Candidate, command: str) -> None:
    report = Path(tempfile.gettempdir(), ".cladist-profile")
    sampled = ["env", f"CLADIST_PROFILE={report}", "/bin/sh", "-c", keeping_hook(command)]
    program.run(sampled, check=False)
    spots = hot_spots(
        _read(report).decode(errors="replace"),
        lambda path: _read(program.folder / path).decode(errors="replace"),
    )
    if rows := [str(it) for it in spots if ":" in it.target and it.promise >= 0.01][:_SHOWN]:
        program.note("profile", "\n".join(rows))
