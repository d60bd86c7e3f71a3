"""Conversations with tool calls, through each provider's real SDK."""

import base64
import json
from dataclasses import replace

import pytest

from cladist.core.errors import ModelRefused, ToolsRefused
from cladist.core.models import Prompt, Reply, Tool, ToolCall, ToolResult
from cladist.llm.providers import EXAMPLE_MODEL
from tests.llm.calls import PROMPT, ask, in_turn, opened
from tests.llm.dialects import GOOD, only
from tests.llm.server import Response

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
START = Prompt("the fixed part", ("the request",), (Tool("read_file", "Reads a file.", SCHEMA),))
SIGNATURE = base64.b64encode(b"signed reasoning!!").decode()
ARGUMENTS = [{"path": "a.py"}, {"path": "b.py"}]
CURRENT = {
    "openai:gpt-4.1": EXAMPLE_MODEL,
    "openrouter:openai/gpt-4.1": "openrouter:anthropic/claude-sonnet-4.5",
}


def calling(dialect, arguments=ARGUMENTS):
    """A reply with signed reasoning, then one tool call for each of the arguments."""
    body = dialect.body(replace(GOOD, text=""))
    calls = [(f"call_{n}", it) for n, it in enumerate(arguments)]
    as_text = [(id, it if isinstance(it, str) else json.dumps(it)) for id, it in calls]
    if "choices" in body:
        signed = {"type": "reasoning.text", "text": "hm", "signature": SIGNATURE}
        body["choices"][0]["finish_reason"] = "tool_calls"
        body["choices"][0]["message"] |= {
            **(
                {"reasoning_details": [signed]}
                if "provider" in body
                else {"reasoning_content": SIGNATURE}
            ),
            "tool_calls": [
                {"id": id, "type": "function", "function": {"name": "read_file", "arguments": it}}
                for id, it in as_text
            ],
        }
    elif "candidates" in body:
        parts = [{"functionCall": {"name": "read_file", "args": it}} for _, it in calls]
        parts[0]["thoughtSignature"] = SIGNATURE
        body["candidates"][0]["content"] = {"role": "model", "parts": parts}
    elif "stop_reason" in body:
        body["stop_reason"] = "tool_use"
        body["content"] = [
            {"type": "thinking", "thinking": "hm", "signature": SIGNATURE},
            *({"type": "tool_use", "id": id, "name": "read_file", "input": it} for id, it in calls),
        ]
    elif "stopReason" in body:
        body["stopReason"] = "tool_use"
        body["output"]["message"]["content"] = [
            {"reasoningContent": {"reasoningText": {"text": "hm", "signature": SIGNATURE}}},
            *({"toolUse": {"toolUseId": id, "name": "read_file", "input": it}} for id, it in calls),
        ]
    else:
        call = {"type": "function_call", "name": "read_file"}
        body["output"] = [
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE},
            *(call | {"id": f"fc_{id}", "call_id": id, "arguments": it} for id, it in as_text),
        ]
    return Response(200, body)


async def converse(dialect, server, arguments=ARGUMENTS, name=None):
    """Answer the calls, the last with a failure. A new client goes on, as after a resume."""
    name = name or CURRENT.get(dialect.name, dialect.name)
    server.respond = in_turn(calling(dialect, arguments), dialect.ok(GOOD))
    reply = await ask(name, START)
    results = [
        ToolResult(call.id, call.name, f"result {n}", failed=call is reply.tool_calls[-1])
        for n, call in enumerate(reply.tool_calls)
    ]
    last = await ask(name, replace(START, turns=(*START.turns, reply, *results, "go on")))
    assert (last.text, last.tool_calls) == (GOOD.text, ())
    return reply, server.requests[-1].body


async def test_parallel_calls_and_their_reasoning_are_sent_back(dialect, server):
    reply, body = await converse(dialect, server)
    assert [json.loads(call.arguments) for call in reply.tool_calls] == ARGUMENTS
    assert (reply.text, reply.finish, len({call.id for call in reply.tool_calls})) == (
        "",
        "stop",
        2,
    )
    assert "Reads a file." in json.dumps(body)
    turns = body.get("messages") or body.get("contents") or body["input"]
    sent = json.dumps(turns)
    order = ["the request", "a.py", "b.py", "result 0", "result 1", "go on"]
    assert sorted(order, key=sent.index) == order
    assert sent.count(SIGNATURE) == 1
    assert all(sent.count(call.id) >= 2 for call in reply.tool_calls)
    assert "\\u0000" not in sent


@only("anthropic", "bedrock")
async def test_claude_gets_its_reasoning_first_and_all_results_in_one_message(dialect, server):
    _, body = await converse(dialect, server, name=f"{dialect.name},reasoning_effort=low")
    _, said, results = body["messages"]
    assert SIGNATURE in json.dumps(said["content"][0])
    first, failed = map(json.dumps, results["content"][:2])
    assert '"is_error": true' in failed or '"status": "error"' in failed
    assert "result 0" in first


@only("gemini", "vertex")
async def test_gemini_gets_its_signature_on_the_first_call(dialect, server):
    _, body = await converse(dialect, server)
    said, results = body["contents"][1:3]
    assert [part.get("thoughtSignature") for part in said["parts"]] == [SIGNATURE, None]
    assert sum("functionResponse" in part for part in results["parts"]) == 2


@only("openai")
async def test_openai_stores_nothing_and_gets_its_encrypted_reasoning_back(dialect, server):
    _, body = await converse(dialect, server)
    assert [request.body["store"] for request in server.requests] == [False, False]
    assert "reasoning.encrypted_content" in body["include"]
    assert [it["encrypted_content"] for it in body["input"] if it.get("type") == "reasoning"] == [
        SIGNATURE
    ]
    assert body["prompt_cache_options"]["mode"] == "implicit"


