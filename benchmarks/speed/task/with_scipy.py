"""The same score as trivial.py, with the imports that a typical numerical task pays for."""

import runpy

import numpy
import scipy.optimize  # noqa: F401  (imported for its cost)


def evaluate(program_path: str) -> dict[str, float]:
    contributions = runpy.run_path(program_path)["contributions"]()
    return {"combined_score": float(numpy.sum(contributions))}
