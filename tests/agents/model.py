"""A scripted model that calls tools, in the dialects of our SDKs and of the coding agents."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

from cladist.core.models import Reply
from tests.llm.dialects import anthropic_body, google_body, responses_body
from tests.llm.server import EVENT_STREAM, Response, chat_completion, http_server

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50
_ids = count()


@dataclass(frozen=True)
class Turn:
    results: list
    """What the tool calls of this conversation have given."""
    tools: list
    text: str
    """The whole request."""


def call(name, /, **arguments):
    return name, arguments


def following(*replies, last="Done."):
    """Return a script that gives these replies in each conversation. One is a list of calls."""

    def script(turn):
        done = 0
        for reply in replies:
            if done == len(turn.results):
                return reply
            done += len(reply)
        return last

    return script


@contextmanager
def tool_model(script):
    """``script(turn)`` gives a text, a list of calls, or a ``Response``."""

    def respond(request):
        dialect = next((it for end, it in _DIALECTS.items() if end in request.path), None)
        if dialect is None or "count" in request.path:
            return Response(404, {})
        read, write = dialect
        results, tools = read(request.body)
        turn = Turn([*map(_without_remarks, results)], tools, json.dumps(request.body))
        server.turns.append(turn)
        answer = script(turn)
        if isinstance(answer, Response):
            return answer
        calls = [] if isinstance(answer, str) else answer
        named = [
            (f"c{next(_ids)}", next((it for it in tools if _is_ours(it, name)), name), arguments)
            for name, arguments in calls
        ]
        reply = Reply("" if calls else answer, "stop", INPUT_TOKENS, OUTPUT_TOKENS)
        return write(request.body, reply, named)

    with http_server(respond) as server:
        server.turns = []
        yield server


def _is_ours(offered, name):
    return "cladist" in offered and offered.endswith((f"_{name}", f".{name}"))


def _text(result):
    return result if isinstance(result, str) else json.dumps(result)


def _without_remarks(result):
    return _text(result).partition("\n\n[This attempt is")[0]


def _events(events):
    text = "".join(f"data: {it if it == '[DONE]' else json.dumps(it)}\n\n" for it in events)
    return Response(200, text.encode(), EVENT_STREAM)


def _read_chat(body):
    results = [it["content"] for it in body["messages"] if it["role"] == "tool"]
    return results, [it["function"]["name"] for it in body.get("tools", ())]


def _write_chat(body, reply, calls):
    answer = chat_completion(reply)
    choice = answer["choices"][0]
    if calls:
        choice["finish_reason"] = "tool_calls"
        choice["message"]["tool_calls"] = [
            {
                "index": at,
                "id": id,
                "type": "function",
                "function": {"name": name, "arguments": _text(it)},
            }
            for at, (id, name, it) in enumerate(calls)
        ]
    if not body.get("stream"):
        return Response(200, answer)
    choice["delta"] = choice.pop("message")
    return _events([answer, "[DONE]"])


def _read_claude(body):
    blocks = [it for each in body["messages"] for it in each["content"] if isinstance(it, dict)]
    results = [it["content"] for it in blocks if it["type"] == "tool_result"]
    return results, [it["name"] for it in body.get("tools", ())]


def _write_claude(body, reply, calls):
    answer = anthropic_body(reply) | {"id": f"m{next(_ids)}", "model": body["model"]}
    if calls:
        blocks = [
            {"type": "tool_use", "id": id, "name": name, "input": it} for id, name, it in calls
        ]
        answer |= {"content": blocks, "stop_reason": "tool_use"}
    return Response(200, answer)


def _read_responses(body):
    results = [it["output"] for it in body["input"] if it.get("type") == "function_call_output"]
    groups = [
        *body.get("tools", ()),
        *(it for each in body["input"] for it in each.get("tools", ())),
    ]
    tools = [
        ".".join(filter(None, [group.get("name", group["type"]), it.get("name")]))
        for group in groups
        for it in group.get("tools", [{}])
    ]
    return results, tools


def _write_responses(body, reply, calls):
    answer = responses_body(reply)
    for id, name, arguments in calls:
        space, _, name = name.rpartition(".")
        item = {"type": "function_call", "call_id": id, "name": name, "arguments": _text(arguments)}
        answer["output"].append(item | ({"namespace": space} if space else {}))
    items = [{"type": "response.output_item.done", "item": it} for it in answer["output"]]
    ends = [{"type": f"response.{it}", "response": answer} for it in ("created", "completed")]
    return _events([ends[0], *items, ends[1]])


def _read_gemini(body):
    parts = [it for each in body["contents"] for it in each["parts"]]
    results = [it["functionResponse"]["response"] for it in parts if "functionResponse" in it]
    groups = body.get("tools", ())
    return results, [it["name"] for each in groups for it in each.get("functionDeclarations", ())]


def _write_gemini(body, reply, calls):
    answer = google_body(reply)
    answer["usageMetadata"]["totalTokenCount"] = INPUT_TOKENS + OUTPUT_TOKENS
    if calls:
        parts = [{"functionCall": {"name": name, "args": it}} for _, name, it in calls]
        answer["candidates"][0]["content"] = {"role": "model", "parts": parts}
    return _events([answer])


_DIALECTS = {
    "/chat/completions": (_read_chat, _write_chat),
    "/messages": (_read_claude, _write_claude),
    "/responses": (_read_responses, _write_responses),
    ":streamGenerateContent": (_read_gemini, _write_gemini),
}
