"""Which model codes, and which plans."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random

from cladist.core.attempts import Outcome, Plan
from cladist.core.errors import InputError
from cladist.core.settings import Settings
from cladist.search.bandit import Bandit

_CHEAPEST = 0.05
"""A free model still takes time: none counts as cheaper than this share of the dearest."""


class Ensemble:
    """Given weights fix each model's share of the calls. Otherwise gain for the money decides."""

    def __init__(self, settings: Settings) -> None:
        specs = settings.ensemble
        self._weights = {label: spec.weight or 1.0 for label, spec in specs.items()}
        self._learns = settings.search.bandit and not any(spec.weight for spec in specs.values())
        # Where dollars are not the limit, the price still counts, but for less.
        self._thrift = 0.5 if settings.budget.max_cost is None else 1.0
        self._planner = settings.search.planner
        if self._planner is not None and self._planner not in specs:
            raise InputError(
                f'search.planner is "{self._planner}", which is not among the models. '
                f"Name one of: {', '.join(specs)}."
            )
        self._bandit: Bandit[str] = Bandit()
        self._calls: Counter[str] = Counter()
        self._tokens: Counter[str] = Counter()
        self._dollars: defaultdict[str, float] = defaultdict(float)
        self._priced = True

    def coder(self, rng: Random, pending: Sequence[Plan], among: Sequence[str] = ()) -> str:
        labels = list(among or self._weights)
        if len(labels) == 1:
            return labels[0]
        if self._learns and len(self._calls) == len(self._weights):
            return self._bandit.choose(labels, rng, self._costs())
        calls = self._calls + Counter(plan.model for plan in pending if plan.model)
        return min(labels, key=lambda label: (calls[label] + 0.5) / self._weights[label])

    def can_plan(self, among: Sequence[str]) -> bool:
        """Tell whether these are models that can be asked for ideas."""
        return bool(self._weights) and self._weights.keys() >= set(among)

    def planner(self) -> str:
        """Return the strongest model: the one named, the dearest, the rarest, or the last."""

        def strength(label: str) -> tuple[float, float]:
            price = self._dollars[label] / (self._tokens[label] or self._calls[label] or 1)
            known = self._priced and len(self._calls) == len(self._weights)
            return price if known else 0.0, -self._weights[label]

        return self._planner or max(reversed(self._weights), key=strength)

    def spend(self, model: str, outcome: Outcome) -> None:
        if outcome.calls and model in self._weights:
            self._calls[model] += outcome.calls
            self._tokens[model] += outcome.tokens
            self._dollars[model] += outcome.cost_usd or 0.0
            self._priced &= outcome.cost_usd is not None

    def reward(self, model: str, reward: float, calls: int) -> None:
        self._bandit.reward(model, reward, calls)

    def _costs(self) -> dict[str, float]:
        costs = {label: self._dollars[label] / self._calls[label] for label in self._weights}
        dearest = max(costs.values())
        if not (self._priced and dearest):
            return {}
        return {
            label: max(cost / dearest, _CHEAPEST) ** self._thrift for label, cost in costs.items()
        }
