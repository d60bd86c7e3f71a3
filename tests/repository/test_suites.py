"""Benchmarks that are written for a suite's own runner."""

import json

import pytest

from cladist.core.evaluation import Job, Purpose
from cladist.evaluate.child import workloads
from cladist.evaluate.harness import open_harness
from cladist.tasks.repository.snapshot import with_snapshot
from tests.repository.test_commands import load
from tests.repository.trees import write_tree

GOOGLE = {"run_name": "a", "name": "a", "real_time": 2, "time_unit": "us"}
REPORT = ".cladist-suite"


@pytest.mark.parametrize(
    ("suite", "output", "files"),
    [
        ("go", "goos: linux\nBenchmarka-8   \t 500\t 2000 ns/op\t 0 B/op\nPASS", {}),
        (
            "go",
            json.dumps(
                {"Action": "output", "Output": "Benchmarka\t5\t2000 ns/op\n"}, separators=",:"
            ),
            {},
        ),
        ("libtest", "test a ... bench:       2,000 ns/iter (+/- 3)", {}),
        ("criterion", "a\n        time:   [1.9 µs 2.0 µs 2.1 µs]", {}),
        (
            "criterion",
            "a   time:   [9 µs 9 µs 9 µs]",
            {
                f"{REPORT}/a/new/estimates.json": {"median": {"point_estimate": 2000}},
                f"{REPORT}/a/new/benchmark.json": {"full_id": "a"},
            },
        ),
        (
            "pyperf",
            "a: Mean +- std dev: 9.00 us +- 0.1 us",
            {
                REPORT: {
                    "metadata": {"name": "a"},
                    "benchmarks": [{"runs": [{}, {"values": [2e-6]}]}],
                }
            },
        ),
        (
            "google",
            "Benchmark    Time    CPU   Iterations",
            {REPORT: {"benchmarks": [GOOGLE, GOOGLE | {"aggregate_name": "stddev"}]}},
        ),
        (
            "pytest-benchmark",
            "Name (time in us)   Min",
            {REPORT: {"benchmarks": [{"name": "a", "stats": {"min": 2e-6}}]}},
        ),
    ],
)
def test_each_suite_is_recognised_and_read(tmp_path, suite, output, files):
    write_tree(tmp_path, {name: json.dumps(it) for name, it in files.items()})
    assert workloads.suite_of(output) == suite
    [(name, times)] = workloads.read(suite, output, tmp_path).items()
    assert name.endswith("a") and times == [pytest.approx(2e-6)]
    assert not (tmp_path / REPORT).exists()


async def test_each_workload_is_reported_and_none_gets_slower_unseen(tmp_path):
    write_tree(tmp_path, {"times.txt": "BenchmarkA 1 100 ns/op\nBenchmarkB 1 400 ns/op\n"})
    loaded = load(tmp_path, evolve="times.txt", test="true", benchmark="cat times.txt")
    with with_snapshot(loaded) as task:
        async with open_harness(task) as harness:

            async def after(old, new):
                text = task.files["times.txt"].replace(old, new)
                return await harness.evaluate(Job({"times.txt": text}, Purpose.AUDIT))

            mixed = await after("100 ns/op\nBenchmarkB 1 400", "200 ns/op\nBenchmarkB 1 50")
            assert list(mixed.metrics.values()) == pytest.approx([1e7, 5e6, 2e7])
            assert "got slower: BenchmarkA by 100%" in mixed.check
            assert "BenchmarkB is missing" in (await after("BenchmarkB", "#")).error
            forged = await after("BenchmarkB", "BenchmarkA 1 1 ns/op\nBenchmarkB")
            assert "looks like one of the benchmark's" in forged.error
