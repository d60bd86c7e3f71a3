"""OpenAI's Codex."""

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

_KEY = "CLADIST_AGENT_KEY"
_FEATURES_OFF = """shell_tool unified_exec view_image multi_agent apps plugins hooks goals
    browser_use computer_use image_generation sleep_tool tool_suggest shell_snapshot
    daemon_auto_start unbounded_connection_retries"""


class Codex(AgentProgram):
    title = "Codex"
    package = "@openai/codex"
    login = "codex login"
    price_list = "openai"
    state = (".codex",)

    def invocation(self, start: AgentStart) -> Invocation:
        config: dict[str, object] = {
            "model_instructions_file": start.write("system.md", start.system),
            "web_search": "disabled",
            "project_doc_max_bytes": 0,
            "agents.enabled": False,
            "skills.include_instructions": False,
            "include_environment_context": False,
            "cli_auth_credentials_store": "auto",
            "model_reasoning_effort": start.effort,
            **{f"features.{name}": False for name in _FEATURES_OFF.split()},
        }
        if start.tools_url:
            server = {
                "url": start.tools_url,
                "required": True,
                "startup_timeout_sec": 120,
                "tool_timeout_sec": TOOL_TIMEOUT_S,
                "default_tools_approval_mode": "approve",
                "omit_tools_from": ["code_mode", "deferred"],  # or a model must search for them
            }
            config |= {f"mcp_servers.{SERVER}.{name}": it for name, it in server.items()}
        env = {}
        if start.key:
            (home := start.folder / "home").mkdir()
            env = {"CODEX_HOME": str(home), _KEY if start.base_url else "CODEX_API_KEY": start.key}
        if start.base_url:
            provider = {"name": SERVER, "base_url": start.base_url, "env_key": _KEY}
            config |= {f"model_providers.{SERVER}.{name}": it for name, it in provider.items()}
            config["model_provider"] = SERVER
        arguments = [
            *("exec", "--json", "--sandbox=read-only", "--skip-git-repo-check", "--ephemeral"),
            *("--ignore-user-config", "--ignore-rules"),
            *(
                f"--config={name}={json.dumps(it, ensure_ascii=False)}"
                for name, it in config.items()
                if it is not None
            ),
            *([f"--model={start.model}"] if start.model else []),
            "-",
        ]
        return Invocation(arguments, env, start.request)

    def read(self, event: Event, report: Report) -> None:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                report.text += text
            case {"type": "turn.completed", "usage": usage}:
                counts = (
                    usage.get(f"{it}_tokens", 0) for it in ("input", "output", "cached_input")
                )
                report.tokens.append((None, TokenCounts(*counts)))
            case {"type": "turn.failed", "error": {"message": message}}:
                report.error = message
