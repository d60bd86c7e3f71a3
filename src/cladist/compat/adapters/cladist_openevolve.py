"""Runs an OpenEvolve or SkyDiscover evaluator."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from numbers import Real
from pathlib import Path
from typing import Any

from cladist_adapter import OPTIONS, PARAMS, ROOT, call, once, pin_shim, reject, set_apart


def _import() -> Any:
    pin_shim("openevolve.evaluation_result")
    pin_shim("skydiscover.evaluation.evaluation_result")
    script = ROOT / OPTIONS["evaluator"]
    sys.path.insert(0, str(script.parent))
    spec = spec_from_file_location(script.stem.lower(), script)
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def _candidate(program_path: str) -> str:
    return set_apart(program_path, f"candidate_{Path(program_path).name}")


def _checked(result: Any) -> Any:
    """Fail a result that is an error scored as 0, which would outrank true scores below 0."""
    metrics = getattr(result, "metrics", result)
    if not isinstance(metrics, Mapping):
        return result
    artifacts = getattr(result, "artifacts", None) or metrics.get("artifacts") or {}
    errors = [found.get("error") for found in (metrics, artifacts) if isinstance(found, Mapping)]
    numbers = {name: value for name, value in metrics.items() if isinstance(value, Real)}
    score = numbers.get("combined_score", numbers.get("score", max(numbers.values(), default=0)))
    for error in errors:
        if error and isinstance(error, str) and not score > 0:
            reject(error, {**metrics, **dict(artifacts)})
    return result


def _hook(function: Callable[..., Any]) -> Callable[[str], Any]:
    return lambda program_path: _checked(call(function, _candidate(program_path), **PARAMS))


# Only these are passed on: the evaluator's own `validate` or `test_*` is no hook of ours.
_evaluator = once(_import)
for _name in ("evaluate", "evaluate_stage1", "evaluate_stage2", "evaluate_stage3"):
    if hasattr(_evaluator, _name):
        globals()[_name] = _hook(getattr(_evaluator, _name))
