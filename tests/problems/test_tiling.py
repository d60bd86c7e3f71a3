import runpy

import numpy as np
import pytest
import pytest_asyncio
from hypothesis import given
from hypothesis import strategies as st

from cladist.core.evaluation import Gate, Purpose
from cladist.problems import catalog
from tests.problems.engineering import feedback, needs, opened

pytestmark = needs("gcc")
on_one_loop = pytest.mark.asyncio(loop_scope="module")
triples = st.tuples(*[st.integers(1, 70)] * 3)


@pytest.fixture(scope="module")
def evaluator():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(catalog.ROOT)
        return runpy.run_path(str(catalog.folder("matmul-tiling") / "evaluator.py"))


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def evaluate():
    async with opened("matmul-tiling", params={"shapes": 3, "repeats": 2}) as evaluate:
        yield evaluate


@given(shape=triples, tiles=triples)
def test_the_kernel_multiplies_with_any_tiles(evaluator, shape, tiles):
    a, b, c, scratch = evaluator["_buffers"](shape, np.random.default_rng(0))
    evaluator["_multiply"](a, b, c, scratch, evaluator["_checked"](shape, tiles))
    np.testing.assert_allclose(c, a @ b, rtol=1e-5)


def test_held_out_shapes_are_never_shown_to_the_search(evaluator):
    visible, held_out = (evaluator["shapes"](evaluator[s], 200) for s in ("VISIBLE", "HELD_OUT"))
    assert len(set(visible) | set(held_out)) == 400


@on_one_loop
async def test_the_tiles_decide_the_speed(evaluate):
    # The kernel is over twenty times slower with these, far beyond any noise in its CPU time.
    start, tiny = await evaluate(), await evaluate(("64, 64, 64", "1, 1, 1"))
    assert 0 < tiny.metrics["speedup"] < start.metrics["speedup"]
    assert "(4, 16, 1)" in feedback(tiny)


@on_one_loop
async def test_a_table_of_the_visible_shapes_does_not_reach_the_held_out_ones(evaluate, evaluator):
    visible = evaluator["shapes"](evaluator["VISIBLE"], 3)
    table = ("64, 64, 64", f"(32, 32, 32) if (m, n, k) in {visible} else (48, 48, 48)")
    assert "(48, 48, 48)" not in feedback(await evaluate(table))
    held_out = await evaluate(table, Purpose.HOLDOUT)
    assert held_out.correct
    assert "(32, 32, 32)" not in feedback(held_out)


@on_one_loop
@pytest.mark.parametrize(
    ("tiles", "reason"),
    [
        ("0, 16, 16", "positive integers"),
        ("-4, 16, 16", "positive integers"),
        ("4, 16, float('nan')", "positive integers"),
        ("4, 16", "positive integers"),
        ("4, 16, 2**32 + 1", "scratch memory"),
        ("1, 1, 3274", "scratch memory"),  # it fits only before rounding
        ("(64, 64, 64) if m < 2000 else None", "positive integers"),
    ],
)
async def test_tiles_that_would_skip_work_or_overrun_memory_fail(evaluate, tiles, reason):
    result = await evaluate(("64, 64, 64", tiles))
    assert result.gate is Gate.VERIFICATION
    assert reason in feedback(result)
