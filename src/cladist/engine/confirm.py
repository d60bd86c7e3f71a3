"""The verdict: finalists are measured afresh, in turn with the initial program."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from cladist.core.evaluation import Evaluation, Purpose
from cladist.core.experiment import Confirmation, Entry, Gain
from cladist.core.scoring import Rank, rank
from cladist.engine import noise

Measure = Callable[[Entry, Purpose, int], Awaitable[Evaluation]]

TOP_FINALISTS = 2
_EARLIER_FINALISTS = 2
_SCREENING_ROUNDS = 2
_FIRST_LOOK = 6


def choose_finalists(top: Sequence[Entry], leaders: Sequence[Entry]) -> list[Entry]:
    """Return the top programs, and some earlier leaders in case the later ones overfit."""
    numbers = {entry.number for entry in top}
    earlier = [entry for entry in leaders if entry.number not in numbers and entry.number]
    parts = _EARLIER_FINALISTS + 1
    places = {len(earlier) * part // parts for part in range(1, parts)} if earlier else set()
    return [*top, *(earlier[place] for place in sorted(places, reverse=True))]


@dataclass(frozen=True, slots=True)
class Jury:
    initial: Entry
    measure: Measure
    seeds: Iterator[int]
    held_out: bool
    steady: bool
    """The initial program's score repeats exactly."""
    _seen: dict[int, list[Evaluation]] = field(default_factory=dict)

    async def confirm(self, finalists: Sequence[Entry]) -> Confirmation:
        """Decide among the finalists, which come best first."""
        start = _correct_rank(self.initial.evaluation)
        finalists = [each for each in finalists if start is None or _stored(each) > start]
        if not finalists:
            return Confirmation(None)
        if self.steady and not self.held_out:
            best, again = finalists[0], await self._rank(finalists[0], next(self.seeds))
            if again and _same(again, _stored(best)):
                return self._exact(best, start, again, rounds=1)

        rounds = [await self._round([self.initial, *finalists]) for _ in range(_SCREENING_ROUNDS)]
        starts, *results = (list(filter(None, column)) for column in zip(*rounds, strict=True))
        screened = zip(finalists, results, strict=True)
        passed = [(entry, ranks) for entry, ranks in screened if len(ranks) == len(rounds)]
        for entry, ranks in sorted(passed, key=self._promise, reverse=True):
            if self.steady and _same(*ranks) and (not starts or _same(*starts)):
                return self._exact(entry, starts[0] if starts else None, ranks[0], len(rounds))
            if confirmation := await self._duel(entry):
                return confirmation
        return Confirmation(None)

    def _promise(self, screened: tuple[Entry, list[Rank]]) -> tuple[int, float]:
        entry, ranks = screened
        ranks = ranks if self.held_out else [*ranks, _stored(entry)]
        return min(each.stage for each in ranks), fmean(each.score for each in ranks)

    def _exact(self, entry: Entry, start: Rank | None, end: Rank, rounds: int) -> Confirmation:
        if start is None or start.stage != end.stage:
            return Confirmation(entry.number if start is None or end > start else None)
        change = end.score - start.score
        figures = start.score, end.score, change, change, rounds
        gain = Gain(*figures, self.held_out, self._means(self.initial), self._means(entry))
        return Confirmation(entry.number if change > 0 and not _same(start, end) else None, gain)

    async def _duel(self, entry: Entry) -> Confirmation | None:
        """Measure one finalist on fresh seeds, since those that chose it flatter it.

        Return None if it fails on any of them. Each of the two looks has a 0.5% chance of
        finding a gain where there is none.
        """
        self._seen.clear()
        pairs: list[tuple[float, float]] = []
        ahead = 0
        for done in range(1, noise.MAX_PAIRS + 1):
            start, end = await self._round([self.initial, entry], backwards=done % 2 == 0)
            if end is None or (start and end.stage < start.stage):
                return None
            if start and start.stage == end.stage:
                pairs.append((start.score, end.score))
            else:
                ahead += 1
            if done == _FIRST_LOOK and (ahead == done or not _undecided(pairs)):
                break
        if ahead > len(pairs):  # the initial program fails, or stops at an earlier stage
            return Confirmation(entry.number)
        low, high = noise.interval([end - start for start, end in pairs])
        before, after = map(fmean, zip(*pairs, strict=True))
        figures = before, after, low, high, len(pairs)
        gain = Gain(*figures, self.held_out, self._means(self.initial), self._means(entry))
        return Confirmation(
            entry.number if low > 0 and not noise.same(before, after) else None, gain
        )

    def _means(self, entry: Entry) -> Mapping[str, float | None]:
        assert entry.evaluation is not None
        return noise.average(self._seen.get(entry.number) or [entry.evaluation]).metrics

    async def _round(self, entries: list[Entry], *, backwards: bool = False) -> list[Rank | None]:
        """Measure programs on one seed, one at a time so that they do not compete."""
        seed, step = next(self.seeds), -1 if backwards else 1
        return [await self._rank(entry, seed) for entry in entries[::step]][::step]

    async def _rank(self, entry: Entry, seed: int) -> Rank | None:
        purpose = Purpose.HOLDOUT if self.held_out else Purpose.REPEAT
        evaluation = await self.measure(entry, purpose, seed)
        if evaluation.correct:
            self._seen.setdefault(entry.number, []).append(evaluation)
        return _correct_rank(evaluation)


def _undecided(pairs: Sequence[tuple[float, float]]) -> bool:
    """Tell whether the finalist leads, but without proof so far."""
    if len(pairs) < _FIRST_LOOK:
        return True
    differences = [end - start for start, end in pairs]
    return noise.interval(differences)[0] <= 0 < fmean(differences)


def _correct_rank(evaluation: Evaluation | None) -> Rank | None:
    return rank(evaluation) if evaluation and evaluation.correct else None


def _stored(entry: Entry) -> Rank:
    found = _correct_rank(entry.evaluation)
    assert found is not None, "a finalist is correct"
    return found


def _same(*ranks: Rank) -> bool:
    return len({each.stage for each in ranks}) == 1 and noise.same(*(each.score for each in ranks))
