"""Every paid reply, with its prompt and its cost."""

from hashlib import sha256

import sqlalchemy as sa

from cladist.core.models import Call, Prompt, Reply
from cladist.store.packing import pack, unpack
from cladist.store.schema import calls, texts
from cladist.store.scope import Scope


class Calls:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._saved_systems: set[str] = set()

    def save(self, call: Call, waited_s: float) -> None:
        """Store a reply durably. Ownership is not asked for: it has been paid for either way."""
        reply = call.reply
        system = sha256(call.prompt.system.encode(errors="replace")).hexdigest()[:16]
        with self._scope.change() as change:
            connection = change.connection
            if system not in self._saved_systems:
                known = sa.select(texts.c.name).filter_by(experiment=self._scope.id, name=system)
                if connection.scalar(known) is None:
                    change.insert(texts, name=system, packed=pack(call.prompt.system))
            attempt = change.attempt(call.attempt)
            change.insert(
                calls,
                attempt=call.attempt,
                step=attempt.calls,
                purpose=call.purpose,
                model=call.model,
                system=system,
                finish=reply.finish,
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                cached_tokens=reply.cached_tokens,
                cost_usd=reply.cost_usd,
                turns=pack(
                    [getattr(t, "text", t) for t in (*call.prompt.turns, reply)],
                    self._scope.packer(connection).primer,
                ),
            )
            unpriced = reply.cost_usd is None or attempt.cost_usd is None
            change.update_attempt(
                call.attempt,
                calls=attempt.calls + 1,
                tokens=attempt.tokens + reply.input_tokens + reply.output_tokens,
                cost_usd=None if unpriced else attempt.cost_usd + reply.cost_usd,
                model_s=attempt.model_s + waited_s,
            )
            change.add(
                calls=1,
                unpriced_calls=int(reply.cost_usd is None),
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                known_cost_usd=reply.cost_usd or 0.0,
            )
        self._saved_systems.add(system)

    def of(self, attempt: int) -> list[Call]:
        """Return an attempt's calls, in order."""
        fixed = (texts.c.experiment == calls.c.experiment) & (texts.c.name == calls.c.system)
        query = (
            sa.select(calls, texts.c.packed)
            .join(texts, fixed)
            .where(calls.c.experiment == self._scope.id, calls.c.attempt == attempt)
            .order_by(calls.c.step)
        )
        found = []
        with self._scope.database.read() as connection:
            for row in connection.execute(query).all():
                *turns, text = unpack(row.turns, self._scope.packer(connection).primer)

                reply = Reply(
                    text,
                    row.finish,
                    row.input_tokens,
                    row.output_tokens,
                    row.cached_tokens,
                    row.cost_usd,
                )
                prompt = Prompt(unpack(row.packed), tuple(turns))
                found.append(Call(attempt, row.purpose, row.model, prompt, reply))
        return found
