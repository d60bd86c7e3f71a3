"""The breeding pool: islands that each climb one line of descent, over MAP-Elites cells."""

from collections import deque
from enum import IntEnum
from random import Random
from typing import NamedTuple

from cladist.core.attempts import INITIAL, Outcome, Plan
from cladist.core.scoring import Rank
from cladist.core.settings.search import SearchSettings
from cladist.search.cells import Grid, locate
from cladist.search.members import UNRANKED, Family, Member, distance, draw_by_rank, draw_neglected
from cladist.search.novelty import Novelty
from cladist.search.pareto import Front, Specialists

ASIDE = -1
"""The line of a child that joins its island's line only if it is the best of all."""

_LINE_LENGTH = 8
_CELL_SHARE = 0.03
_SPECIALIST_SHARE = 0.15
_FOLLOWER_SHARES = (0.03, 0.9)
_FULL_STALL = 2.4
"""The followers have their largest share once the leader has stalled this many times over."""
_CATCH_UP = 12
_ANCESTORS = 12
_MIGRATION_INTERVAL = 25
_MIGRANTS = 3


class Beaten(IntEnum):
    """What a program beat."""

    NOTHING = 0
    PARENT = 1
    ALL = 2


class Pick(NamedTuple):
    parent: Member
    island: int
    line: int


class Island:
    def __init__(self, grid: Grid, patience: int) -> None:
        self.grid = grid
        self.top: list[Member] = []
        """The best of the current line, best first, one for each family."""
        self.line = 0
        """Counts the restarts, so that late children of an abandoned line cannot take over."""
        self.idle = 0
        """The line's attempts since it last rose."""
        self.attempts = 0
        self._patience = patience
        self._heights: deque[Rank] = deque(maxlen=patience + 3)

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

    def count_attempt(self) -> None:
        self.idle += 1
        self._heights.append(self.top[0].rank)

    def is_hopeless(self, target: Rank) -> bool:
        """Has the line stalled, or does it rise too slowly ever to reach the target?"""
        if self.idle >= self._patience or len(self._heights) != self._heights.maxlen:
            return self.idle >= self._patience
        height = self.top[0].rank
        return _CATCH_UP * distance(self._heights[0], height) < distance(height, target)

    def restart(self, founder: Member) -> None:
        self.top, self.idle = [founder], 0
        self.line += 1
        self._heights.clear()


