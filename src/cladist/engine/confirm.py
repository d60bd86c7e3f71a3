"""The verdict: finalists are measured afresh, in turn with the initial program."""

from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from cladist.core import statistics
from cladist.core.errors import CladistError
from cladist.core.evaluation import Evaluation, Purpose
from cladist.core.experiment import Confirmation, Entry, Gain
from cladist.core.scoring import Rank, average, rank
from cladist.engine.reasons import Losses

Measure = Callable[[Entry, Purpose, int], Awaitable[Evaluation]]
Pages = Callable[[int], Awaitable[Sequence[Entry]]]

_TOP_FINALISTS = 2
_EARLIER_FINALISTS = 2
_BATCH = _TOP_FINALISTS + _EARLIER_FINALISTS
_SCREENING_ROUNDS = 2
_EXACT_REPEATS = 10
"""A score that is the toss of a coin comes up this often in a row once in 1,024 times."""
_FIRST_LOOK = 6
_TOO_CALM = 0.1
"""Scores that vary by only this share of their known noise may be a lucky streak."""
_NOISE_WIDTHS = 2


class Unmeasurable(CladistError):
    """Not even the initial program can be measured, so there is no verdict."""


@dataclass(frozen=True, slots=True)
class _Screened:
    entry: Entry
    starts: list[Rank]
    ends: list[Rank]
    promise: tuple[int, float]


