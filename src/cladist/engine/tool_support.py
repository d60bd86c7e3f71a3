"""Which models can work as agents, as their servers and their replies have shown."""

from collections import Counter
from collections.abc import Callable, Mapping

from cladist.core.attempts import AGENT, Outcome, Plan
from cladist.core.protocols import Model
from cladist.core.settings.search import SearchSettings

_MOST_IGNORED = 3
"""Some servers drop the tools without a word, and some models never call one."""


class ToolSupport:
    def __init__(
        self, settings: SearchSettings, models: Mapping[str, Model], notify: Callable[[str], None]
    ) -> None:
        self._mode = settings.agent
        self._models = models
        self._notify = notify
        self._ignored: Counter[str] = Counter()
        self._users = [] if settings.agent == "never" else list(models)
        if settings.agent == "auto":  # nobody expects tools of a command
            self._users = [label for label in self._users if models[label].takes_tools]

    def observe(self, plan: Plan, outcome: Outcome) -> None:
        if plan.proposer == AGENT and plan.model and outcome.calls and self._mode == "auto":
            self._ignored[plan.model] = self._ignored[plan.model] + 1 if outcome.calls == 1 else 0

    def users(self) -> list[str]:
        for label in list(self._users):
            if not self._models[label].takes_tools or self._ignored[label] >= _MOST_IGNORED:
                self._users.remove(label)
                said = self._models[label].tools_refusal
                why = f" Its server refused a request with tools ({said})." if said else ""
                self._notify(
                    f"{label} makes no tool calls, so it is asked for one-shot edits.{why}"
                )
        return self._users
