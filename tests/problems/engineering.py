"""Evaluate variants of a built-in problem's program with the real harness."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest

from cladist.compat.load import load_task
from cladist.core.evaluation import Job, Purpose
from cladist.evaluate.harness import open_harness
from cladist.source.blocks import bodies, with_bodies


def needs(tool):
    absent = not shutil.which(tool) and not os.environ.get("CI")
    return pytest.mark.skipif(absent, reason=f"{tool} is not installed")


@asynccontextmanager
async def opened(name, **settings):
    """Give ``evaluate(block)``: the block is new text, an (old, new) pair, or the initial one."""
    task = load_task(name, settings)
    [(path, text)] = task.files.items()
    [initial] = bodies(text)

    async def evaluate(block=initial, purpose=Purpose.FIRST, seed=0):
        if isinstance(block, tuple):
            assert block[0] in initial
            block = initial.replace(*block)
        return await harness.evaluate(Job({path: with_bodies(text, [block + "\n"])}, purpose, seed))

    async with open_harness(task) as harness:
        yield evaluate


def feedback(evaluation):
    return "\n".join([evaluation.error or "", *(insight.text for insight in evaluation.insights)])
