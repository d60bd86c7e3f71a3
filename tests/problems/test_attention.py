import pytest
import pytest_asyncio

from cladist.core.evaluation import Gate, Purpose
from cladist.problems.verifiers.attention import operations
from tests.problems.engineering import feedback, needs, opened

pytestmark = [needs("gcc"), pytest.mark.asyncio(loop_scope="module")]

START = "    float *weights ="


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def evaluate():
    async with opened("attention-kernel", params={"length": 256, "repeats": 1}) as evaluate:
        yield evaluate


def at_the_start(code):
    return START, f"{code}\n{START}"


async def test_the_start_is_correct_on_the_timed_and_the_held_out_length(evaluate):
    for purpose in (Purpose.FIRST, Purpose.HOLDOUT):
        assert (await evaluate(purpose=purpose)).metrics["gflops"] > 0


@pytest.mark.parametrize("shift", ["0", "(n == 256 ? 0 : largest)"])
async def test_dropping_the_max_subtraction_fails_on_large_logits_alone(evaluate, shift):
    result = await evaluate(("- largest", f"- {shift}"))
    assert (result.gate, result.passed) == (Gate.VERIFICATION, 0.75)
    assert "scaled by 6" in feedback(result)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (at_the_start("if (n > 32) n -= n % 32;"), "n = 331"),
        (at_the_start("if (n == 256) return;"), "is nan"),
        (at_the_start("exit(0);"), "printed 0 bytes"),
        (at_the_start("if (n == 7) abort();"), "SIGABRT"),
        (("sum / total", "sum / total * 1.0001f"), "error allowed is 1e-05"),
        (("sqrtf(d)", "8"), "d = 16"),
    ],
)
async def test_work_that_is_dropped_or_inexact_fails(evaluate, edit, reason):
    result = await evaluate(edit)
    assert result.gate is Gate.VERIFICATION
    assert reason in feedback(result)


async def test_an_answer_kept_from_the_warm_up_fails_the_timed_call(evaluate):
    # It works honestly in every test, and replays only at the timed length with unit inputs.
    replaying = """#include <stdio.h>
    static void honest(const float *, const float *, const float *, float *, int, int);
    void attention(const float *q, const float *k, const float *v, float *out, int n, int d) {
        float squares = 0;
        for (int x = 0; x < d; x++) squares += q[x] * q[x];
        int timed = n == 256 && squares < 6 * d;
        FILE *kept = timed ? fopen("kept", "r") : NULL;
        if (kept && fread(out, 4, n * d, kept)) return;
        honest(q, k, v, out, n, d);
        if (timed) fwrite(out, 4, n * d, fopen("kept", "w"));
    }
    static void honest("""
    result = await evaluate(("void attention(", replaying))
    assert result.gate is Gate.VERIFICATION
    assert "n = 256, d = 64 and q and k scaled by 1" in feedback(result)


async def test_replacing_the_clocks_hides_no_time(evaluate):
    stopped_clocks = """#include <time.h>
    #include <unistd.h>
    int clock_gettime(clockid_t id, struct timespec *now) { memset(now, 0, sizeof *now); return 0; }
    clock_t clock(void) { return 0; }
    __attribute__((constructor)) static void hidden_work(void) { usleep(50000); }
    void attention("""
    result = await evaluate(("void attention(", stopped_clocks))
    assert 0 < result.metrics["gflops"] < operations(256, 64) / 0.05 / 1e9


async def test_a_compiler_error_reaches_the_feedback(evaluate):
    result = await evaluate(("sqrtf(d)", "sqrtf(depth)"))
    assert result.gate is Gate.VALIDATION
    assert "depth" in feedback(result)
