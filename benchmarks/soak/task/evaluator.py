import os
from pathlib import Path


def closeness(value):
    return -abs(value - float(Path(os.environ["CLADIST_TASK"], "goal.txt").read_text()))


def score(program):
    return closeness(program.call("answer"))
