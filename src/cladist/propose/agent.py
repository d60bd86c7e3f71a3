"""The proposer that lets a model work with tools, in a conversation of its own."""

import time
from contextlib import suppress
from dataclasses import replace
from random import Random

from cladist.core.attempts import Advice, Brief, Proposal, Rejected
from cladist.core.errors import EditError, OutOfCalls, PromptTooLong, ToolsRefused
from cladist.core.models import Call, Prompt, Reply
from cladist.core.protocols import Attempt
from cladist.core.task import Task
from cladist.propose.agent_prompt import AgentPrompts
from cladist.propose.agent_tools import AgentTools
from cladist.propose.model_edit import EditProposer, read_edit
from cladist.propose.prompt_parts import tokens

_USUAL_CONTEXT_TOKENS = 128_000
_NEARLY = 0.8
_CONTEXT_SHARE = 0.85
"""The rest of the context is for one more turn."""
_LAST_WORDS = "[This attempt is nearly over. Evaluate your best version now, and finish.]"
_OVER = "[This attempt is over. Reply with one word, and call no tool.]"


class AgentProposer:
    def __init__(self, task: Task, edits: EditProposer) -> None:
        self._task = task
        self._edits = edits
        self._prompts = AgentPrompts(task)

    async def propose(
        self, brief: Brief, ask: Attempt, rng: Random
    ) -> Proposal | Rejected | Advice:
        stored = ask.upcoming
        if not (stored.prompt.tools if isinstance(stored, Call) else ask.model.takes_tools):
            return await self._edits.propose(brief, ask, rng)
        if isinstance(stored, Call):  # the run has gone on since, and the conversation must not
            prompt = stored.prompt
        else:
            prompt = self._prompts.opening(brief, await ask.programs(), rng)
        tools = AgentTools(self._task, brief, ask)
        try:
            ask.report("thinking")
            first = await ask(prompt, "agent")
        except ToolsRefused:
            return await self._edits.propose(brief, ask, rng)
        replies = [first]
        try:
            with suppress(OutOfCalls, PromptTooLong, ToolsRefused):
                await self._converse(prompt, replies, ask, tools)
        finally:
            await ask.hang_up(replies[-1])
        return await conclude(brief, ask, tools, replies[-1])

    async def _converse(
        self, prompt: Prompt, replies: list[Reply], ask: Attempt, tools: AgentTools
    ) -> None:
        """Answer tool calls, and add to the replies, until one has none or a limit is reached."""
        limits, started = self._task.settings.agent, time.monotonic()
        context_tokens = _CONTEXT_SHARE * (ask.model.context_tokens or _USUAL_CONTEXT_TOKENS)
        spent_tokens, is_over = 0, False
        while (reply := replies[-1]).tool_calls and not is_over:
            size = reply.input_tokens + reply.output_tokens or tokens(prompt.text)
            spent_tokens += size
            used = max(
                spent_tokens / limits.tokens,
                size / context_tokens,
                (time.monotonic() - started) / limits.duration,
            )
            is_late = used >= _NEARLY or len(replies) >= limits.turns - 2 or not ask.can_call(3)
            *results, last = [
                await tools.use(call, _LAST_WORDS * (is_late and call is reply.tool_calls[-1]))
                for call in reply.tool_calls
            ]
            size += sum(tokens(result.text) for result in (*results, last))
            is_over = ask.upcoming is None and (
                max(used, size / context_tokens) >= 1
                or len(replies) >= limits.turns
                or tools.evaluations >= limits.evaluations
                or not ask.has_room
                or not ask.can_call(1 + ask.model.reports_late)
            )
            if is_over and not ask.model.reports_late:
                return
            last = replace(last, text=f"{last.text}\n\n{_OVER}") if is_over else last
            prompt = replace(prompt, turns=(*prompt.turns, reply, *results, last))
            ask.report("thinking")
            replies.append(await ask(prompt, "agent"))


async def conclude(
    brief: Brief, ask: Attempt, tools: AgentTools, last: Reply
) -> Proposal | Rejected | Advice:
    """End an attempt. An edit in its last reply, or one that it never evaluated, is a program."""
    files, refused = dict(brief.parent.files), None
    try:
        files = tools.program()
    except EditError as error:
        refused = Rejected(error.reason, str(error))
    result = read_edit(files, last)
    if isinstance(result, Rejected) or last.tool_calls:
        refused = refused or (result if isinstance(result, Rejected) else None)
        result = Proposal(files, result.description or "The agent's last version")
    is_new = ask.has_room and not tools.is_evaluated(result.files)
    if not (tools.evaluations or tools.advice.notes):
        return result if is_new else refused or Rejected("no_change", "The agent changed nothing.")
    if is_new:
        ask.report("evaluate its last version")
        await ask.evaluate(result, tools.parent_of(result.files))
    return tools.advice
