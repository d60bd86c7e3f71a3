"""Each try asks the meter, keeps to the limit that it gives, and says what a failure cost."""

import json
import re
import socket
import threading
from dataclasses import replace

import pytest

from cladist.core.errors import ModelOutage, ModelRefused, OutOfCalls, PromptTooLong
from cladist.core.models import Prompt, Reply, Tool, ToolResult
from cladist.core.settings import Settings
from cladist.llm.prices import Pricing, TokenCounts, most_tokens
from cladist.llm.providers import EXAMPLE_MODEL
from cladist.llm.spec import parse_spec
from tests.llm.calls import PROMPT, in_turn, opened
from tests.llm.dialects import GOOD, only
from tests.llm.server import EVENT_STREAM, Response, claude_stream

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")
PRICED = ",input_price=1,output_price=10"


class Recorder:
    def __init__(self, limit=None):
        self.limit, self.quotes, self.billed = limit, [], []

    async def admit(self, quote):
        self.quotes.append(quote)
        return self.limit

    async def fail(self, *, billed):
        self.billed.append(billed)


async def metered(spec, limit=None):
    meter = Recorder(limit)
    async with opened(spec) as model:
        await model.complete(PROMPT, meter)
    return meter


def limit_of(request):
    found = re.search(r'"max\w*tokens": (\d+)', json.dumps(request.body), re.I)
    return found and int(found[1])


async def test_every_try_is_admitted_and_sends_the_meters_limit(dialect, server):
    failures = dialect.error(429, "slow"), dialect.error(503, "ill"), Response(200, b"<html>")
    server.respond = in_turn(*failures, dialect.ok(GOOD))
    meter = await metered(dialect.name + PRICED, 777)
    assert [quote.output_tokens for quote in meter.quotes] == [32_000] * 4
    assert meter.billed == [False, False, True]
    assert [limit_of(request) for request in server.requests] == [777] * 4


@only("compatible")
async def test_no_limit_is_sent_without_a_budget_and_none_is_asked_without_a_price(dialect, server):
    assert (await metered(dialect.name + PRICED)).quotes
    assert not (await metered(dialect.name, 777)).quotes
    assert [limit_of(request) for request in server.requests] == [None, None]


@only("compatible")
async def test_a_try_that_does_not_fit_is_not_sent(dialect, server):
    class Spent(Recorder):
        async def admit(self, quote):
            raise OutOfCalls("spent")

    async with opened(dialect.name + PRICED) as model:
        with pytest.raises(OutOfCalls):
            await model.complete(PROMPT, meter := Spent())
    assert not server.requests + meter.billed


@only("compatible", "anthropic", "gemini", "bedrock")
async def test_only_a_try_that_may_have_reached_the_model_is_billed(dialect, server):
    def hang_up(_):
        raise ConnectionResetError

    async def billed(respond, options=""):
        server.respond, meter = respond, Recorder()
        async with opened(f"{dialect.name}{PRICED},patience=0.001{options}") as model:
            with pytest.raises((ModelOutage, ModelRefused)):
                await model.complete(PROMPT, meter)
        assert len(meter.billed) == len(meter.quotes)
        return set(meter.billed)

    assert await billed(hang_up) == {True}
    assert await billed(in_turn(dialect.error(401, "no"))) == {False}
    over = threading.Event()
    assert await billed(lambda _: over.wait() and dialect.ok(GOOD), ",timeout=0.1") == {True}
    over.set()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert await billed(None, f",base_url=http://127.0.0.1:{deaf.getsockname()[1]}") == {False}


@only("anthropic")
async def test_a_long_call_to_claude_is_streamed_and_a_broken_stream_is_billed(dialect, server):
    half = claude_stream(dialect.body(GOOD)).partition(b"event: content_block_stop")[0]
    overloaded = b'event: error\ndata: {"type":"error","error":{"type":"overloaded_error"}}\n\n'
    broken = [Response(200, body, EVENT_STREAM) for body in (half, half + overloaded)]
    server.respond = in_turn(*broken, dialect.ok(GOOD))
    assert (await metered(dialect.name)).billed == [True, True]
    assert server.requests[0].body["stream"]