@dataclass(slots=True)
class Confirmer:
    initial: Entry
    measure: Measure
    seeds: Iterator[int]
    held_out: bool
    _seen: dict[int, dict[int, Evaluation]] = field(default_factory=dict)
    _errors: dict[int, str] = field(default_factory=dict)

    async def confirm(self, contenders: Sequence[Entry], more: Pages | None = None) -> Confirmation:
        """Go down the list, which starts with the best, until a gain holds or none is left.

        ``more`` gives the further pages of a long list, from 1.
        """
        waiting, losses = deque(self._in_order(contenders)), Losses(self.held_out)
        screened: list[_Screened] = []
        first_batch, first_decision, shown = True, True, None
        pages, tried = count(1), 0
        while waiting or screened:
            if waiting and (not screened or self._may_be_better(waiting[0], screened)):
                size = 1 if self._is_steady(waiting[0]) and not self.held_out else _BATCH
                batch = [waiting.popleft() for _ in range(min(size, len(waiting)))]
                screened += await self._screen(batch, losses, strict=not first_batch)
                first_batch, tried = False, tried + len(batch)
                if more and not waiting:
                    waiting += filter(self._stands_out, await more(next(pages)))
                continue
            screened.remove(best := max(screened, key=lambda each: each.promise))
            found = await self._decide(best, tried, first=first_decision)
            first_decision, entry = False, best.entry
            if found is None:
                losses.fail(entry.number, self._errors.get(entry.number, "It stopped earlier."))
            elif found.winner is None:
                shown = shown or found.gain
                losses.trail(entry.number, ahead=bool(found.gain and _is_ahead(found.gain)))
            elif self._gains_by_omission(entry):
                losses.fail(entry.number, "It leaves instances out, and gains nothing on the rest.")
            elif (audit := await self.measure(entry, Purpose.AUDIT, 0)).correct:
                return replace(found, check=audit.check)
            else:
                losses.cheat(entry.number, audit.error or "")
        return Confirmation(None, shown, losses.reason())

    def _in_order(self, contenders: Sequence[Entry]) -> list[Entry]:
        """Put earlier leaders near the top, in case the later ones overfit."""
        top, rest = contenders[:_TOP_FINALISTS], contenders[_TOP_FINALISTS:]
        earlier = [entry for entry in rest if entry.led]
        parts = _EARLIER_FINALISTS + 1
        places = {len(earlier) * part // parts for part in range(1, parts)} if earlier else set()
        if top and self._is_steady(top[0]) and not self.held_out:
            places = set()
        moved = [earlier[place] for place in sorted(places)]
        numbers = {entry.number for entry in moved}
        rest = [it for it in rest if it.number not in numbers and self._stands_out(it)]
        return [*top, *moved, *rest]

    def _stands_out(self, entry: Entry) -> bool:
        """One that never led, and whose score lies within the noise, has shown nothing."""
        start = _correct_rank(self.initial.evaluation) or Rank(False, 0, 0)
        bar = start._replace(score=start.score + _NOISE_WIDTHS * (self.initial.noise or 0))
        return entry.led or _stored(entry) > bar

    def _is_steady(self, entry: Entry) -> bool:
        """Tell whether neither it nor the initial program has been seen to vary."""
        return not entry.noise and not self.initial.noise

    def _may_be_better(self, entry: Entry, screened: Sequence[_Screened]) -> bool:
        """A finalist that was lucky in the search must not hide the next one."""
        stage, score = max(each.promise for each in screened)
        margin = _NOISE_WIDTHS * (entry.noise or self.initial.noise or 0)
        return not self.held_out and _stored(entry)[1:] > (stage, score + margin)

    async def _screen(self, batch: list[Entry], losses: Losses, *, strict: bool) -> list[_Screened]:
        """Measure a few finalists twice. Drop those that fail, and if ``strict`` those behind."""
        starts: list[Rank] = []
        ends: dict[int, list[Rank]] = {entry.number: [] for entry in batch}
        for _ in range(_SCREENING_ROUNDS):
            batch = [entry for entry in batch if entry.number in ends]
            if not batch:
                break
            start, *results = await self._round([self.initial, *batch])
            if not any([start, *results]) and _correct_rank(self.initial.evaluation):
                await self._check_measurable()
            starts += filter(None, [start])
            for entry, end in zip(batch, results, strict=True):
                if end and not (strict and start and end <= start):
                    ends[entry.number].append(end)
                    continue
                del ends[entry.number]
                if end:
                    losses.trail(entry.number, ahead=False)
                else:
                    losses.fail(entry.number, self._errors[entry.number])
        return [
            _Screened(entry, starts, ranks, _promise(ranks))
            for entry in batch
            if (ranks := ends.get(entry.number))
        ]

    async def _check_measurable(self) -> None:
        if await self._rank(self.initial, next(self.seeds)) is None:
            where = "on the held-out inputs" if self.held_out else "when it is measured again"
            raise Unmeasurable(f"The initial program fails {where}: {self._errors[0]}")

    async def _decide(self, screened: _Screened, tried: int, *, first: bool) -> Confirmation | None:
        """Return None if the finalist fails. Each after the first must win twice, against luck."""
        entry, starts, ends = screened.entry, screened.starts, screened.ends
        start = _correct_rank(self.initial.evaluation)
        if not self.held_out:
            starts, ends = [*starts, *filter(None, [start])], [*ends, _stored(entry)]
        measured = len(screened.starts) == (_SCREENING_ROUNDS if start else 0)
        if self._is_steady(entry) and measured and _same(*ends) and (not starts or _same(*starts)):
            # The more finalists have been tried, the longer a lucky streak one of them can have.
            repeats = _EXACT_REPEATS + 2 * (tried - 1).bit_length()
            exact = self._exact(entry, starts[0] if starts else None, ends[0], repeats)
            for _ in range(repeats - _SCREENING_ROUNDS if exact.winner else 0):
                if (end := await self._rank(entry, next(self.seeds))) is None:
                    return None
                if not _same(*(ends := [*ends, end])):
                    first = False  # it has been lucky once already
                    break
            else:
                return exact
        noise = max(entry.noise or 0, statistics.spread([each.score for each in ends]))
        found = await self._duel(entry, noise)
        return found if first or not (found and found.winner) else await self._duel(entry, noise)

    def _exact(self, entry: Entry, start: Rank | None, end: Rank, repeats: int) -> Confirmation:
        if start is None or start.stage != end.stage:
            return Confirmation(entry.number if start is None or end > start else None)
        change = statistics.finite(end.score - start.score)
        wins = change > 0 and not _same(start, end)
        rounds = repeats if wins else _SCREENING_ROUNDS
        gain = self._gain(entry, (start.score, end.score), (change, change), rounds)
        return Confirmation(entry.number if wins else None, gain)

    async def _duel(self, entry: Entry, noise: float) -> Confirmation | None:
        """Measure one finalist on fresh seeds, since those that chose it flatter it.

        Return None if it fails on any of them. Each of the two looks has a 0.5% chance of
        finding a gain where there is none.
        """
        self._seen.pop(0, None)
        self._seen.pop(entry.number, None)
        pairs: list[tuple[float, float]] = []
        ahead = 0
        for done in range(1, statistics.MAX_PAIRS + 1):
            start, end = await self._round([self.initial, entry], backwards=done % 2 == 0)
            if end is None or (start and end.stage < start.stage):
                return None
            if start and start.stage == end.stage:
                pairs.append((start.score, end.score))
            else:
                ahead += 1
            if done == _FIRST_LOOK and (ahead == done or not _undecided(pairs, noise)):
                break
        if ahead > len(pairs):  # the initial program fails, or stops at an earlier stage
            return Confirmation(entry.number)
        gain = self._gain(entry, _means(pairs), statistics.interval(pairs), len(pairs))
        return Confirmation(entry.number if gain.low > 0 and _is_ahead(gain) else None, gain)

    def _gain(
        self, entry: Entry, scores: tuple[float, float], ends: tuple[float, float], rounds: int
    ) -> Gain:
        metrics = self._metrics(self.initial), self._metrics(entry)
        return Gain(*scores, *ends, rounds, self.held_out, *metrics, self._changes(entry))

    def _pairs(self, entry: Entry) -> list[tuple[Evaluation, Evaluation]]:
        starts, ends = (self._seen.get(number, {}) for number in (0, entry.number))
        return [(starts[seed], end) for seed, end in ends.items() if seed in starts]

    def _changes(self, entry: Entry) -> dict[str, float]:
        changes: dict[str, list[float]] = {}
        for start, end in self._pairs(entry):
            for name in (name for name in start.instances if name in end.instances):
                change = statistics.finite(end.instances[name] - start.instances[name])
                changes.setdefault(name, []).append(change)
        return {name: statistics.mean(each) for name, each in changes.items()}

    def _gains_by_omission(self, entry: Entry) -> bool:
        """Tell whether it lacks some instances, and is no better on those that it has."""
        lacks = any(
            start.instances.keys() > end.instances.keys() for start, end in self._pairs(entry)
        )
        return lacks and sum(self._changes(entry).values()) <= 0

    def _metrics(self, entry: Entry) -> Mapping[str, float | None]:
        assert entry.evaluation is not None
        return average([*self._seen.get(entry.number, {}).values()] or [entry.evaluation]).metrics

    async def _round(self, entries: list[Entry], *, backwards: bool = False) -> list[Rank | None]:
        """Measure programs on one seed, one at a time so that they do not compete."""
        seed, step = next(self.seeds), -1 if backwards else 1
        return [await self._rank(entry, seed) for entry in entries[::step]][::step]

    async def _rank(self, entry: Entry, seed: int) -> Rank | None:
        purpose = Purpose.HOLDOUT if self.held_out else Purpose.REPEAT
        evaluation = await self.measure(entry, purpose, seed)
        if evaluation.correct:
            self._seen.setdefault(entry.number, {})[seed] = evaluation
        else:
            self._errors[entry.number] = evaluation.error or ""
        return _correct_rank(evaluation)


def _promise(ranks: Sequence[Rank]) -> tuple[int, float]:
    return min(each.stage for each in ranks), statistics.mean([each.score for each in ranks])


def _means(pairs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    before, after = map(statistics.mean, zip(*pairs, strict=True))
    return before, after


def _is_ahead(gain: Gain) -> bool:
    return gain.best > gain.initial and not statistics.same(gain.initial, gain.best)


def _undecided(pairs: Sequence[tuple[float, float]], noise: float) -> bool:
    """Tell whether the finalist leads, but without proof so far."""
    if len(pairs) < _FIRST_LOOK:
        return True
    before, after = _means(pairs)
    is_streak = statistics.spread([end for _, end in pairs]) <= _TOO_CALM * noise
    return (is_streak or statistics.interval(pairs)[0] <= 0) and before < after


def _correct_rank(evaluation: Evaluation | None) -> Rank | None:
    return rank(evaluation) if evaluation and evaluation.correct else None


def _stored(entry: Entry) -> Rank:
    found = _correct_rank(entry.evaluation)
    assert found is not None, "a finalist is correct"
    return found


def _same(*ranks: Rank) -> bool:
    scores = (each.score for each in ranks)
    return len({each.stage for each in ranks}) == 1 and statistics.same(*scores)
