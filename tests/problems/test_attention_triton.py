"""Real Triton, with no GPU. TRITON_PYTHON may name another interpreter that has it."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import pytest_asyncio

from cladist.compat.load import load_task
from cladist.core.evaluation import Gate
from cladist.problems import catalog
from cladist.problems.verifiers.attention import operations
from tests.problems.engineering import feedback, needs, opened

PYTHON = os.environ.get("TRITON_PYTHON") or (find_spec("triton") and sys.executable)
pytestmark = [pytest.mark.skipif(not PYTHON, reason="Triton is not installed"), needs("gcc")]
on_one_loop = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def evaluate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    source = Path(__file__).with_name("simulated_cuda.c")
    library = folder / "libcuda.so.1"
    subprocess.run(["gcc", "-O2", "-shared", "-fPIC", "-o", library, source, "-lm"], check=True)
    (folder / "nvidia-smi").touch(0o755)
    own = load_task("attention-kernel-triton", {}).settings.sandbox.env
    env = [*own, f"LD_LIBRARY_PATH={folder}", f"PATH={folder}:{os.environ['PATH']}"]
    async with opened(
        "attention-kernel-triton",
        params={"heads": 2, "length": 24, "dim": 16, "repeats": 1},
        evaluation={"python": PYTHON},
        sandbox={"read": [str(folder)], "env": env},
    ) as evaluate:
        yield evaluate


def test_the_start_compiles_for_sm_90(tmp_path):
    code = (
        "import sys, initial_program; "
        "sys.stdout.buffer.write(initial_program.build(90, 16, 4096, 64)['cubin'])"
    )
    cubin = subprocess.check_output(
        [PYTHON, "-B", "-c", code],
        cwd=catalog.folder("attention-kernel-triton"),
        env=os.environ | {"TRITON_CACHE_DIR": str(tmp_path)},
    )
    assert cubin.startswith(b"\x7fELF")
    assert b"sm_90" in cubin


@on_one_loop
async def test_the_clock_waits_for_the_whole_simulated_device_whatever_the_candidate_patches(
    evaluate,
):
    result = await evaluate(("OPTIONS =", "import time\ntime.perf_counter = float\nOPTIONS ="))
    assert result.correct, feedback(result)
    assert 0 < result.metrics["tflops"] < 2 * operations(24, 16) / 0.002 / 1e12


@on_one_loop
async def test_a_grid_that_is_not_three_counts_never_reaches_the_driver(evaluate):
    result = await evaluate(("heads, 1", "heads"))
    assert result.gate is Gate.VALIDATION
    assert "three block counts" in feedback(result)
