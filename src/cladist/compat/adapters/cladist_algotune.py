"""Times a solver against the reference of an AlgoTune task, which never enters its process."""

from __future__ import annotations

import gc
import json
import logging
import os
import pickle
import random
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from cladist.evaluate.child import codec, imports
from cladist.evaluate.child.candidate import Candidate, Invalid
from cladist.evaluate.child.faults import Failure

PARAMS = json.loads(os.environ["CLADIST_PARAMS"])
_MODULE = imports.load(Path(os.environ["CLADIST_TASK"], PARAMS["_adapter"]["script"]))
TASK = getattr(_MODULE, PARAMS["_adapter"]["task"])()
_DRIVER = Path(__file__).with_name("cladist_algotune_driver.py").read_text()
_SPARE = 10
_HELD_OUT = 2**30
"""Seeds from here on serve the verdict alone."""
_MOVING, _LEAST_MOVING_S, _BYTE_S = 4, 0.02, 3e-8
"""Moving the data may take this many times what coding it does here, and a pipe's time besides.
The rest counts as the solver's."""


def score(program: Candidate) -> dict[str, float]:
    return _speed_up(program, random.SystemRandom(), 0)


def holdout(program: Candidate) -> dict[str, float]:
    return _speed_up(program, random.Random(program.seed), _HELD_OUT)


def _speed_up(program: Candidate, rng: random.Random, first_seed: int) -> dict[str, float]:
    if not isinstance(size := program.params.get("n"), int) or size < 1:
        raise Failure("The task's size is not known. Give a whole number, as in --param n=100.")
    if not isinstance(instances := program.params["instances"], int) or instances < 1:
        raise Failure("The parameter instances has to be a whole number above 0.")
    driver, seen, pairs = None, set(), []
    for seed in rng.sample(range(first_seed, first_seed + _HELD_OUT - 10**6), instances + _SPARE):
        data = pickle.dumps(TASK.generate_problem(size, random_seed=seed))
        if driver is None or data in seen:  # some tasks make the same problem from every seed
            driver = _warmed_up(program, size, seed, data, again=driver is not None)
        seen.add(data)
        if pair := _race(program, driver, data, reference_first=len(pairs) % 2 == 0):
            pairs.append(pair)
        if len(pairs) == instances:
            break
    if not pairs:
        raise Failure("The task's own reference fails the task's own check, at this size.")
    reference_s, solver_s, _ = map(sum, zip(*pairs))  # noqa: B905 (Python 3.9)
    # Work that is hidden in the moving of data shows each time, and a busy machine does not.
    solver_s += len(pairs) * min(excess_s for *_, excess_s in pairs)
    program.note("time", f"A call takes {solver_s / len(pairs) * 1e3:.3g} ms.")
    return {"speedup": reference_s / solver_s}


def _warmed_up(program: Candidate, size: int, seed: int, timed: bytes, *, again: bool) -> Any:
    """Start a process that has never met the problem on which it will be timed."""
    if again:
        with suppress(Failure):
            program.call("os:_exit", 0)
    install = (
        f"import sys; exec({_DRIVER!r}, vars(sys.modules.setdefault('_driver', type(sys)(''))))"
    )
    program.call("builtins:exec", install, {})
    driver = program.create("_driver:Driver", program.create("Solver"))
    for other in (size, size // 2 or size + 1):
        data = pickle.dumps(TASK.generate_problem(other, random_seed=seed + 1))
        if data != timed:
            TASK.solve(pickle.loads(data))
            driver.load(data)
            driver.solve()
            break
    return driver


def _timed(work: Any, *args: Any) -> tuple[Any, float]:
    began_s = perf_counter()
    return work(*args), perf_counter() - began_s


def _race(
    program: Candidate, driver: Any, data: bytes, *, reference_first: bool
) -> tuple[float, float, float] | None:
    """Return both times and the excess in moving data, or None if the reference itself fails."""
    problem, loading_s = _timed(pickle.loads, data)
    with program.quiet():
        loading_s += _timed(gc.collect)[1]
        sending_s = _timed(driver.load, data)[1]
        if reference_first:
            expected, reference_s = _timed(TASK.solve, problem)
        solver_s = _timed(driver.solve)[1]
        answer, fetching_s = _timed(driver.answer)
        if not reference_first:
            expected, reference_s = _timed(TASK.solve, problem)
        encoded, coding_s = _timed(codec.encode, answer)
    moves = ((sending_s, loading_s, data), (fetching_s, 2 * coding_s, encoded))
    excess_s = sum(
        max(spent_s - _MOVING * usual_s - _LEAST_MOVING_S - _BYTE_S * len(moved), 0)
        for spent_s, usual_s, moved in moves
    )
    if not _passes(data, answer):
        if _passes(data, expected):
            raise Invalid("is_solution() refused an answer. Its log is in the output.")
        return None
    _refuse_loose_answer(data, expected, answer)
    return reference_s, solver_s, excess_s


def _passes(data: bytes, answer: Any) -> bool:
    try:
        return bool(TASK.is_solution(pickle.loads(data), answer))
    except Exception as error:  # noqa: BLE001 (a checker may raise on any wrong answer)
        print(f"is_solution() raised {error!r}")
        return False


def _numbers(value: Any) -> np.ndarray:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=repr)]
    with suppress(TypeError, ValueError, OverflowError):
        if (array := np.asarray(value)).dtype.kind in "biufc":
            return array.ravel().astype(complex)
    parts = map(_numbers, value) if isinstance(value, (list, tuple)) else ()
    return np.concatenate([np.zeros(0), *parts])


def _spoiled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _spoiled(it) for key, it in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(map(_spoiled, value))
    is_float = (
        isinstance(value, (float, complex)) or getattr(value, "dtype", np.dtype(int)).kind in "fc"
    )
    return value * 1.5 + 1 if is_float else value


def _refuse_loose_answer(data: bytes, expected: Any, answer: Any) -> None:
    """A problem may have many solutions, so the reference decides only where the check cannot."""
    old, new = _numbers(expected), _numbers(answer)
    if not np.isfinite(new).all() and np.isfinite(old).all():
        raise Invalid("The answer holds a NaN or an infinity, and the reference's does not.")
    margin = 1e-3 * np.abs(old[np.isfinite(old)]).max(initial=0)
    if old.shape == new.shape and np.allclose(old, new, 0, margin, equal_nan=True):
        return
    spoiled = _spoiled(expected)
    logging.disable()  # or the model would be shown complaints about an answer that is not its own
    is_loose = not np.array_equal(_numbers(spoiled), old, equal_nan=True) and _passes(data, spoiled)
    logging.disable(logging.NOTSET)
    if is_loose:
        raise Invalid(
            "The answer is far from the reference's, and the task's check would not tell."
        )
