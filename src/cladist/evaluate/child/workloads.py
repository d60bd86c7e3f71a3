"""Reads the time of each workload from the benchmark suites that people have."""

from __future__ import annotations

import json
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median

Times = Iterator[tuple[str, float]]

_REPORT = ".cladist-suite"
_QUOTED = f'"$TMPDIR/{_REPORT}"'
_UNITS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "sec": 1.0}
_TIME = r"(?P<time>[\d.,]+(?:e[-+]?\d+)?) (?P<unit>[pnuµm]?s|sec)\b"
_LINES = {
    "go": rf"^(?P<name>Benchmark\S*?)(?:-\d+)?\s+\d+\s+{_TIME}/op",
    "libtest": rf"^test (?P<name>\S+) +\.\.\. bench: +{_TIME}/iter",
    "criterion": rf"^(?P<name>\S[^\n]*?)\s+time: +\[\S+ \S+ {_TIME}",
    "pyperf": rf"^(?:(?P<name>[^\n]*): )?(?:Mean|Median) \+- \w+(?: dev)?: {_TIME}",
}
_SIGNS = {
    "pytest-benchmark": r"^Name \(time in \w+\)|Wrote benchmark data in",
    "google": r'^Benchmark +Time +CPU +Iterations|"real_time":|^name,iterations,real_time',
    **_LINES,
}


def suite_of(stdout: str) -> str | None:
    text = _plain(stdout)
    return next((name for name, sign in _SIGNS.items() if re.search(sign, text, re.M)), None)


def _plain(stdout: str) -> str:
    """Return the text without colours, and that of ``go test -json`` without its wrapping."""
    if '"Action":"output"' in stdout:
        found = re.findall(r'"Output":("(?:[^"\\]|\\.)*")', stdout)
        stdout = "".join(map(json.loads, found))
    return re.sub(r"\x1b\[[\d;]*m", "", stdout)


def prepared(suite: str, command: str) -> str:
    """Return the command, made to write its machine-readable report where ``read`` looks."""
    last = re.split(r"&&|;|\n", re.sub(r"'[^']*'|\"[^\"]*\"", "", command))[-1]
    open_ended = not re.search(r"[|<>)#]", last)
    if suite == "pytest-benchmark":
        flag = f"--benchmark-json={_QUOTED}"
        if "--benchmark-json" in last and open_ended:
            return f"{command} {flag}"
        return f'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS "{flag}\n{command}'
    if suite == "google":
        if "--benchmark_out" in last and open_ended:
            return f"{command} --benchmark_out={_QUOTED} --benchmark_out_format=json"
        return f"export BENCHMARK_OUT={_QUOTED} BENCHMARK_OUT_FORMAT=json\n{command}"
    if suite == "criterion":
        return f"export CRITERION_HOME={_QUOTED}\n{command}"
    if suite == "pyperf" and open_ended and any("py" in it for it in shlex.split(last)[:3]):
        return f"{command} --copy-env -o {_QUOTED}"  # its workers must import the candidate too
    return command


def read(suite: str, stdout: str, folder: Path) -> dict[str, list[float]]:
    """Return each workload's seconds, once for each time it was reported. Remove the report."""
    report, found = folder / _REPORT, []
    with suppress(OSError, ValueError, LookupError, TypeError):
        found = list(_REPORTS[suite](report))
    shutil.rmtree(report, ignore_errors=True)
    report.unlink(missing_ok=True)
    if not found and suite in _LINES:
        found = [
            (it["name"] or "benchmark", float(it["time"].replace(",", "")) * _UNITS[it["unit"]])
            for it in re.finditer(_LINES[suite], _plain(stdout), re.M)
        ]
    times: dict[str, list[float]] = {}
    for name, seconds in found:
        times.setdefault(str(name), []).append(max(float(seconds), 1e-12))
    return times


def _pytest_benchmark(report: Path) -> Times:
    found = json.loads(report.read_bytes())["benchmarks"]
    unique = len({it["name"] for it in found}) == len(found)
    return ((it["name" if unique else "fullname"], it["stats"]["min"]) for it in found)


def _google(report: Path) -> Times:
    for it in json.loads(report.read_bytes())["benchmarks"]:
        if it.get("aggregate_name", "median") == "median" and not it.get("error_occurred"):
            yield it.get("run_name", it["name"]), it["real_time"] * _UNITS[it["time_unit"]]


def _pyperf(report: Path) -> Times:
    suite = json.loads(report.read_bytes())
    for it in suite["benchmarks"]:
        name = {**suite.get("metadata", {}), **it.get("metadata", {})}["name"]
        yield name, median(value for run in it["runs"] for value in run.get("values", ()))


def _criterion(folder: Path) -> Times:
    for path in sorted(folder.rglob("new/estimates.json")):
        name = json.loads(path.with_name("benchmark.json").read_bytes())["full_id"]
        yield name, json.loads(path.read_bytes())["median"]["point_estimate"] * _UNITS["ns"]


_REPORTS = {
    "pytest-benchmark": _pytest_benchmark,
    "google": _google,
    "pyperf": _pyperf,
    "criterion": _criterion,
}
