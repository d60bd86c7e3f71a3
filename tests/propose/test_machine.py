import platform
import shutil
import subprocess
import sys

import pytest

from cladist.core.settings import Settings
from cladist.core.task import Checkout, Task
from cladist.propose.machine import describe_machine
from cladist.propose.prompt import PromptBuilder
from tests.propose.test_prompt import SCORER
from tests.source.programs import block


def task_of(path="a.py", changes=None, **fields):
    settings = Settings().updated(changes or {}, "the test")
    return Task(name="t", files={path: block("x\n")}, scorer=SCORER, settings=settings, **fields)


def test_the_packages_are_those_of_the_tasks_interpreter(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    bare = describe_machine(task_of(changes={"evaluation": {"python": f"{tmp_path}/bin/python"}}))
    assert f"Python {platform.python_version()}. Not installed: numpy, scipy" in bare
    assert "Installed: numpy" in describe_machine(task_of())
    assert "Python" not in describe_machine(task_of(changes={"evaluation": {"python": "absent"}}))


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_repositorys_prompt_has_its_build_its_processor_and_the_shape_of_its_input(tmp_path):
    (tmp_path / "Makefile").write_text("CFLAGS = -O2 -std=c11\nall: a.c\n")
    (tmp_path / "orders.csv").write_text("Ada,12.50\n" * 200)
    (tmp_path / "unseen.csv").write_text("held out\n")
    commands = {
        "build": "make -j2",
        "benchmark": "sh bench.sh orders.csv",
        "holdout": "sh bench.sh",
    }
    task = task_of(
        "a.c",
        {"repository": commands},
        checkout=Checkout(root=tmp_path),
        context={"bench.sh (the benchmark)": "./a ${1:- unseen.csv}"},
    )
    machine = describe_machine(task)
    system = PromptBuilder(task.model_copy(update={"machine": machine})).system
    for fact in ("`make -j2`", "`cc` is", "-O2 -std=c11", platform.machine(), "2,000", "aaa,99.99"):
        assert fact in system
    assert "Ada" not in system
    assert "unseen" not in machine
