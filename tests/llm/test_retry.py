import asyncio
import socket
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import pytest

from cladist.core.errors import ModelOutage
from cladist.core.models import Reply
from cladist.llm.retry import RetryingModel, TransientError
from cladist.llm.spec import parse_spec
from tests.llm.calls import PROMPT, ask, in_turn, opened
from tests.llm.server import Response, model_server


def waits_s(lines):
    return [float(line.split()[-2]) for line in lines]


async def test_waits_start_small_and_grow():
    lines = []
    with model_server(in_turn(500, 502, 408, 500, "done")) as server:
        assert (await ask("openai:m", base_url=server.url, notify=lines.append)).text == "done"
    first, *_, last = waits_s(lines)
    assert first <= 0.1
    assert 0.4 <= last <= 0.8


@pytest.mark.parametrize("as_date", [False, True])
async def test_retry_after_is_heeded_and_stopping_ends_the_wait(as_date):
    date = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    limited = Response(429, {}, {"Retry-After": date if as_date else "3600"})
    stopping, lines = asyncio.Event(), []

    def notify(line):
        lines.append(line)
        asyncio.get_running_loop().call_later(0.05, stopping.set)

    with model_server(in_turn(limited)) as server, pytest.raises(ModelOutage, match="stopped"):
        await ask("openai:m,patience=2h", base_url=server.url, stopping=stopping, notify=notify)
    assert waits_s(lines) == [pytest.approx(3600, abs=300)]
    assert len(server.requests) == 1


async def test_a_wait_beyond_the_patience_pauses_at_once():
    limited = Response(429, {}, {"Retry-After": "86400"})
    with model_server(in_turn(limited)) as server, pytest.raises(ModelOutage, match="86400 s"):
        await ask("openai:m", base_url=server.url)


async def test_a_long_outage_ends_with_its_last_error():
    with model_server(in_turn(503)) as server, pytest.raises(ModelOutage, match="HTTP 503"):
        await ask("openai:m,patience=0.3", base_url=server.url)
    assert 2 <= len(server.requests) <= 5


async def test_a_call_that_hangs_times_out():
    over = threading.Event()
    with model_server(lambda _: over.wait() and "late") as server:
        with pytest.raises(ModelOutage, match="timeout"):
            await ask("openai:m,timeout=0.1,patience=0.01", base_url=server.url)
        over.set()


async def test_an_endpoint_that_never_answered_gets_no_patience():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        with pytest.raises(ModelOutage, match=f"never answered.*{url}"):
            await ask("openai:m,patience=1d", base_url=url)


def retrying(send, stopping=None, spec="openai:m"):
    sender = SimpleNamespace(
        send=lambda prompt, limit: send(prompt), takes_tools=False, context_tokens=None
    )
    return RetryingModel(parse_spec(spec), sender, stopping or asyncio.Event(), lambda line: None)


async def test_an_endpoint_that_has_answered_is_waited_for(monkeypatch):
    monkeypatch.setattr("cladist.llm.retry._FIRST_CONTACT_S", 0)
    up = iter([True, False, False, True])

    async def send(prompt):
        if not next(up):
            raise TransientError("down", "unreachable")
        return Reply("up")

    model = retrying(send)
    assert [(await model.complete(PROMPT)).text for _ in range(2)] == ["up", "up"]


class Provider:
    """Refuses calls beyond its capacity."""

    def __init__(self, capacity):
        self.capacity = capacity
        self.in_flight = self.peak = self.refused = 0

    async def send(self, prompt):
        await asyncio.sleep(0)
        if self.in_flight >= self.capacity:
            self.refused += 1
            raise TransientError("too many", "rate_limit")
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        await asyncio.sleep(0.001)
        self.in_flight -= 1
        return Reply("ok")


async def test_calls_in_flight_shrink_to_a_rate_limit_and_recover(monkeypatch):
    monkeypatch.setattr("cladist.llm.retry._FIRST_WAIT_S", 0)
    provider = Provider(capacity=4)
    model = retrying(provider.send)
    await asyncio.gather(*(model.complete(PROMPT) for _ in range(200)))
    assert provider.peak == 4
    assert provider.refused <= 200 + 200 / 4  # The first burst, then one for four replies.
    provider.capacity = 1000
    await asyncio.gather(*(model.complete(PROMPT) for _ in range(400)))
    assert provider.peak >= 32


async def test_a_call_held_back_does_not_start_once_the_run_stops():
    stopping, finish, sent = asyncio.Event(), asyncio.Event(), []

    async def send(prompt):
        sent.append(prompt)
        if len(sent) == 1:
            raise TransientError("too many", "rate_limit", retry_after_s=100)
        await finish.wait()
        return Reply("paid for")

    model = retrying(send, stopping)
    calls = [asyncio.create_task(model.complete(PROMPT)) for _ in range(3)]
    await asyncio.sleep(0)
    stopping.set()
    finish.set()
    waiting, in_flight, held_back = await asyncio.gather(*calls, return_exceptions=True)
    assert (type(waiting), type(held_back)) == (ModelOutage, ModelOutage)
    assert in_flight.text == "paid for"
    assert len(sent) == 2


async def test_a_call_in_flight_can_be_cancelled():
    arrived, over = threading.Event(), threading.Event()
    with model_server(lambda _: arrived.set() or (over.wait() and "late")) as server:
        async with opened("openai:m", base_url=server.url) as model:
            call = asyncio.create_task(model.complete(PROMPT))
            await asyncio.to_thread(arrived.wait)
            call.cancel()
            with pytest.raises(asyncio.CancelledError):
                await call
        over.set()
