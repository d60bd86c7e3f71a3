"""Makes a coding agent look like a model: each of its tool calls is a reply to a conversation."""

import asyncio
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from cladist.core.errors import InputError, ModelOutage, ModelRefused, PromptTooLong
from cladist.core.models import Prompt, Quote, Reply, ToolCall, ToolResult
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.llm.agents.claude import Claude
from cladist.llm.agents.codex import Codex
from cladist.llm.agents.gemini import Gemini
from cladist.llm.agents.opencode import OpenCode
from cladist.llm.agents.process import AgentProcess
from cladist.llm.agents.program import NO_KEY, AgentProgram, AgentStart, Report
from cladist.llm.prices import Pricing, TokenCounts, most_tokens
from cladist.llm.providers import read_variable
from cladist.llm.retry import TransientError

PROGRAMS: dict[str, type[AgentProgram]] = {
    "claude": Claude,
    "codex": Codex,
    "gemini": Gemini,
    "opencode": OpenCode,
}
_SIGNED_OUT = re.compile(
    r"\b401\b|unauthori[sz]ed|/login|log ?in\b|logged (in|out)|sign in|authenticat|auth method"
    r"|(invalid|incorrect|missing) (x-)?api.key|api.key (is )?(not valid|missing)"
    r"|token.{,20}expired",
    re.IGNORECASE,
)
_USED_UP = re.compile(
    r"usage.limit|(hit|reached) your.{,20} limit|limit reached|credit balance|out of credits"
    r"|insufficient.(quota|balance|credits)|quota.?(exceeded|error)|(exhausted|exceeded) your",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(r"prompt is too long|context (window|length)", re.IGNORECASE)
_NO_SUCH_MODEL = re.compile(r"\b404\b|model.{,80}(not (be )?found|not exist|not supported)", re.I)
_GO_ON = "Above is this attempt so far. Your files are as it left them. Go on from there."


class AgentSender:
    """A ``Sender``. A conversation whose process has gone is told to a new one as text."""

    takes_tools = True
    context_tokens = 1_000_000  # they shorten a long conversation themselves

    def __init__(self, spec: ModelSpec, settings: Settings, closed: Sequence[Path]) -> None:
        """Raise ``InputError`` if the agent cannot be used as given."""
        self._spec, self._settings, self._closed = spec, settings, closed
        self._kind = kind = _program_of(spec)
        executable = shutil.which(spec.target.lower())
        if executable is None:
            raise InputError(
                f"{spec.name} needs {kind.title}, and there is no `{spec.target.lower()}` on the "
                f"PATH. Install it with: npm install -g {kind.package}"
            )
        self._executable = str(Path(executable).absolute())
        self._key = read_variable(spec.key_env) if spec.key_env else spec.base_url and NO_KEY
        if spec.key_env and not self._key:
            raise InputError(
                f"{spec.name} needs a key: set the environment variable {spec.key_env}."
            )
        self._pricing = self._pricing_of(None)
        self._waiting: dict[str, AgentProcess] = {}
        """The running agents, by the id of a call that each waits on."""
        self._unreported: dict[AgentProcess, list[TokenCounts]] = {}
        self.reports_late = not kind.reports_each_reply

    def cost_obstacle(self) -> str | None:
        """Say why no cost limit can hold."""
        if self.reports_late:
            return (
                f"{self._kind.title} reports a call's tokens only after it has made the next. "
                "Use its model directly"
            )
        if self._pricing.quote(1, None) is None:
            return (
                "it needs a price. Give the model's full name with model=NAME, "
                "or add input_price=USD,output_price=USD (per million tokens)"
            )
        return None

    def quote(self, prompt: Prompt) -> Quote | None:
        return self._pricing.quote(most_tokens(prompt), None)

    async def send(self, prompt: Prompt, output_tokens: int | None) -> Reply:
        results = _last_results(prompt)
        known = self._waiting.pop(results[0].call_id, None) if results else None
        agent = known or AgentProcess(self._kind())
        try:
            if known is None:
                start = partial(self._start, prompt)
                await agent.start(self._executable, prompt.tools, start, self._closed)
            for result in results:
                agent.answer(result)
            calls = await agent.next_calls()
        except BaseException:
            self._unreported.pop(agent, None)
            await agent.close()
            raise
        report = agent.take_report()
        self._note_unreported(agent, prompt, report, calls)
        if calls:
            self._waiting[calls[0].id] = agent
            return self._reply(report, calls)
        await agent.close()
        report.tokens += [(None, each) for each in self._unreported.pop(agent)]
        if report.error:
            raise self._failure(report.error, self._reply(report))
        return self._reply(report)

    async def hang_up(self, reply: Reply) -> Reply | None:
        agent = self._waiting.pop(reply.tool_calls[0].id, None) if reply.tool_calls else None
        if agent is None:
            return None
        await agent.close()
        report = agent.take_report()
        report.tokens += [(None, each) for each in self._unreported.pop(agent)]
        return self._reply(report) if report.tokens else None

    async def aclose(self) -> None:
        await asyncio.gather(*(agent.close() for agent in self._waiting.values()))

    def _note_unreported(
        self, agent: AgentProcess, prompt: Prompt, report: Report, calls: Sequence[ToolCall]
    ) -> None:
        """Keep estimates of the replies so far, in case the agent never reports them."""
        estimates = self._unreported.setdefault(agent, [])
        if report.tokens:
            estimates.clear()
        elif self.reports_late and (calls or not report.error):
            said = "".join([report.text, *(call.arguments for call in calls)])
            guess = TokenCounts.estimate(prompt.text, said)
            cached = min(estimates[-1].input, guess.input) if estimates else 0
            estimates.append(replace(guess, cache_read=cached))

    def _start(self, prompt: Prompt, folder: Path, tools_url: str | None) -> AgentStart:
        spec, request = self._spec, Prompt("", prompt.turns).text.strip()
        if _last_results(prompt):
            request += f"\n\n{_GO_ON}"
        options = spec.model, spec.reasoning_effort, spec.base_url, self._key
        return AgentStart(prompt.system, request, folder, tools_url, *options)

    def _pricing_of(self, reported: str | None) -> Pricing:
        model, price_list = reported or self._spec.model, self._kind.price_list
        return Pricing(
            self._spec, self._settings, (model, price_list) if model and price_list else None
        )

    def _reply(self, report: Report, calls: Sequence[ToolCall] = ()) -> Reply:
        counts = [each for _, each in report.tokens]
        costs = [self._cost_usd(*each) for each in report.tokens]
        known = [cost for cost in costs if cost is not None]
        return Reply(
            report.text,
            "stop",
            sum(each.input for each in counts),
            sum(each.output for each in counts),
            sum(each.cache_read for each in counts),
            sum(known) if len(known) == len(costs) else report.cost_usd,
            tuple(calls),
        )

    def _cost_usd(self, model: str | None, counts: TokenCounts) -> float | None:
        cost = self._pricing_of(model).cost_usd(counts)
        return self._pricing.cost_usd(counts) if cost is None else cost

    def _failure(self, said: str, used: Reply) -> Exception:
        kind, name, said = self._kind, self._spec.name, " ".join(said.split())[:600]
        if _USED_UP.search(said):
            cure = "Resume when it has been renewed, or with another --model."
            return ModelOutage(f"{name} has used up its subscription or credit: {said}\n{cure}")
        if _SIGNED_OUT.search(said):
            key_env = self._spec.key_env
            cure = f"Check the key in {key_env}" if key_env else f"Sign in with `{kind.login}`"
            return ModelOutage(f"{kind.title} is not signed in: {said}\n{cure}, and resume.")
        if _TOO_LONG.search(said):
            return PromptTooLong(f"{name} finds the prompt too long: {said}")
        if _NO_SUCH_MODEL.search(said):
            return ModelRefused(f"{name} does not know its model: {said}\nCheck model=NAME.")
        return TransientError(said, billed=bool(used.input_tokens))


def _program_of(spec: ModelSpec) -> type[AgentProgram]:
    if (kind := PROGRAMS.get(spec.target.lower())) is None:
        known = ", ".join(f"agent:{name}" for name in PROGRAMS)
        raise InputError(f"Unknown coding agent {spec.name!r}. These are known: {known}.")
    for name in ("temperature", "max_output_tokens"):
        if getattr(spec, name) is not None:
            raise InputError(f"{name} has no effect on {spec.name}. Remove it.")
    return kind


def _last_results(prompt: Prompt) -> list[ToolResult]:
    last = takewhile(lambda turn: isinstance(turn, ToolResult), reversed(prompt.turns))
    return [turn for turn in last if isinstance(turn, ToolResult)][::-1]
