"""Calls a program's function, checks and sums up the results, and writes the two JSON files."""

from __future__ import annotations

import json
import math
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

Metrics = dict[str, Any]


def load_program(program_path: str) -> Any:
    spec = spec_from_file_location("program", program_path)
    module = sys.modules["program"] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def save_json_results(
    results_dir: str, metrics: Metrics, correct: bool, error: str | None = None, **_: Any
) -> None:
    Path(results_dir).mkdir(parents=True, exist_ok=True)
    for name, value in ("metrics", metrics), ("correct", {"correct": correct, "error": error}):
        Path(results_dir, f"{name}.json").write_text(json.dumps(value, default=_plain))


def run_shinka_eval(
    program_path: str,
    results_dir: str,
    experiment_fn_name: str,
    num_runs: int,
    get_experiment_kwargs: Callable[[int], Metrics] | None = None,
    aggregate_metrics_fn: Callable[[list[Any]], Metrics] | None = None,
    validate_fn: Callable[[Any], tuple[bool, str | None]] | None = None,
    plotting_fn: object = None,
    default_metrics_on_error: Metrics | None = None,
    *_: Any,
    **__: Any,
) -> tuple[Metrics, bool, str | None]:
    """Make every run, one at a time: plots, early stopping and workers are left out."""
    try:
        function = getattr(load_program(program_path), experiment_fn_name)
        results, times_s, faults = [], [], []
        for run in range(num_runs):
            kwargs = get_experiment_kwargs(run) if get_experiment_kwargs else {"seed": run + 1}
            start = time.perf_counter()
            results.append(function(**kwargs))
            times_s.append(time.perf_counter() - start)
            valid, message = validate_fn(results[-1]) if validate_fn else (True, None)
            faults += [] if valid else [message or "no reason given"]
        metrics = aggregate_metrics_fn(results) if aggregate_metrics_fn else {}
        metrics.pop("extra_data", None)
        metrics["execution_time_mean"] = statistics.fmean(times_s or [0])
        metrics["execution_time_std"] = statistics.pstdev(times_s or [0])
        if validate_fn:
            metrics["num_valid_runs"] = num_runs - len(faults)
            metrics["num_invalid_runs"] = len(faults)
            metrics["all_validation_errors"] = list(dict.fromkeys(faults))
        error = f"Validation failed: {faults[0]}" if faults else None
        if not math.isfinite(metrics.get("combined_score", 0)):
            error = error or "combined_score is not a finite number."
    except (Exception, SystemExit) as fault:  # noqa: BLE001 - the contract makes any exception a result
        traceback.print_exc()
        metrics = {"combined_score": 0.0} | (default_metrics_on_error or {})
        error = f"{type(fault).__name__}: {fault}"
    save_json_results(results_dir, metrics, error is None, error)
    return metrics, error is None, error


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
