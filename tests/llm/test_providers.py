"""Each provider through its real SDK, against a server on loopback."""

import asyncio
import json
import socket
import sys
import threading
import traceback
from dataclasses import replace

import pytest
from genai_prices import Usage, calc_price
from pydantic_ai.exceptions import ModelHTTPError

from cladist.core.errors import InputError, ModelOutage, ModelRefused, PromptTooLong
from cladist.core.models import Prompt, Reply
from cladist.llm.faults import classify
from cladist.llm.providers import Endpoint
from cladist.llm.spec import parse_spec
from tests.llm.calls import PROMPT, ask, in_turn, opened
from tests.llm.dialects import GOOD, only
from tests.llm.server import Response, http_server

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")


def listed(dialect, **tokens):
    """List prices change with the date, so they are looked up."""
    name = parse_spec(dialect.name).target
    return float(calc_price(Usage(**tokens), name, provider_id=dialect.price_list).total_price)


async def test_a_good_reply_comes_with_its_usage_and_cost(dialect, server):
    reply = await ask(dialect.name, Prompt("the fixed part", ("first", Reply(""), "second")))
    assert replace(reply, cost_usd=None) == GOOD
    if dialect.price_list:
        cost = listed(dialect, input_tokens=1000, cache_read_tokens=600, output_tokens=200)
        assert reply.cost_usd == pytest.approx(cost)
        assert 0 < cost < listed(dialect, input_tokens=1000, output_tokens=200)
    else:
        assert reply.cost_usd is None
    sent = json.dumps(server.requests[0].body)
    assert sent.count("the fixed part") == 1
    assert sent.index("first") < sent.index("(no reply)") < sent.index("second")


async def test_cut_off_empty_and_blocked_replies_are_replies(dialect, server):
    async with opened(dialect.name) as model:
        for text, finish in [("half", "length"), ("", "length"), ("", "stop"), ("", "filtered")]:
            server.respond = in_turn(dialect.ok(replace(GOOD, text=text, finish=finish)))
            reply = await model.complete(PROMPT)
            assert (reply.text, reply.finish, reply.input_tokens) == (text, finish, 1000)


async def test_a_reply_without_usage_is_priced_by_its_length(dialect, server):
    body = dialect.body(replace(GOOD, text="x" * 400))
    body = {name: value for name, value in body.items() if not name.startswith("usage")}
    server.respond = in_turn(Response(200, body))
    reply = await ask(f"{dialect.name},input_price=0,output_price=10")
    assert (reply.output_tokens, reply.cost_usd) == (100, 0.001)


async def test_every_retry_is_ours_and_is_announced(dialect, server):
    server.respond = in_turn(
        dialect.error(429, "slow"), dialect.error(503, "ill"), dialect.ok(GOOD)
    )
    lines = []
    assert (await ask(dialect.name, notify=lines.append)).text == GOOD.text
    assert len(server.requests) == 3
    assert len(lines) == 2
    assert "HTTP 429: slow" in lines[0]
    assert "HTTP 503: ill" in lines[1]


async def test_a_page_that_is_not_a_reply_is_an_outage(dialect, server):
    misshapen = dict.fromkeys(["choices", "candidates", "content", "output"], 1)
    async with opened(f"{dialect.name},patience=0.01") as model:
        for status, body in [(200, b"<html>"), (502, b"<html>"), (200, misshapen)]:
            server.respond = in_turn(Response(status, body))
            with pytest.raises(ModelOutage):
                await model.complete(PROMPT)


async def test_a_lasting_fault_is_refused_at_once_with_its_cure(dialect, server):
    key = f"secret-{dialect.key_env}" if dialect.key_env else "nothing"
    faults = [
        (401, f"bad key {key}", dialect.key_env or "key_env="),
        (403, "denied", dialect.key_env or "key_env="),
        (404, "what?", "right address"),
        (402, "pay", "credit"),
        (400, "no such option", "name and options"),
    ]
    async with opened(dialect.name) as model:
        for status, message, cure in faults:
            server.respond = in_turn(dialect.error(status, message))
            with pytest.raises(ModelRefused, match=cure) as caught:
                await model.complete(PROMPT)
            assert "secret" not in "".join(traceback.format_exception(caught.value))
    assert len(server.requests) == len(faults)


