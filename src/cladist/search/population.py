"""The breeding pool: islands that each climb one line of descent, over MAP-Elites cells."""

from dataclasses import dataclass, field
from enum import IntEnum
from random import Random
from typing import NamedTuple

from cladist.core.attempts import INITIAL, Outcome, Plan
from cladist.core.settings.search import SearchSettings
from cladist.search.cells import Grid, locate
from cladist.search.members import Family, Member, behaviour, draw_by_rank, draw_neglected
from cladist.search.pareto import Front

ASIDE = -1
"""The line of a child that joins its island's line only if it is the best of all."""

_LINE_LENGTH = 8
_PRESSURE = 4.0
_CELL_SHARE = 0.05
_FOLLOWER_SHARES = (0.03, 0.7)
_MIGRATION_INTERVAL = 25
_MIGRANTS = 3
_WALKS = (0, 2, 0, 4, 0, 8)


class Gain(IntEnum):
    """What a program beat."""

    NOTHING = 0
    PARENT = 1
    ALL = 2


class Pick(NamedTuple):
    parent: Member
    island: int
    line: int


@dataclass(slots=True)
class Island:
    grid: Grid
    top: list[Member] = field(default_factory=list)
    """The best of the current line, best first, one for each family."""
    line: int = 0
    """Counts the restarts, so that late children of an abandoned line cannot take over."""
    idle: int = 0
    """Attempts since the line last rose."""
    attempts: int = 0
    walk: int = 0
    """How many more children take over the line, however they score."""

    def join(self, member: Member) -> None:
        if len(self.top) == _LINE_LENGTH and member.rank < self.top[-1].rank:
            return
        head = self.top[0] if self.top else member
        if member.rank > head.rank and member.family is not head.family:
            self.idle = 0
        families: dict[Family, Member] = {}
        for each in sorted([*self.top, member], key=lambda each: each.merit, reverse=True):
            families.setdefault(each.family, each)
        self.top = list(families.values())[:_LINE_LENGTH]

    def restart(self, founder: Member, walk: int = 0) -> None:
        self.top, self.idle, self.walk = [founder], 0, walk
        self.line += 1


class Population:
    """The leading island gets nearly every attempt while it rises, and the others as it stalls."""

    def __init__(self, settings: SearchSettings, patience: int) -> None:
        """``patience`` is how many attempts without a gain make a stall."""
        self._settings, self._patience = settings, patience
        self.islands = [Island(Grid(settings.features)) for _ in range(settings.islands)]
        self.members: dict[int, Member] = {}
        self.front = Front()
        self.leader = 0
        self._families: dict[int, Family] = {}
        self._restarts = 0

    @property
    def best(self) -> Member:
        return self.islands[self.leader].top[0]

    def pick(self, rng: Random) -> Pick:
        index = self._pick_island(rng)
        island = self.islands[index]
        if rng.random() < self._settings.pareto_probability and self.front.members:
            return Pick(rng.choice(self.front.members), index, ASIDE)
        if rng.random() < _CELL_SHARE * min(island.idle / self._patience, 2):
            return Pick(draw_neglected(island.grid.elites, rng), index, ASIDE)
        return Pick(draw_by_rank(island.top, rng, _PRESSURE), index, island.line)

    def inspirations(self, pick: Pick, count: int, rng: Random) -> tuple[int, ...]:
        """Return the line's best, then elites of other cells, and no two that behave alike."""
        island = self.islands[pick.island]
        elites = island.grid.elites
        drawn = rng.sample(elites, min(len(elites), count + 1))
        others = [member for member in (*drawn, *island.top) if member.rank.correct]
        chosen = {pick.parent.family: pick.parent.number}
        for member in (*island.top[:1], *others):
            chosen.setdefault(member.family, member.number)
        return tuple(chosen.values())[1 : count + 1]

    def observe(self, plan: Plan, outcome: Outcome) -> Gain:
        if plan.proposer == INITIAL:
            self._seed(outcome)
            return Gain.NOTHING
        island = self.islands[plan.island]
        parent = self.members[plan.parent or 0]
        tuned = plan.proposer == "tune"
        if not tuned:
            parent.family.children += 1
            island.attempts += 1
            island.idle += plan.detail.get("line") == island.line
        gain = Gain.NOTHING
        if outcome.rank is not None:
            member = self._enrol(outcome, parent.family if tuned else None)
            gain = Gain((member.rank > parent.rank) + (member.rank > self.best.rank))
            island.grid.add(member, locate(outcome, self._settings.features))
            self._place(member, plan, gain)
        if not tuned:
            self._tend(plan.island, Random(outcome.number))
        return gain

    def _pick_island(self, rng: Random) -> int:
        least, most = _FOLLOWER_SHARES
        stall = self.islands[self.leader].idle / (2 * self._patience)
        followers = [index for index in range(len(self.islands)) if index != self.leader]
        if not followers or rng.random() > least + (most - least) * min(stall, 1) ** 2:
            return self.leader
        weights = [(1 + self.islands[index].idle) ** -2 for index in followers]
        return rng.choices(followers, weights)[0]

    def _enrol(self, outcome: Outcome, family: Family | None) -> Member:
        family = family or Family()
        if self._settings.twins and outcome.metrics and outcome.rank and outcome.rank.correct:
            family = self._families.setdefault(hash(behaviour(outcome.metrics)), family)
        member = self.members[outcome.number] = Member.of(outcome, family)
        if self._settings.pareto_probability and member.rank.correct:
            self.front.add(member, outcome.metrics)
        return member

    def _seed(self, outcome: Outcome) -> None:
        """The first program starts every island. A later one gets the weakest island's line."""
        first = not self.members
        if outcome.rank is None and outcome.number:
            return
        member = self._enrol(outcome, None)
        leads = not first and member.rank > self.best.rank
        for island in self.islands:
            island.grid.add(member, locate(outcome, self._settings.features))
        followers = [each for each in self.islands if each is not self.islands[self.leader]]
        if first or not followers:
            for island in self.islands:
                island.join(member)
            return
        weakest = min(followers, key=lambda island: island.top[0].rank)
        weakest.restart(member)
        if leads:
            self.leader = self.islands.index(weakest)

    def _place(self, member: Member, plan: Plan, gain: Gain) -> None:
        island = self.islands[plan.island]
        in_line = plan.detail.get("line") == island.line
        if gain is Gain.ALL:
            self.leader, island.walk = plan.island, 0
            island.join(member)
        elif in_line and island.walk and member.rank.correct and plan.proposer != "tune":
            island.top, island.idle = [member], 0
            island.walk -= 1
        elif in_line:
            island.join(member)

    def _tend(self, index: int, rng: Random) -> None:
        island = self.islands[index]
        if island.attempts % _MIGRATION_INTERVAL == 0:
            self._migrate(island, self.islands[(index + 1) % len(self.islands)])
        if self._settings.restarts and index != self.leader and island.idle >= self._patience:
            walk = _WALKS[self._restarts % len(_WALKS)]
            self._restarts += 1
            elites = island.grid.elites + self.islands[self.leader].grid.elites
            island.restart(draw_neglected(elites, rng), walk)

    def _migrate(self, source: Island, target: Island) -> None:
        """Migrants enter the cells and not the line, which a better stranger would end."""
        entries = sorted(source.grid.cells.values(), key=lambda entry: entry[0].merit)
        for member, point in entries[-_MIGRANTS:]:
            target.grid.add(member, point)
