"""Between our prompts and replies, and pydantic-ai's messages."""

import json
from itertools import groupby

from pydantic import TypeAdapter
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from cladist.core.models import Prompt, Reply, ToolCall, ToolResult

_RESPONSE = TypeAdapter(ModelResponse)


def to_messages(prompt: Prompt) -> list[ModelMessage]:
    """Return the conversation. The results of parallel tool calls share one message."""
    messages: list[ModelMessage] = []
    for is_reply, group in groupby(prompt.turns, lambda turn: isinstance(turn, Reply)):
        turns = list(group)
        if is_reply:
            messages += [_response(turn) for turn in turns if isinstance(turn, Reply)]
        else:
            parts = [_request_part(turn) for turn in turns if not isinstance(turn, Reply)]
            messages.append(ModelRequest(parts, instructions=prompt.system or None))
    return messages


def to_parameters(prompt: Prompt) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=dict(tool.parameters),
            strict=False,
        )
        for tool in prompt.tools
    ]
    return ModelRequestParameters(function_tools=tools)


def text_of(response: ModelResponse) -> str:
    """Join the pieces of each message as they are, and start each message on a new line."""
    parts = [part for part in response.parts if isinstance(part, TextPart)]
    messages = groupby(parts, lambda part: (part.id, (part.provider_details or {}).get("phase")))
    return _whole("\n".join("".join(part.content for part in group) for _, group in messages))


def tool_calls_of(response: ModelResponse) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(
            part.tool_call_id,
            _whole(part.tool_name),
            _whole(part.args or "{}") if isinstance(part.args, str) else part.args_as_json_str(),
        )
        for part in response.tool_calls
    )


def serialize(response: ModelResponse) -> str:
    """Return the response as it must be sent back, signed reasoning included."""
    return _whole(json.dumps(_RESPONSE.dump_python(response, mode="json"), ensure_ascii=False))


def _response(reply: Reply) -> ModelResponse:
    if reply.raw and (reply.text.strip() or reply.tool_calls):
        return _RESPONSE.validate_json(reply.raw)
    calls = [ToolCallPart(call.name, call.arguments, call.id) for call in reply.tool_calls]
    if reply.text.strip():
        return ModelResponse([TextPart(reply.text), *calls])
    # Providers refuse an empty turn, which is what the repair of an empty reply would hold.
    return ModelResponse(calls) if calls else ModelResponse([TextPart("(no reply)")])


def _request_part(turn: str | ToolResult) -> ModelRequestPart:
    if isinstance(turn, str):
        return UserPromptPart(_whole(turn))
    text = _whole(turn.text) if turn.text.strip() else "(no output)"
    return ToolReturnPart(
        turn.name, text, turn.call_id, outcome="failed" if turn.failed else "success"
    )


def _whole(text: str) -> str:
    return text.encode(errors="replace").decode()  # JSON can hold half a surrogate pair.