@only("anthropic", "bedrock", "openrouter")
async def test_only_a_conversation_with_tools_is_cached_beyond_its_fixed_part(dialect, server):
    def caches_turns(body):
        return "cache_control" in body or "cache" in json.dumps(body["messages"][-1])

    assert caches_turns((await converse(dialect, server))[1])
    await ask(CURRENT.get(dialect.name, dialect.name))
    assert not caches_turns(server.requests[-1].body)
    assert "cache" in json.dumps(server.requests[-1].body)


@only("openai", "compatible", "openrouter", "anthropic")
@pytest.mark.parametrize("arguments", ['{"path": "a.p', "[1]", '{"path": "\ud83d'])
async def test_malformed_arguments_survive_the_round_trip(dialect, server, arguments):
    reply, body = await converse(dialect, server, [arguments])
    assert reply.tool_calls[0].arguments == arguments.replace("\ud83d", "?")
    assert "result 0" in json.dumps(body)
    # vLLM and Ollama refuse a history whose arguments are not a JSON object.
    for message in body.get("messages", ()):
        for call in message.get("tool_calls", ()):
            assert isinstance(json.loads(call["function"]["arguments"]), dict)


def function(arguments):
    return {"function": {"name": "read_file", "arguments": arguments}}


@only("compatible", "openrouter", "ollama")
@pytest.mark.parametrize(
    ("calls", "meant"),
    [
        ([{"id": "a", "type": "function"} | function({"path": None})], ['{"path": null}']),
        ([{"id": "a"} | function(None), {"id": "a"} | function("{}")], ["{}", "{}"]),
        ([function('{"path": "a"}'), None, {"id": 7} | function([1])], ['{"path": "a"}', "[1]"]),
        (function({"path": "a"})["function"], ['{"path": "a"}']),
        ([{"id": "a", "type": "function", "function": None}, "read_file"], ["{}", "{}"]),
    ],
)
async def test_a_misshapen_call_is_a_reply_and_is_paid_once(dialect, server, calls, meant):
    misshapen = calling(dialect)
    misshapen.body["choices"][0]["message"]["tool_calls"] = calls
    server.respond = in_turn(misshapen, dialect.ok(GOOD))
    reply = await ask(dialect.name, START)
    assert [call.arguments for call in reply.tool_calls] == meant
    results = [ToolResult(call.id, call.name, "result") for call in reply.tool_calls]
    await ask(dialect.name, replace(START, turns=(*START.turns, reply, *results)))
    _, again = server.requests
    said, *answers = again.body["messages"][2:]
    assert [it["id"] for it in said["tool_calls"]] == [it["tool_call_id"] for it in answers]
    assert len({it["tool_call_id"] for it in answers}) == len(meant)


@only("compatible")
@pytest.mark.parametrize(
    ("status", "message"),
    [(500, "error parsing tool call: raw='{'"), (400, "Failed to call a function.")],
)
async def test_a_call_that_the_server_cannot_parse_is_an_empty_reply(
    dialect, server, status, message
):
    server.respond = in_turn(dialect.error(status, message))
    reply = await ask(dialect.name, START)
    assert (reply.text, reply.tool_calls, len(server.requests)) == ("", (), 1)


@only("compatible")
async def test_an_outage_at_the_first_request_with_tools_does_not_rule_them_out(dialect, server):
    server.respond = in_turn(*[dialect.error(500, "down")] * 6, calling(dialect))
    async with opened(dialect.name) as model:
        for _ in range(2):
            with pytest.raises(ToolsRefused):
                await model.complete(START)
        assert (await model.complete(START)).tool_calls
        assert model.takes_tools


async def test_a_reply_that_was_stored_without_its_raw_form_can_be_sent(dialect, server):
    said = Reply("", tool_calls=(ToolCall("call_1", "read_file", '{"path": '),))
    turns = (*START.turns, said, ToolResult("call_1", "read_file", ""))
    await ask(dialect.name, replace(START, turns=turns))
    assert "(no output)" in json.dumps(server.requests[0].body)


@pytest.mark.parametrize(
    ("dialect", "status", "message"),
    [
        ("ollama", 400, "registry.ollama.ai/library/gemma3 does not support tools"),
        ("compatible", 400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
        ("compatible", 500, "tools param requires --jinja flag"),
        ("openrouter", 404, "No endpoints found that support tool use."),
        ("bedrock", 400, "This model doesn't support tool use."),
        ("gemini", 400, "Function calling is not enabled for models/gemma-3-27b-it"),
    ],
    indirect=["dialect"],
)
async def test_a_refusal_of_tools_is_an_error_of_its_own(dialect, server, status, message):
    server.respond = in_turn(dialect.error(400, "no such option"), dialect.error(status, message))
    async with opened(dialect.name) as model:
        with pytest.raises(ModelRefused, match="name and options"):
            await model.complete(START)
        assert model.takes_tools
        with pytest.raises(ToolsRefused):
            await model.complete(START)
        assert not model.takes_tools


async def test_a_command_takes_no_tools():
    async with opened("command:cat") as model:
        assert (model.takes_tools, model.context_tokens) == (False, None)
        with pytest.raises(ToolsRefused):
            await model.complete(START)


@only("openai", "anthropic", "compatible")
async def test_the_context_window_is_known_for_hosted_models(dialect, server):
    async with opened(dialect.name) as model:
        assert (
            (model.context_tokens or 0) >= 200_000
            if dialect.price_list
            else not model.context_tokens
        )
        assert (await model.complete(PROMPT)).raw is None
