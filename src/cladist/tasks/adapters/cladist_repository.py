"""Builds a candidate in its copy of a repository, and runs the benchmark."""

from __future__ import annotations

import json
import linecache
from collections import Counter
from pathlib import Path
from typing import Any

from cladist_adapter import OPTIONS

from cladist.evaluate.child.candidate import Candidate, Invalid
from cladist.evaluate.child.faults import Failure
from cladist.evaluate.child.processes import describe_exit
from cladist.evaluate.child.remote import Completed

_MOST_RUNS = 5
_ENOUGH_S = 1.5
_LEAST_SAMPLES = 10
_SHOWN = 10
_frozen: dict[Path, bytes] = {}


def validate(program: Candidate) -> None:
    if "build" in OPTIONS:
        _run(program, "The build", OPTIONS["build"])
    _frozen.update({program.folder / name: b"" for name in OPTIONS["frozen"]})
    _frozen.update({path: _read(path) for path in _frozen})


def score(program: Candidate) -> dict[str, float]:
    metrics = _measure(program, "The benchmark", OPTIONS["benchmark"])
    if program.seed == 0 and OPTIONS["profile"]:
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
    """Return the metrics of the fastest run: other work on a machine only ever adds time."""
    runs: list[Completed] = []
    with program.quiet():
        while len(runs) < _MOST_RUNS and sum(run.wall_s for run in runs) < _ENOUGH_S:
            for path, data in _frozen.items():
                if _read(path) != data:
                    raise Invalid(f"It changed {path}, which is frozen.")
            runs.append(_run(program, what, command))
    best = min(runs, key=_seconds)
    seconds, memory_mb = _seconds(best), min(run.peak_memory_mb for run in runs)
    program.note("benchmark", f"It took {seconds:.4g} s and {memory_mb:.0f} MB.")
    metrics = {"runs_per_second": 1 / seconds, **_printed(best)}
    metrics.pop("seconds", None)  # every metric is maximised
    return {**metrics, "neg_peak_memory_mb": -memory_mb} if OPTIONS["with_memory"] else metrics


def _seconds(run: Completed) -> float:
    seconds = _printed(run).get("seconds", run.wall_s)
    if not 0 < seconds <= run.wall_s:
        raise Failure(f'The benchmark printed "seconds": {seconds:g}, and ran {run.wall_s:.3g} s.')
    return seconds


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
    functions: Counter[str] = Counter()
    lines: Counter[str] = Counter()
    for process in map(json.loads, _read(report).splitlines()):
        functions.update(process["functions"])
        lines.update(process["lines"])
    total = sum(lines.values())
    lines.pop("", None)
    if sum(lines.values()) < _LEAST_SAMPLES:
        return

    def top(counts: Counter[str]) -> list[tuple[float, str]]:
        return [(n / total, name) for name, n in counts.most_common(_SHOWN) if n >= total / 100]

    text = ["Share of the benchmark's CPU time, by function with all that it calls:"]
    text += [f"{share:4.0%} {name}" for share, name in top(functions)]
    text.append("By line, with the libraries that it calls:")
    for share, place in top(lines):
        path, _, number = place.rpartition(":")
        code = linecache.getline(str(program.folder / path), int(number) if number.isdigit() else 0)
        text.append(f"{share:4.0%} {Path(path).name}: {code.strip():.90}")
    program.note("profile", "\n".join(text))
