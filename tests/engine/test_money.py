"""A cost limit is never passed, whatever the replies, the failures and the kills."""

import asyncio
import sys
from contextlib import asynccontextmanager, suppress
from itertools import count
from random import Random

import pytest

import cladist
from cladist.core.evaluation import Evaluation
from cladist.core.models import Quote, Reply
from cladist.store.experiment_store import ExperimentStore
from cladist.worker.backend import Backend
from tests.llm.server import model_server
from tests.runs import EDITS_ONLY, ae, counting, rewrite, write_task

TOKEN_USD, PROMPT_USD, FULL_TOKENS = 1e-5, 0.002, 64_000


class Provider:
    """Bills what it generates, whether or not the reply arrives."""

    takes_tools, tools_refusal, context_tokens = False, "", None

    def __init__(self, rng):
        self.billed_usd, self.replies, self.cut_off = 0.0, 0, 0
        self._rng, self._values = rng, count(2)
        self._usual = rng.choice([200, 3_000, 25_000])
        self._failing = rng.choice([0, 0, 0.3])

    async def complete(self, prompt, meter):
        rng = self._rng
        while True:
            limit = await meter.admit(Quote(PROMPT_USD, TOKEN_USD, FULL_TOKENS))
            if rng.random() < self._failing:
                await meter.fail(billed=False)
                continue
            wanted = rng.choice([30, self._usual, self._usual, rng.randrange(self._usual) + 1])
            tokens = min(wanted, limit)
            self.billed_usd += (cost := PROMPT_USD + tokens * TOKEN_USD)
            await asyncio.sleep(rng.random() / 500)
            if rng.random() >= self._failing / 4:
                break
            await meter.fail(billed=True)
        self.replies += 1
        self.cut_off += tokens < wanted
        finish = "length" if tokens < wanted else "stop"
        return Reply(rewrite(f"VALUE = {next(self._values)}"), finish, 10, tokens, 0, cost)


class Steady:
    async def evaluate(self, job):
        return Evaluation({"score": 1.0}, timings_s={"evaluation": 1.0})


def giving(value):
    @asynccontextmanager
    async def opened(*_, **__):
        yield value

    return opened


@pytest.mark.parametrize("seed", range(24))
async def test_the_spend_never_passes_the_cap(seed, tmp_path, monkeypatch):
    rng = Random(seed)
    provider = Provider(rng)
    monkeypatch.setattr("cladist.engine.parts.open_models", giving({"openai:mock": provider}))
    backend = Backend(Steady(), "none", False, 4)
    monkeypatch.setattr("cladist.runner.initial.open_backend", giving(backend))
    options = {"model": "openai:mock", "tune": False, "settings": EDITS_ONLY, "quiet": True}
    cap, kills = provider._usual * TOKEN_USD * rng.uniform(4, 12), 0
    options |= {"name": "x", "max_cost": cap, "concurrency": rng.choice([1, 3, 16])}
    run = asyncio.create_task(cladist.evolve_async(write_task(tmp_path / "task"), **options))

    for _ in range(rng.randrange(3)):
        stop_at = provider.billed_usd + cap * rng.random() / 2
        while not run.done() and provider.billed_usd <= stop_at:
            await asyncio.sleep(0.001)
        with monkeypatch.context() as killed, suppress(asyncio.CancelledError):
            killed.setattr(ExperimentStore, "release", lambda it: it.scope.database.locks.close())
            kills += run.cancel()
            await run
        assert provider.billed_usd <= cap + 1e-9
        cap *= rng.choice([1, 2])
        again = {"max_cost": cap, "concurrency": rng.choice([1, 16]), "quiet": True}
        run = asyncio.create_task(cladist.resume_async("x", **again))

    result = await run
    assert provider.billed_usd - 1e-9 <= result.cost_usd <= cap + 1e-9
    assert (result.stop_reason, result.cost_usd >= 0.6 * cap) == ("max_cost", True)
    assert provider.cut_off <= 1 + kills  # only as the money runs out
    if not (kills or provider._failing):
        assert (result.cost_usd, result.unanswered_usd) == (pytest.approx(provider.billed_usd), 0)


def test_a_call_that_times_out_adds_its_worst_case_and_is_no_reply(tmp_path):
    edit, waits = counting(), iter([1.0])

    def script(prompt):
        asyncio.run(asyncio.sleep(next(waits, 0)))
        return Reply(edit(prompt), output_tokens=1)

    model = "name=openai:mock,input_price=0,output_price=1000000,max_output_tokens=3,timeout=0.3"
    with model_server(script) as server:
        flags = ["--model", model, "--base-url", server.url, "--no-tune", "--max-calls=1"]
        summary = ae("run", write_task(tmp_path / "task"), *flags, "--json").json
    assert (summary["model_calls"], summary["cost_usd"], summary["unanswered_usd"]) == (1, 4, 3)


def test_a_command_passes_the_cap_by_one_call_at_most_and_the_run_says_so(tmp_path):
    (script := tmp_path / "model.py").write_text(
        "import os, time\n"
        f"first = not os.path.exists({str(tmp_path / 'seen')!r})\n"
        f"open({str(tmp_path / 'seen')!r}, 'w')\n"
        "print(f'```python\\nVALUE = {time.time_ns()}\\n```', '' if first else 'word' * 3000)\n"
    )
    model = f"name=command:{sys.executable} -S {script},input_price=0,output_price=1000"
    flags = ["--model", model, "--no-tune", "--max-cost=1", "--concurrency=8"]
    ran = ae("run", write_task(tmp_path / "task"), *flags, "--json")
    assert (ran.json["model_calls"], ran.json["stop_reason"]) == (2, "max_cost")
    assert "the last one may pass the cost limit" in ran.err


def test_a_first_model_never_inherits_the_budget_of_the_free_search(tmp_path):
    cladist.evolve(write_task(tmp_path / "task"), target=1, name="x", quiet=True)
    with model_server(counting()) as server:
        ran = ae("experiment", "resume", "x", "--model=openai:mock", "--base-url", server.url)
    assert "(--max-programs 1500, --max-duration 600) are lifted" in ran.err
    assert "Experiment x: --max-calls 100, --target 1;" in ran.err
