"""Ask and tell: the user's own loop takes plans from the engine, and brings back programs."""

import asyncio
from collections import deque
from dataclasses import dataclass
from typing import Any

from cladist.core.attempts import Brief, Plan, Proposal, Rejected
from cladist.core.together import Signal

_REMEMBERED = 8
"""A trial may never be told, so only the latest few count as under way."""


@dataclass(frozen=True, slots=True)
class Told:
    plan: Plan
    result: Proposal | Rejected
    stored: asyncio.Future[tuple[int, object] | None]
    """Gets the attempt's number and what was recorded, or None if there is no room for it."""


class Trials:
    """Requests wait here for the engine's next turn. Nothing is stored until a trial is told."""

    def __init__(self) -> None:
        self.is_open = True
        """While it is, the run does not end for want of work."""
        self.asks: deque[asyncio.Future[Brief | None]] = deque()
        self.tells: deque[Told] = deque()
        self.untold: deque[Plan] = deque(maxlen=_REMEMBERED)
        self.asked = 0
        self.changed = Signal()
        """A result may have come."""

    def ask(self) -> asyncio.Future[Brief | None]:
        self.asks.append(brief := asyncio.get_running_loop().create_future())
        return brief

    def tell(self, plan: Plan, result: Proposal | Rejected) -> Told:
        if plan in self.untold:
            self.untold.remove(plan)
        self.tells.append(told := Told(plan, result, asyncio.get_running_loop().create_future()))
        return told

    def refuse_all(self) -> None:
        requests: list[asyncio.Future[Any]] = [*self.asks, *(it.stored for it in self.tells)]
        for waiting in requests:
            if not waiting.done():
                waiting.set_result(None)
        self.asks.clear()
        self.tells.clear()
