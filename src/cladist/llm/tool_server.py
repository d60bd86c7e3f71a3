"""The MCP server. It offers tools to the coding agents that we start, and to a user's own."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from typing import Any

import uvicorn
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from cladist.core.models import Tool

_PROGRESS_S = 5.0
_MOST_BYTES = 64 * 2**20


@dataclass(frozen=True, slots=True)
class ToolAnswer:
    text: str
    failed: bool = False
    data: Mapping[str, Any] | None = None
    """The same as JSON, for a client that is a program."""


CallTool = Callable[[str, dict[str, Any]], Awaitable[ToolAnswer]]


def tool_server(tools: Sequence[Tool], call: CallTool, instructions: str | None = None) -> Server:
    """Return a server that reports progress for as long as a call lasts."""
    listed = [
        types.Tool(name=it.name, description=it.description, input_schema=dict(it.parameters))
        for it in tools
    ]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        context: ServerRequestContext, request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        progress = asyncio.create_task(_report_progress(context, request.name))
        try:
            answer = await call(request.name, request.arguments or {})
        finally:
            progress.cancel()
        return types.CallToolResult(
            content=[types.TextContent(text=answer.text.encode(errors="replace").decode())],
            structured_content=answer.data,
            is_error=answer.failed,
        )

    return Server(
        "cladist",
        version=version("cladist"),
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _report_progress(context: ServerRequestContext, name: str) -> None:
    for step in count(1):
        await asyncio.sleep(_PROGRESS_S)
        seconds = step * _PROGRESS_S
        await context.session.report_progress(seconds, None, f"{name} has run for {seconds:g} s")


async def serve_stdio(server: Server) -> None:
    """Serve until the client closes our input."""
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


class _Embedded(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they belong to the run


@asynccontextmanager
async def serve_on_loopback(server: Server) -> AsyncIterator[str]:
    """Give a URL that only its holder can guess."""
    path = f"/{secrets.token_urlsafe(24)}"
    app = server.streamable_http_app(
        streamable_http_path=path, stateless_http=True, max_request_body_size=_MOST_BYTES
    )
    config = uvicorn.Config(app, log_config=None, log_level="critical", timeout_graceful_shutdown=1)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        http = _Embedded(config)
        serving = asyncio.create_task(http.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
        finally:
            http.should_exit = True
            await serving