async def test_only_the_parameters_that_the_user_set_are_sent(dialect, server):
    await ask(dialect.name)
    await ask(f"{dialect.name},temperature=0,max_output_tokens=4321")
    plain, tuned = (json.dumps(request.body).lower() for request in server.requests)
    assert not any(word in plain for word in ("temperature", "top", "thinking", "effort"))
    assert '"temperature": 0' in tuned
    assert 'tokens": 4321' in tuned


@only("compatible", "azure", "ollama", "anthropic", "gemini", "bedrock")
async def test_reasoning_effort_is_sent(dialect, server):
    await ask(f"{dialect.name},reasoning_effort=low")
    sent = json.dumps(server.requests[0].body).lower()
    assert '"reasoning_effort": "low"' in sent or "budget" in sent


@only("gemini")
async def test_reasoning_effort_is_never_dropped_in_silence(server):
    with pytest.raises(InputError, match="reasoning_effort has no effect"):
        await ask("gemini:gemini-2.0-flash,reasoning_effort=high")


@only("anthropic", "bedrock")
async def test_the_fixed_part_carries_a_cache_marker(dialect, server):
    await ask(dialect.name)
    assert {"cache_control", "cachePoint"} & set(server.requests[0].body["system"][-1])


@only("anthropic")
async def test_writing_the_cache_is_paid_for(dialect, server):
    body = dialect.body(Reply("x"))
    body["usage"]["cache_creation_input_tokens"] = 1000
    server.respond = in_turn(Response(200, body))
    cost = listed(dialect, input_tokens=1000, cache_write_tokens=1000)
    assert (await ask(dialect.name)).cost_usd == pytest.approx(cost)


@only("anthropic")
async def test_a_model_newer_than_the_sdk_works(server):
    assert (await ask("anthropic:claude-of-tomorrow")).text == GOOD.text
    assert server.requests[0].body["max_tokens"] >= 16_000


@only("azure")
async def test_impossible_usage_does_not_lose_the_reply(dialect, server):
    server.respond = in_turn(dialect.ok(replace(GOOD, input_tokens=1)))
    assert (await ask(dialect.name)).input_tokens == GOOD.cached_tokens


@pytest.mark.parametrize(
    ("dialect", "reason"),
    [("openrouter", "error")]
    + [
        ("compatible", it)
        for it in ("error", "abort", "model_length", "insufficient_system_resource")
    ],
    indirect=["dialect"],
)
async def test_a_reply_that_broke_off_is_cut_off(dialect, server, reason):
    server.respond = in_turn(dialect.ok(replace(GOOD, finish=reason)))
    assert (await ask(dialect.name)).finish == "length"


@only("compatible")
async def test_llama_cpp_tells_a_long_prompt_from_a_crowded_context(dialect, server):
    crowded = dialect.error(500, "Context size has been exceeded.")
    too_long = "request (2358 tokens) exceeds the available context size (2048 tokens)"
    async with opened(dialect.name) as model:
        server.respond = in_turn(crowded, dialect.ok(GOOD))
        assert (await model.complete(PROMPT)).text == GOOD.text
        server.respond = in_turn(dialect.error(400, too_long))
        with pytest.raises(PromptTooLong, match=r"2048 tokens.*prompt\.max_tokens"):
            await model.complete(PROMPT)
    error = ModelHTTPError(500, "m", {"message": "Context size has been exceeded."})
    spec, endpoint = parse_spec(dialect.name), Endpoint(None, None, False)
    assert classify(error, spec, endpoint, PROMPT, answered=True).kind == "rate_limit"


@only("compatible", "anthropic", "gemini", "bedrock")
async def test_a_silent_connection_is_kept_alive(dialect, server, monkeypatch):
    options, real = [], socket.socket.setsockopt
    monkeypatch.setattr(
        socket.socket, "setsockopt", lambda *given: options.append(given[1:]) or real(*given)
    )
    await ask(dialect.name)
    assert (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1) in options
    assert 60 in [value for level, _, value in options if level == socket.IPPROTO_TCP]


@only("compatible")
async def test_the_environments_proxy_is_used_and_kept_alive(dialect, server, monkeypatch):
    with http_server(server.respond) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        await test_a_silent_connection_is_kept_alive(dialect, server, monkeypatch)
    assert [request.path for request in proxy.requests] == [f"{server.origin}/chat/completions"]