class Population:
    """The leading island gets nearly every attempt while it rises, and the others as it stalls."""

    def __init__(self, settings: SearchSettings, patience: int, pressure: float) -> None:
        """``patience`` attempts without a gain are a stall. ``pressure`` favours high ranks."""
        self._settings, self._patience, self._pressure = settings, patience, pressure
        self.islands = [Island(Grid(settings.features), patience) for _ in range(settings.islands)]
        self.members: dict[int, Member] = {}
        self.front = Front()
        self._specialists = Specialists()
        self._leader = self.islands[0]
        self._families: dict[int, Family] = {}
        self._novelty = Novelty()

    @property
    def first(self) -> Member:
        return next(iter(self.members.values()))

    @property
    def best(self) -> Member:
        return self._leader.top[0]

    @property
    def best_rank(self) -> Rank:
        return self.best.rank if self.members else UNRANKED

    def parent_of(self, plan: Plan) -> Member:
        """The first program stands in for a parent that has failed since, or is evaluated anew."""
        return self.members.get(plan.parent or 0) or self.first

    def lead(self) -> Pick:
        return Pick(self.best, self.islands.index(self._leader), self._leader.line)

    def pick(self, rng: Random) -> Pick:
        island = self._pick_island(rng)
        index = self.islands.index(island)
        if rng.random() < self._settings.pareto_probability and self.front.members:
            return Pick(rng.choice(self.front.members), index, ASIDE)
        specialists = self._specialists.other_than(self.best)
        if specialists and rng.random() < _SPECIALIST_SHARE:
            return Pick(draw_neglected(specialists, rng), index, ASIDE)
        if rng.random() < _CELL_SHARE * min(island.idle / self._patience, 2):
            return Pick(draw_neglected(island.grid.elites, rng), index, ASIDE)
        return Pick(draw_by_rank(island.top, rng, self._pressure), index, island.line)

    def inspirations(self, pick: Pick, count: int, rng: Random) -> tuple[int, ...]:
        """Return the line's best and elites of other cells, best first, and no two alike.

        The parent's ancestors have little to teach it, and are shown only if there are no others.
        """
        island = self.islands[pick.island]
        elites = island.grid.elites
        drawn = rng.sample(elites, min(len(elites), count + 1))
        families = {pick.parent.family: pick.parent}
        for member in (island.top[0], *drawn, *island.top):
            if member.rank.correct:
                families.setdefault(member.family, member)
        _, *others = families.values()
        ancestry = self.ancestry(pick.parent)
        strangers = [member for member in others if member.family not in ancestry]
        chosen = (strangers or [member for member in others if member.number] or others)[:count]
        return tuple(it.number for it in sorted(chosen, key=lambda it: it.rank, reverse=True))

    def ancestry(self, member: Member) -> set[Family]:
        """Return the families of the first program and of a member's nearer ancestors."""
        families = {self.first.family}
        for _ in range(_ANCESTORS):
            if member.parent is None or member.parent not in self.members:
                break
            member = self.members[member.parent]
            families.add(member.family)
        return families

    def observe(self, plan: Plan, outcome: Outcome) -> Beaten:
        if plan.proposer == INITIAL:
            self._seed(plan, outcome)
            return Beaten.NOTHING
        island, parent = self._island(plan.island), self.parent_of(plan)
        if plan.proposer == "tune":
            return self._admit(plan, outcome, parent)
        parent.family.children += 1
        self._novelty.count_child(parent)
        if island is self._leader or plan.detail.get("line") == island.line:
            island.count_attempt()
        gain = self._admit(plan, outcome, parent)
        island.attempts += 1
        if island.attempts % _MIGRATION_INTERVAL == 0:
            _migrate(island, self._island(plan.island + 1))
        if self._settings.restarts:
            self._restart_after(island)
        return gain

    def forget_stall(self) -> None:
        self._leader.idle = 0

    def _island(self, index: int) -> Island:
        """The islands form a ring. A resumed run may also have fewer than its old plans name."""
        return self.islands[index % len(self.islands)]

    def _followers(self) -> list[Island]:
        return [island for island in self.islands if island is not self._leader]

    def _pick_island(self, rng: Random) -> Island:
        least, most = _FOLLOWER_SHARES
        stall = min(self._leader.idle / (_FULL_STALL * self._patience), 1)
        if len(self.islands) == 1 or rng.random() > least + (most - least) * stall**3:
            return self._leader
        followers = self._followers()
        return next((each for each in followers if not each.attempts), rng.choice(followers))

    def _enrol(self, plan: Plan, outcome: Outcome) -> Member:
        is_tuned = plan.proposer == "tune"
        family = self.parent_of(plan).family if is_tuned else Family()
        if self._settings.twins and outcome.metrics and outcome.rank and outcome.rank.correct:
            # The text is hashed since hash(-1.0) == hash(-2.0).
            family = self._families.setdefault(hash(str(sorted(outcome.metrics.items()))), family)
        member = self.members[outcome.number] = Member.of(outcome, family, plan.parent)
        parent = self.members.get(plan.parent or 0, member)
        # Below the first program, each restart would otherwise pick a worse founder than the last.
        if not is_tuned and not member.rank < parent.rank < self.first.rank:
            self._novelty.add(member)
        if self._settings.pareto_probability and member.is_measured:
            self.front.add(member, outcome.metrics)
        if outcome.instances and member.is_measured:
            self._specialists.add(member, outcome.instances)
        return member

    def _admit(self, plan: Plan, outcome: Outcome, parent: Member) -> Beaten:
        if outcome.rank is None:
            return Beaten.NOTHING
        island, member = self._island(plan.island), self._enrol(plan, outcome)
        gain = Beaten((member.rank > parent.rank) + (member.rank > self.best.rank))
        island.grid.add(member, locate(outcome, self._settings.features))
        if gain is Beaten.ALL:
            self._leader = island
        if gain is Beaten.ALL or plan.detail.get("line") == island.line:
            island.join(member)
        return gain

    def _seed(self, plan: Plan, outcome: Outcome) -> None:
        """The first program starts every island. A later one gets the weakest island's line."""
        if outcome.rank is None and outcome.number:
            return
        first, member = not self.members, self._enrol(plan, outcome)
        for island in self.islands:
            island.grid.add(member, locate(outcome, self._settings.features))
        if first or len(self.islands) == 1:
            for island in self.islands:
                island.join(member)
            return
        weakest = min(self._followers(), key=lambda island: island.top[0].rank)
        weakest.restart(member)
        if member.rank > self.best.rank:
            self._leader = weakest

    def _restart_after(self, island: Island) -> None:
        if island is not self._leader:
            ended = [island] if island.is_hopeless(self.best.rank) else []
        elif island.idle == self._patience:
            # Lines from the first program would only climb the leader's hill once more.
            ended = [each for each in self._followers() if not each.line]
        else:
            return
        for each in ended:
            founder = self._novelty.take()
            each.restart(founder or self.best)


def _migrate(source: Island, target: Island) -> None:
    """Migrants enter the cells and not the line, which a better stranger would end."""
    entries = sorted(source.grid.cells.values(), key=lambda entry: entry[0].rank)
    for member, point in entries[-_MIGRANTS:]:
        target.grid.add(member, point)
