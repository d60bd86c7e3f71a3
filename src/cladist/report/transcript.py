"""An agent's attempt, step by step."""

import json
from typing import Any

from cladist.core.attempts import AGENT
from cladist.core.models import Call
from cladist.store.experiment_store import ExperimentStore


def arguments_text(arguments: str) -> str:
    """Spell a tool call's arguments for people, with their line ends. Malformed ones stay."""
    try:
        values = json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments
    if not isinstance(values, dict):
        return arguments
    return "\n".join(f"{name}: {value}" for name, value in values.items())


def transcript_of(records: ExperimentStore, number: int) -> dict[str, Any] | None:
    """Return the attempt that made a program, or that has this number, if it was an agent's."""
    plan = records.history.entry(number).plan
    attempt = number if plan.made_in is None else plan.made_in
    log = records.steps.of(attempt) if plan.proposer == AGENT else []
    if not log or not isinstance(first := log[0], Call):
        return None
    steps: list[dict[str, Any]] = []
    for step in log:
        if isinstance(step, Call):
            reply = step.reply
            calls = [{"tool": it.name, "arguments": it.arguments} for it in reply.tool_calls]
            usage = {"tokens": reply.input_tokens + reply.output_tokens, "cost_usd": reply.cost_usd}
            steps.append({"kind": "reply", "text": reply.text, "calls": calls, **usage})
        else:
            result = {"tool": step.result.name, "text": step.result.text}
            more = {
                "failed": step.result.failed,
                "files": list(step.files),
                "program": step.program,
            }
            steps.append({"kind": "result", **result, **more})
    return {
        "attempt": attempt,
        "model": first.model,
        "cost_usd": records.history.entry(attempt).cost_usd,
        "prompt": first.prompt.text,
        "steps": steps,
    }
