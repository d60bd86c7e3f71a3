"""The same score as trivial.py, after a wait, as for a device or a service."""

import runpy
import time


def evaluate(program_path: str) -> dict[str, float]:
    time.sleep(0.5)
    contributions = runpy.run_path(program_path)["contributions"]()
    return {"combined_score": float(sum(contributions))}
