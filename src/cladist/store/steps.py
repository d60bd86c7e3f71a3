"""An attempt's log: every paid reply with its prompt and its cost, and every tool's result."""

import json
from dataclasses import asdict, astuple, replace
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from cladist.core.attempts import Step, ToolStep
from cladist.core.models import Call, Prompt, Reply, Tool, ToolCall, ToolResult, Turn
from cladist.store import rows, spending
from cladist.store.packing import pack, unpack
from cladist.store.schema import steps, texts
from cladist.store.scope import EXPERIMENT, NUMBER, Change, Scope

TOOL = "tool"
"""The purpose of a step that is no call."""
_STORED = sa.select(steps.c.step).where(
    steps.c.experiment == EXPERIMENT, steps.c.attempt == NUMBER, steps.c.step == sa.bindparam("s")
)


class Steps:
    """Ownership is not asked for here: a reply has been paid for either way."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._saved_systems: set[str] = set()

    def save_call(
        self,
        call: Call,
        step: int,
        *,
        kept: int = 0,
        waited_s: float = 0.0,
        reserved_usd: float | None = None,
    ) -> None:
        """Store a reply durably. The first ``kept`` turns of its prompt are earlier steps'."""
        prompt, reply = call.prompt, call.reply
        fixed = [prompt.system, *map(asdict, prompt.tools)] if prompt.tools else prompt.system
        system = sha256(json.dumps(fixed).encode()).hexdigest()[:16]
        turns = [*map(_encoded, prompt.turns[kept:]), _encoded(reply)]
        usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
        try:
            with self._scope.change() as change:
                self._save_system(change, system, fixed)
                self._insert(
                    change,
                    (call.attempt, step, call.purpose),
                    turns,
                    model=call.model,
                    system=system,
                    finish=reply.finish,
                    cached_tokens=reply.cached_tokens,
                    cost_usd=reply.cost_usd,
                    kept=kept,
                    **usage,
                )
                _charge_attempt(change, call.attempt, reply, calls=1, waited_s=waited_s)
                change.set(waiting=None)
                spending.settle(change, self._scope.owner, reserved_usd, reply.cost_usd or 0.0)
        except sa.exc.IntegrityError:
            # Either a commit went through as its connection broke, or a new owner has the step.
            log = self.of(call.attempt)
            if not any(isinstance(it, Call) and it.reply == reply for it in log[step:]):
                self.save_call(call, len(log), waited_s=waited_s, reserved_usd=reserved_usd)
        self._saved_systems.add(system)

    def charge(self, attempt: int, used: Reply) -> None:
        """Count what an attempt's replies have used beyond what they were stored with."""
        with self._scope.change() as change:
            _charge_attempt(change, attempt, used, calls=0)
            spending.settle(change, self._scope.owner, None, used.cost_usd or 0.0)

    def save_tool(self, attempt: int, step: int, tool: ToolStep) -> None:
        with self._scope.change(durable=False, as_owner=True) as change:
            if not change.run(_STORED, e=self._scope.id, n=attempt, s=step):
                content = [astuple(tool.result), dict(tool.files), tool.program]
                self._insert(change, (attempt, step, TOOL), content)

    def of(self, attempt: int) -> list[Step]:
        fixed = (texts.c.experiment == steps.c.experiment) & (texts.c.name == steps.c.system)
        query = (
            sa.select(steps, texts.c.packed)
            .outerjoin(texts, fixed)
            .where(steps.c.experiment == self._scope.id, steps.c.attempt == attempt)
            .order_by(steps.c.step)
        )
        log: list[Step] = []
        conversation: tuple[Turn, ...] = ()
        with self._scope.database.read() as connection:
            for row in connection.execute(query).all():
                content = unpack(row.turns, self._scope.packer(connection).primer)
                log.append(_step(row, content, conversation))
                conversation = extended(conversation, log[-1])
        return log

    def calls(self, attempt: int) -> list[Call]:
        return [step for step in self.of(attempt) if isinstance(step, Call)]

    def recent_sizes(self, count: int) -> list[tuple[str, int]]:
        """Return the model and the output tokens of the latest replies, oldest first."""
        query = (
            sa.select(steps.c.model, steps.c.output_tokens)
            .where(steps.c.experiment == self._scope.id, steps.c.purpose != TOOL)
            .order_by(steps.c.attempt.desc(), steps.c.step.desc())
        )
        with self._scope.database.read() as connection:
            return [(model, size) for model, size in connection.execute(query.limit(count))][::-1]

    def _save_system(self, change: Change, name: str, fixed: object) -> None:
        if name not in self._saved_systems:
            known = sa.select(texts.c.name).filter_by(experiment=self._scope.id, name=name)
            if change.connection.scalar(known) is None:
                change.insert(texts, name=name, packed=pack(fixed))

    def _insert(
        self, change: Change, key: tuple[int, int, str], content: object, **more: object
    ) -> None:
        packed = pack(content, self._scope.packer(change.connection).primer)
        change.insert(steps, attempt=key[0], step=key[1], purpose=key[2], turns=packed, **more)


def extended(conversation: tuple[Turn, ...], step: Step) -> tuple[Turn, ...]:
    """Return the conversation after one more step."""
    if isinstance(step, Call):
        return (*step.prompt.turns, step.reply)
    return (*conversation, step.result)


def _charge_attempt(
    change: Change, number: int, reply: Reply, *, calls: int, waited_s: float = 0.0
) -> None:
    change.add(calls=calls, unpriced_calls=int(reply.cost_usd is None))
    change.add(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens)
    attempt = change.attempt(number)
    unpriced = reply.cost_usd is None or attempt.cost_usd is None
    change.update_attempt(
        number,
        calls=attempt.calls + calls,
        tokens=attempt.tokens + reply.input_tokens + reply.output_tokens,
        cost_usd=None if unpriced else attempt.cost_usd + reply.cost_usd,
        model_s=attempt.model_s + waited_s,
    )


def _encoded(turn: Turn) -> object:
    if isinstance(turn, Reply):
        more = {"tool_calls": [*map(astuple, turn.tool_calls)], "raw": turn.raw}
        return {"text": turn.text} | {name: it for name, it in more.items() if it}
    return turn if isinstance(turn, str) else astuple(turn)


def _decoded(turn: Any) -> Turn:
    if isinstance(turn, dict):
        return _reply(turn)
    return turn if isinstance(turn, str) else ToolResult(*turn)


def _reply(said: dict[str, Any], *usage: Any) -> Reply:
    calls = tuple(ToolCall(*each) for each in said.get("tool_calls", ()))
    return replace(Reply(said["text"], *usage), tool_calls=calls, raw=said.get("raw"))


def _step(row: rows.Row, content: Any, conversation: tuple[Turn, ...]) -> Step:
    if row.purpose == TOOL:
        result, files, program = content
        return ToolStep(ToolResult(*result), files, program)
    *turns, said = content
    fixed = unpack(row.packed)
    system, tools = (fixed, []) if isinstance(fixed, str) else (fixed[0], fixed[1:])
    prompt = Prompt(
        system,
        (*conversation[: row.kept], *map(_decoded, turns)),
        tuple(Tool(**tool) for tool in tools),
    )
    usage = row.finish, row.input_tokens, row.output_tokens, row.cached_tokens, row.cost_usd
    return Call(row.attempt, row.purpose, row.model, prompt, _reply(said, *usage))
