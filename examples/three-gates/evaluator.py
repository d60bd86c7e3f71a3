import ast
import math
import random

import cladist

MAX_OPERATIONS = 8
NOT_ARITHMETIC = (ast.Call, ast.Import, ast.ImportFrom, ast.For, ast.While, ast.comprehension)


def validate(program):
    nodes = list(ast.walk(ast.parse(program.files["initial_program.py"])))
    if any(isinstance(node, (*NOT_ARITHMETIC, ast.Pow)) for node in nodes):
        raise cladist.Invalid("Use only + - * /, with no calls, imports or loops.")
    operations = sum(isinstance(node, (ast.BinOp, ast.AugAssign)) for node in nodes)
    if operations > MAX_OPERATIONS:
        raise cladist.Invalid(f"It takes {operations} operations; the limit is {MAX_OPERATIONS}.")


def test_zero(program):
    assert program.call("sine", 0.0) == 0, "sine(0) must be exactly 0"


def test_symmetry(program):
    assert program.call("sine", -0.7) == -program.call("sine", 0.7), "sine(-x) must be -sine(x)"


def test_peak(program):
    peak = program.call("sine", math.pi / 2)
    assert abs(peak - 1) < 0.01, f"sine(pi/2) is {peak}"


def measure(program, points):
    values = program.map("sine", [(x,) for x in points])
    if not all(isinstance(value, float) and math.isfinite(value) for value in values):
        raise cladist.Invalid("Every value must be a finite float.")
    error, x = max((abs(value - math.sin(x)), x) for x, value in zip(points, values, strict=True))
    program.note("worst point", f"The error is {error:.2e} at x = {x:.3f}.")
    return {"minus_error": -error}


def score(program):
    return measure(program, [step / 100 * math.pi / 2 for step in range(-100, 101)])


def holdout(program):
    rng = random.Random(program.seed)
    return measure(program, [rng.uniform(-math.pi / 2, math.pi / 2) for _ in range(2000)])