@only("openrouter")
async def test_a_billed_cost_is_taken_unless_the_user_gave_a_price(dialect, server):
    body = dialect.body(GOOD)
    body["usage"]["cost"] = 0.5
    server.respond = in_turn(Response(200, body))
    assert (await ask(dialect.name)).cost_usd == 0.5
    assert (await ask(f"{dialect.name},input_price=0,output_price=0")).cost_usd == 0


@only("gemini")
async def test_parts_are_joined_and_reasoning_is_left_out(dialect, server):
    body = dialect.body(GOOD)
    thought = {"text": "hmm", "thought": True}
    server.respond = in_turn(Response(200, body))
    async with opened(dialect.name) as model:
        for parts, text in [([thought, {"text": "a"}, {"text": "b"}], "ab"), ([thought], "")]:
            body["candidates"][0]["content"]["parts"] = parts
            assert (await model.complete(PROMPT)).text == text


@pytest.mark.parametrize(
    ("dialect", "response"),
    [
        ("gemini", Response(200, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})),
        ("azure", Response(400, {"error": {"code": "content_filter", "message": "no"}})),
        ("openai", Response(400, {"error": {"code": "invalid_prompt", "message": "no"}})),
        ("openai", Response(200, {"error": {"code": "bio_policy", "message": "no"}})),
        ("openrouter", Response(403, {"error": {"code": 403, "metadata": {"reasons": ["x"]}}})),
    ],
    indirect=["dialect"],
)
async def test_a_blocked_prompt_is_a_filtered_reply(dialect, server, response):
    server.respond = in_turn(response)
    assert (await ask(f"{dialect.name},patience=0.01")).finish == "filtered"


@only("compatible")
async def test_odd_replies_of_compatible_servers_are_read(dialect, server):
    code = 'TAG = "<think>" + x + "</think>"'
    cases = [
        ([], ""),
        ([{"message": {"content": "half \ud83d"}}], "half ?"),
        ([{"message": {"role": "assistant", "content": None, "reasoning_content": "hm"}}], ""),
        ([{"message": {"role": "assistant", "content": code}}], code),
        ([{"message": {"content": [{"type": "text", "text": text} for text in "ab"]}}], "ab"),
    ]
    async with opened(f"{dialect.name},patience=0.01") as model:
        for choices, text in cases:
            server.respond = in_turn(Response(200, {"choices": choices}))
            assert (await model.complete(PROMPT)).text == text


@only("openai")
async def test_exhausted_credit_is_not_mistaken_for_a_rate_limit(dialect, server):
    server.respond = in_turn(Response(429, {"error": {"code": "insufficient_quota"}}))
    with pytest.raises(ModelRefused, match="credit"):
        await ask(dialect.name)


@only("compatible", "anthropic", "gemini", "bedrock")
async def test_128_calls_are_in_flight_at_once(dialect, server):
    everyone = threading.Barrier(128, timeout=120)

    def respond(_):
        everyone.wait()
        return dialect.ok(GOOD)

    server.respond = respond
    async with opened(dialect.name, concurrency=128) as model:
        replies = await asyncio.gather(*(model.complete(PROMPT) for _ in range(128)))
    assert {reply.text for reply in replies} == {GOOD.text}


@only("azure")
async def test_azure_takes_a_dated_api_version(dialect, server, monkeypatch):
    await ask(dialect.name)
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    await ask(dialect.name)
    assert [request.path for request in server.requests] == [
        "/openai/v1/chat/completions",
        "/openai/deployments/gpt-4.1/chat/completions?api-version=2024-10-21",
    ]
    assert server.requests[1].headers["api-key"] == "secret-AZURE_OPENAI_API_KEY"


async def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, "cladist.llm.sdks.bedrock", raising=False)
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    with pytest.raises(InputError, match=r"the extra bedrock.*pip install"):
        await ask("bedrock:any")


@only("compatible")
async def test_token_counts_may_come_as_text(dialect, server):
    reply = dialect.ok(GOOD)
    reply.body["usage"] = {"prompt_tokens": "12", "completion_tokens": "5"}
    server.respond = in_turn(reply)
    reply = await ask(dialect.name)
    assert (reply.input_tokens, reply.output_tokens, len(server.requests)) == (12, 5, 1)
