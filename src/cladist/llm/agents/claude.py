"""Claude Code."""

import json

from cladist.llm.agents.program import (
    SERVER,
    TOOL_TIMEOUT_S,
    AgentProgram,
    AgentStart,
    Event,
    Invocation,
    Report,
)
from cladist.llm.prices import TokenCounts

_PREFIX = f"mcp__{SERVER}__"
_OTHER_LOGINS = ("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")


class Claude(AgentProgram):
    title = "Claude Code"
    package = "@anthropic-ai/claude-code"
    login = "claude auth login"
    price_list = "anthropic"
    state = (".claude", ".claude.json")
    reports_each_reply = announces_calls = True

    def __init__(self) -> None:
        self._model: str | None = None
        self._usage: dict[str, int] = {}
        self._counted: set[str] = set()

    def invocation(self, start: AgentStart) -> Invocation:
        servers = {SERVER: {"type": "http", "url": start.tools_url}} if start.tools_url else {}
        arguments = [
            *("--print", "--verbose", "--output-format=stream-json", "--include-partial-messages"),
            *("--tools=", "--permission-mode=dontAsk", f"--allowedTools=mcp__{SERVER}"),
            *("--restricted", "--disable-slash-commands", "--no-session-persistence"),
            *("--system-prompt-file", start.write("system.md", start.system)),
            "--strict-mcp-config",
            f"--mcp-config={start.write('mcp.json', json.dumps({'mcpServers': servers}))}",
            *([f"--model={start.model}"] if start.model else []),
            *([f"--effort={start.effort}"] if start.effort else []),
        ]
        env: dict[str, str | None] = {
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or @PATH in a prompt would send that file
            "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "CLAUDE_CODE_MAX_RETRIES": "2",
            "ENABLE_TOOL_SEARCH": "false",
            "MCP_TOOL_TIMEOUT": str(1000 * TOOL_TIMEOUT_S),
            "CLAUDECODE": None,
        }
        if start.key:
            arguments.append("--bare")
            env |= dict.fromkeys((*_OTHER_LOGINS, *_CLOUDS))
            env |= {"ANTHROPIC_API_KEY": start.key, "CLAUDE_CONFIG_DIR": str(start.folder / "home")}
        if start.base_url:
            env["ANTHROPIC_BASE_URL"] = start.base_url.removesuffix("/v1")
        return Invocation(arguments, env, start.request)

    def read(self, event: Event, report: Report) -> None:
        match event:
            case {"event": {"type": "message_start", "message": message}}:
                self._model, self._usage = message.get("model"), message.get("usage") or {}
                self._counted.add(message.get("id"))
                report.is_streaming = True
            case {"event": {"type": "message_delta"} as delta}:
                later = {name: it for name, it in (delta.get("usage") or {}).items() if it}
                report.tokens.append((self._model, _counts(self._usage | later)))
                report.is_streaming = False
            case {"type": "assistant", "error": _}:
                report.is_streaming = False
            case {"type": "assistant", "message": message}:
                report.text += "".join(block.get("text", "") for block in message["content"])
                report.calls += [
                    (block["name"].removeprefix(_PREFIX), block["input"])
                    for block in message["content"]
                    if block["type"] == "tool_use" and block["name"].startswith(_PREFIX)
                ]
                if message.get("id") not in self._counted:  # it did not come as a stream
                    self._counted.add(message.get("id"))
                    report.tokens.append((message.get("model"), _counts(message["usage"])))
                    report.is_streaming = False
            case {"type": "result", "is_error": True}:
                report.error = event.get("result") or str(event.get("errors") or event["subtype"])


def _counts(usage: dict[str, int]) -> TokenCounts:
    read, written = (usage.get(f"cache_{it}_input_tokens") or 0 for it in ("read", "creation"))
    fresh = usage.get("input_tokens") or 0
    return TokenCounts(fresh + read + written, usage.get("output_tokens") or 0, read, written)
