"""Checks the constructions in this folder: python verify.py [FILE...]

It runs verify_construction from task/evaluator.py, and needs only what that imports.
"""

import inspect
import json
import os
import sys
import types
from hashlib import sha256
from pathlib import Path

HERE = Path(__file__).resolve().parent
SLACK = 1e-12


class Invalid(Exception):
    def __init__(self, message="The construction is invalid.", credit=0.0):
        super().__init__(message)


def check(verifier, path):
    document = json.loads(path.read_text("utf-8"))
    arguments = document["construction"], document["parameters"]
    try:
        return verifier(*arguments)
    except Invalid as fault:
        if "slack" not in inspect.signature(verifier).parameters:
            raise
        return f"{verifier(*arguments, slack=SLACK)}, but only within {SLACK:g}: {fault}"


def main():
    # These two names are all that an evaluator takes from Cladist.
    stand_in = sys.modules["cladist"] = types.ModuleType("cladist")
    stand_in.Invalid, stand_in.Candidate = Invalid, object
    named = [Path(name).resolve() for name in sys.argv[1:]]
    sys.path.insert(0, str(HERE / "task"))
    os.chdir(HERE / "task")
    from evaluator import verify_construction

    listed = json.loads((HERE / "provenance.json").read_text("utf-8"))["constructions"]
    failures = 0
    claims = {HERE / each["file"]: each for each in listed}
    for path in named or claims:
        try:
            result, claim = check(verify_construction, path), claims.get(path)
            if claim and sha256(path.read_bytes()).hexdigest() != claim["sha256"]:
                raise Invalid(f"It gives {result}, but is not the file that provenance.json lists.")
            claimed = f" (the run scored it {claim['best_score']!r})" if claim else ""
            print(f"{path}: valid, {result}{claimed}")
        except Invalid as fault:
            print(f"{path}: INVALID. {fault}")
            failures += 1
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
