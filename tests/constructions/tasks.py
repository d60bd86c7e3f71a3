"""A task whose construction is a number up to n, which is also its score."""

import json
from pathlib import Path

from cladist.core.home import home
from tests.runs import write_task

SERIAL = ("--concurrency=1", "--workers=1")
EVALUATOR = """
    import cladist

    def verify_construction(construction, params):
        if not construction["x"] <= params["n"]:
            raise cladist.Invalid("It is too large.")
        return {"height": construction["x"]}

    def score(program):
        return program.submit({"x": program.call("value")})
"""


def numbers(folder, config=""):
    return write_task(folder / "numbers", EVALUATOR, config=f"params.n = 1000\n{config}")


def saved(name="x"):
    return read(home() / "results" / name / "artifacts" / "construction.json")


def read(path):
    return json.loads(Path(path).read_text())["construction"]