@only("anthropic", "bedrock", "gemini")
@pytest.mark.parametrize("limit", [None, 33_000, 9000, 1000])
async def test_a_thinking_budget_leaves_room_for_the_answer(dialect, server, limit):
    await metered(f"{dialect.name},reasoning_effort=xhigh", limit)
    [request] = server.requests
    budget = re.search(r'budget\w*": (\d+)', json.dumps(request.body), re.I)
    assert budget or limit == 1000
    assert not budget or int(budget[1]) <= 0.8 * (limit_of(request) or 64_000)


@only("compatible", "bedrock", "gemini")
@pytest.mark.parametrize(
    ("message", "remembered"),
    [
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", True),
        ("The maximum tokens you requested exceeds the model limit of 10000", True),
        ("This model's maximum context length is 9000 tokens. However, you requested more", False),
    ],
)
async def test_a_limit_that_the_server_refuses_is_lowered(dialect, server, message, remembered):
    server.respond = lambda request: (
        dialect.error(400, message) if limit_of(request) > 8192 else dialect.ok(GOOD)
    )
    async with opened(dialect.name + PRICED) as model:
        await model.complete(PROMPT, meter := Recorder(32_000))
        assert model.quote(PROMPT).output_tokens == (8192 if remembered else 32_000)
        assert [limit_of(request) for request in server.requests] == [32_000, 16_384, 8192]
        assert not meter.billed
        server.respond = in_turn(dialect.error(400, "exceeds the context length"))
        with pytest.raises(PromptTooLong):
            await model.complete(PROMPT, meter)


@only("openrouter")
async def test_openrouter_is_held_to_the_quoted_prices(dialect, server):
    [quote] = (await metered(dialect.name, 1000)).quotes
    ceiling = server.requests[0].body["provider"]["max_price"]
    assert ceiling["completion"] == pytest.approx(quote.output_token_usd * 1e6)
    assert ceiling["prompt"] * most_tokens(PROMPT) == pytest.approx(quote.prompt_usd * 1e6)


async def test_a_command_cannot_be_held_to_a_limit():
    [quote] = (await metered(f"name=command:cat{PRICED}")).quotes
    assert (quote.output_tokens, quote.output_token_usd) == (None, 1e-5)


@pytest.mark.parametrize(
    "name", [EXAMPLE_MODEL, "anthropic:claude-sonnet-4-5", f"ollama:a{PRICED}"]
)
@pytest.mark.parametrize("size", [1000, 400_000])
def test_a_quote_is_the_dearest_way_to_pay_for_its_tokens(name, size):
    pricing = Pricing(parse_spec(name), Settings())
    quote = pricing.quote(size, 500)
    costs = [
        pricing.cost_usd(TokenCounts(size, 500, *cache), service_tier=tier)
        for cache in [(0, 0), (size, 0), (0, size)]
        for tier in (None, "flex", "priority")
    ]
    assert quote.prompt_usd + 500 * quote.output_token_usd == pytest.approx(max(costs))


def test_the_bound_on_tokens_covers_any_script_and_the_tools():
    base = most_tokens(Prompt("", ("",)))
    assert most_tokens(Prompt("語" * 100, ("🙂" * 100,))) == base + 700
    assert most_tokens(Prompt("", ("",), (Tool("a", "b" * 5000, {}),))) > base + 5000


def test_the_bound_on_a_conversation_starts_from_the_providers_count():
    counted = Reply("x", input_tokens=25_000, output_tokens=5000, raw="{}")
    turns = ("word " * 20_000, counted, ToolResult("1", "run", "y" * 1000))
    assert 31_000 < most_tokens(Prompt("", turns)) < 32_000
    assert most_tokens(Prompt("", (turns[0], replace(counted, raw=None), turns[2]))) > 101_000
