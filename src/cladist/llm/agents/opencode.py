"""OpenCode."""

import json
from typing import Any

from cladist.core.errors import InputError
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
_OFF = ("AUTOUPDATE", "CLAUDE_CODE", "EXTERNAL_SKILLS", "LSP_DOWNLOAD", "PROJECT_CONFIG")


class OpenCode(AgentProgram):
    title = "OpenCode"
    package = "opencode-ai"
    login = "opencode auth login"
    price_list = None
    state = tuple(f"{it}/opencode" for it in (".config", ".cache", ".local/share", ".local/state"))

    def invocation(self, start: AgentStart) -> Invocation:
        agent = {
            "mode": "primary",
            "prompt": f"{{file:{start.write('system.md', start.system)}}}",
            "permission": {"*": "deny", f"{SERVER}_*": "allow"},
        }
        config: dict[str, Any] = {"agent": {SERVER: agent}, "share": "disabled", "snapshot": False}
        if start.tools_url:
            server = {"type": "remote", "url": start.tools_url, "oauth": False}
            config["mcp"] = {SERVER: server | {"timeout": 1000 * TOOL_TIMEOUT_S}}
        env = {f"OPENCODE_DISABLE_{name}": "1" for name in _OFF}
        model = start.model
        if start.key:
            homes = ("CACHE", "CONFIG", "DATA", "STATE")
            env |= {f"XDG_{name}_HOME": str(start.folder / name.lower()) for name in homes}
            env[_KEY], options = start.key, {"apiKey": f"{{env:{_KEY}}}"}
            if start.base_url:
                name = model or "default"
                options["baseURL"], model = start.base_url, f"{SERVER}/{name}"
                own = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {name: {}}}
                config["provider"], env["OPENCODE_DISABLE_MODELS_FETCH"] = {SERVER: own}, "1"
            elif model and "/" in model:
                config["provider"] = {model.partition("/")[0]: {"options": options}}
            else:
                raise InputError(
                    "agent:opencode must know whose key it is. Add model=PROVIDER/NAME."
                )
        arguments = [
            *("run", "--pure", "--format=json", f"--agent={SERVER}", f"--title={SERVER}"),
            *([f"--model={model}"] if model else []),
            *([f"--variant={start.effort}"] if start.effort else []),
        ]
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config, ensure_ascii=False)
        return Invocation(arguments, env, start.request)

    def read(self, event: Event, report: Report) -> None:
        match event:
            case {"type": "text", "part": {"text": text}}:
                report.text += text
            case {"type": "step_finish", "part": {"tokens": used} as part}:
                read, written = used["cache"]["read"], used["cache"]["write"]
                output = used["output"] + used["reasoning"]
                counts = TokenCounts(used["input"] + read + written, output, read, written)
                report.tokens.append((None, counts))
                if part.get("cost"):
                    report.cost_usd = (report.cost_usd or 0) + part["cost"]
            case {"type": "error", "error": error}:
                data = error.get("data") or {}
                words = (data.get("statusCode"), data.get("message") or error.get("name"))
                report.error = " ".join(str(each) for each in words if each)
