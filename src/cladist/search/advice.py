"""What a model is asked beside edits, and what becomes of it: ideas, lessons and meta-prompts."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from cladist.core.attempts import Outcome, Plan
from cladist.core.settings.search import SearchSettings
from cladist.search.bandit import Bandit
from cladist.search.members import Member

NoteKey = tuple[int, int]

_STALL = 5
"""Edits in a row without a new best program, before the planner is asked."""
_REVIEW_INTERVAL = 30
_TRIES = 2
_MOST_ADVICE = 4
_REMEMBERED_IDEAS = 9
_AGENTS_NOTES = 6


@dataclass(slots=True)
class Idea:
    key: NoteKey
    tries: int = 0
    parent: Member | None = None
    """The first try's program, or if it gave none, its parent, whose prompt tells what failed."""
    is_built: bool = False
    won: bool = False


class Adviser:
    """One call gives all three kinds of note. Calls that lead to no gain grow rarer."""

    def __init__(self, settings: SearchSettings) -> None:
        switches = {"idea": settings.ideas, "lesson": settings.lessons}
        self._kinds = [
            kind for kind, on in (switches | {"advice": settings.meta_prompts}).items() if on
        ]
        self._ideas: list[Idea] = []
        self._lessons: list[NoteKey] = []
        self._advice: list[NoteKey] = []
        self._bandit: Bandit[NoteKey | None] = Bandit()
        self._idea_rates: Bandit[bool] = Bandit()
        self._since_gain = self._since_call = 0
        self._backoff = 1
        self._gave_ideas = True
        self._agents_lessons: deque[NoteKey] = deque(maxlen=_AGENTS_NOTES)
        self.scripts: deque[NoteKey] = deque(maxlen=_AGENTS_NOTES)

    def wanted(self, pending: Sequence[Plan], *, for_agent: bool = False) -> list[str]:
        """Return the kinds of note to ask for now, if any. An agent is worth an idea of its own."""
        stalled = min(self._since_gain, self._since_call) >= _STALL * self._backoff
        stalled |= for_agent and self._gave_ideas
        if stalled and "idea" in self._kinds and all(i.tries >= _TRIES for i in self._ideas):
            kinds = self._kinds
        elif self._since_call >= _REVIEW_INTERVAL * self._backoff:
            kinds = [kind for kind in self._kinds if kind != "idea"]
        else:
            return []
        return [] if any(plan.proposer == "plan" for plan in pending) else kinds

    def record(self) -> dict[NoteKey, str]:
        """Return the notes so far, each with a word on how it fared."""
        usual = self._bandit.rate(None)
        return {
            **{idea.key: "won" if idea.won else "lost" for idea in self._ideas if idea.tries},
            **dict.fromkeys(self._lessons, ""),
            **{key: "won" if self._bandit.rate(key) > usual else "lost" for key in self._advice},
        }

    def next_idea(self, pending: Sequence[Plan]) -> Idea | None:
        """Return an idea with tries left and none under way, so that each try sees the last."""
        waiting = [idea for idea in self._ideas if idea.tries < _TRIES]
        if not waiting:
            return None
        shown = {tuple(key) for plan in pending for key in plan.notes}
        free = [idea for idea in waiting if idea.key not in shown]
        return min(free, key=lambda idea: idea.tries, default=None)

    def notes(self, rng: Random) -> tuple[NoteKey, ...]:
        """Return the lessons, and one piece of advice or none, by the gains that each brought."""
        advice = self._bandit.choose([None, *self._advice], rng)
        return (*self._lessons, *self._agents_lessons, *filter(None, [advice]))

    def observe_agent(self, plan: Plan, outcome: Outcome) -> None:
        """Keep what an agent has left. It has tried its idea in full."""
        for index, kind in enumerate(outcome.notes):
            (self.scripts if kind == "script" else self._agents_lessons).append(
                (outcome.number, index)
            )
        for idea in self._ideas:
            if idea.key in map(tuple, plan.notes):
                idea.tries = _TRIES

    def observe_call(self, outcome: Outcome) -> None:
        self._since_call = 0
        self._backoff = min(self._backoff * (3 if outcome.notes else 6), 256)
        keys: dict[str, list[NoteKey]] = {"idea": [], "lesson": [], "advice": []}
        for index, kind in enumerate(outcome.notes):
            keys[kind].append((outcome.number, index))
        self._ideas = [*self._ideas, *map(Idea, keys["idea"])][-_REMEMBERED_IDEAS:]
        self._gave_ideas = bool(keys["idea"])
        self._lessons = keys["lesson"] or self._lessons
        for key in keys["advice"]:
            if len(self._advice) == _MOST_ADVICE:
                worst = min(self._advice, key=self._bandit.rate)
                self._advice.remove(worst)
                self._bandit.forget(worst)
            self._advice.append(key)

    def observe_edit(self, plan: Plan, latest: Member, reward: float, won: bool) -> None:
        """``latest`` is the edit's program, or its parent if it gave none that may breed."""
        self._since_call += 1
        self._since_gain = 0 if won else self._since_gain + 1
        shown = [tuple(key) for key in plan.notes]
        idea = next((idea for idea in self._ideas if idea.key in shown), None)
        self._idea_rates.reward(idea is not None, won)
        if idea is None:
            self._bandit.reward(next((key for key in self._advice if key in shown), None), reward)
            return
        idea.tries += 1
        idea.parent, idea.is_built = latest, latest.number != plan.parent
        if won:
            # The winner now leads the population, which takes it further.
            idea.won, idea.tries = True, _TRIES
            if self._idea_rates.rate(True) > self._idea_rates.rate(False):
                self._backoff = max(self._backoff // 3, 1)
