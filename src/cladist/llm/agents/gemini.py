"""Google's Gemini CLI."""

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

_POLICY = f"""\
[[rule]]
toolName = "*"
mcpName = "{SERVER}"
decision = "allow"
priority = 999
"""


class Gemini(AgentProgram):
    title = "Gemini CLI"
    package = "@google/gemini-cli"
    login = "gemini"
    price_list = "google"
    state = (".gemini",)

    def invocation(self, start: AgentStart) -> Invocation:
        server = {"httpUrl": start.tools_url, "trust": True, "timeout": 1000 * TOOL_TIMEOUT_S}
        settings = {
            "mcpServers": {SERVER: server} if start.tools_url else {},
            "tools": {"core": []},
            "hooksConfig": {"enabled": False},
            "skills": {"enabled": False},
            "model": {"disableLoopDetection": True},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"maxAttempts": 3},
        }
        start.write(".gemini/settings.json", json.dumps(settings))
        # In a request, it would take each @name for a file to send.
        everything = start.write("system.md", f"{start.system}\n\n{start.request}")
        env: dict[str, str | None] = {
            "GEMINI_SYSTEM_MD": everything,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "NO_BROWSER": "true",
        }
        if start.key:
            auth = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
            start.write("home/.gemini/settings.json", json.dumps(auth))
            env |= {"GEMINI_CLI_HOME": str(start.folder / "home"), "GEMINI_API_KEY": start.key}
        if start.base_url:
            root = start.base_url.removesuffix("/v1beta").removesuffix("/v1")
            env["GOOGLE_GEMINI_BASE_URL"] = root
        arguments = [
            *("--output-format=stream-json", "--extensions=none", "--skip-trust"),
            f"--allowed-mcp-server-names={SERVER}",
            f"--policy={start.write('policy.toml', _POLICY)}",
            *([f"--model={start.model}"] if start.model else []),
            "--prompt=Do what your instructions ask.",
        ]
        return Invocation(arguments, env, "")

    def read(self, event: Event, report: Report) -> None:
        match event:
            case {"type": "message", "role": "assistant", "content": text}:
                report.text += text
            case {"type": "result"}:
                for model, used in (event.get("stats") or {}).get("models", {}).items():
                    prompt = used["input_tokens"]
                    # Only the total holds the model's thoughts.
                    output = max(used["output_tokens"], used["total_tokens"] - prompt)
                    report.tokens.append((model, TokenCounts(prompt, output, used["cached"])))
                if event.get("status") == "error":
                    report.error = (event.get("error") or {}).get("message", "no message")
