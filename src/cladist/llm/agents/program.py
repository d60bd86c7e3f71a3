"""What we must know about one coding agent: how it is started, and how it reports."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from cladist.llm.prices import TokenCounts

SERVER = "cladist"
"""The name under which an agent knows our tools."""
TOOL_TIMEOUT_S = 7 * 24 * 3600
"""A call may wait for workers. Our own limits end it."""
NO_KEY = "none"
"""What a server that wants no key is sent, so that the agent's login is not."""

Event = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class AgentStart:
    """What one start of an agent is to do."""

    system: str
    request: str
    folder: Path
    """An empty one to work in."""
    tools_url: str | None
    model: str | None
    effort: str | None
    base_url: str | None
    key: str | None
    """With a key, the agent gets a home of its own, and never sees the user's login."""

    def write(self, name: str, text: str) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
        return str(path)


@dataclass(frozen=True, slots=True)
class Invocation:
    arguments: list[str]
    env: Mapping[str, str | None]
    """None removes a variable."""
    stdin: str


@dataclass(slots=True)
class Report:
    """What an agent's output has said since the last reply."""

    text: str = ""
    tokens: list[tuple[str | None, TokenCounts]] = field(default_factory=list)
    """Each with the model that used them, where that is said."""
    cost_usd: float | None = None
    error: str | None = None
    calls: list[tuple[str, Any]] = field(default_factory=list)
    """The name and the arguments of each call to our tools, where ``announces_calls``."""
    is_streaming: bool = False
    """A reply has begun, whose tokens are not known yet."""


class AgentProgram(ABC):
    """Each start has an instance of its own."""

    title: ClassVar[str]
    package: ClassVar[str]
    login: ClassVar[str]
    """The command that signs a user in."""
    price_list: ClassVar[str | None]
    state: ClassVar[tuple[str, ...]]
    """What it keeps in the user's home folder."""
    reports_each_reply: ClassVar[bool] = False
    """Otherwise tokens are known too late for a cost limit."""
    announces_calls: ClassVar[bool] = False
    """Its output lists a reply's calls, which it then makes one after another."""

    @abstractmethod
    def invocation(self, start: AgentStart) -> Invocation: ...

    @abstractmethod
    def read(self, event: Event, report: Report) -> None:
        """Take in one line of its output."""
