"""Takes the edits that do not matter out of a winner, so that there is less to review."""

import math
import re
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from cladist.core.attempts import Plan, Proposal
from cladist.core.evaluation import Purpose
from cladist.core.experiment import Confirmation, Entry
from cladist.core.statistics import mean, spread
from cladist.engine.confirm import Confirmer
from cladist.source.blocks import bodies, split_lines, with_bodies
from cladist.store.experiment_store import ExperimentStore

TRIM = "trim"
MAX_TRIALS = 12
_ROUNDS = 3
_MOST_LOSS = 0.1
"""The share of the gain that may pass for noise."""
_DEFINES = re.compile(r"\b(?:def|class) +(\w+)|^(\w+) *[:=]|\bimport +(.*)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Hunk:
    """Some lines of a block of the winner, and those that the initial program has there."""

    path: str
    block: int
    lines: range
    old: str
    new: str


def hunks_between(initial: Mapping[str, str], winner: Mapping[str, str]) -> list[Hunk]:
    """Return the edits. Those with up to two lines between them are one."""
    hunks = []
    for path, text in winner.items():
        before, after = bodies(initial.get(path, "")), bodies(text)
        # A program that the user added may be marked in another way.
        pairs = zip(before, after, strict=True) if len(before) == len(after) else ()
        for block, pair in enumerate(pairs):
            old, new = map(split_lines, pair)
            for group in SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(1):
                (_, i, _, j, _), (_, _, m, _, n) = group[0], group[-1]
                hunks.append(Hunk(path, block, range(j, n), "".join(old[i:m]), "".join(new[j:n])))
    return hunks


def without(winner: Mapping[str, str], hunks: Collection[Hunk]) -> dict[str, str]:
    files = dict(winner)
    for hunk in sorted(hunks, key=lambda each: -each.lines.start):
        blocks = bodies(files[hunk.path])
        lines = split_lines(blocks[hunk.block])
        lines[hunk.lines.start : hunk.lines.stop] = [hunk.old]
        blocks[hunk.block] = "".join(lines)
        files[hunk.path] = with_bodies(files[hunk.path], blocks)
    return files


def _is_needed(dropped: Collection[Hunk], kept: Collection[Hunk]) -> bool:
    """Does a kept hunk use a name that a dropped one defines? No test need reach that use."""

    def defined(texts: Collection[str]) -> set[str]:
        return set(re.findall(r"\w+", str(_DEFINES.findall("\n".join(texts))))) - {"as"}

    lost = defined([each.new for each in dropped]) - defined([each.old for each in dropped])
    return any(lost.intersection(re.findall(r"\w+", each.new)) for each in kept)


@dataclass(frozen=True, slots=True)
class Trimmer:
    records: ExperimentStore
    confirmer: Confirmer
    outcome: Callable[[int], Awaitable[Entry]]
    """Waits for a queued program's result."""

    async def improve(self, confirmation: Confirmation) -> Confirmation:
        """Return the trimmed winner's confirmation, or this one if there is none."""
        if confirmation.winner is None or confirmation.gain is None:
            return confirmation
        winner = await self.records.run(self.records.history.entry, confirmation.winner)
        trimmed = await self._trim(winner, confirmation.gain.best - confirmation.gain.initial)
        again = await self.confirmer.confirm([trimmed]) if trimmed else None
        return again if again and again.winner else confirmation

    async def _trim(self, winner: Entry, gain: float) -> Entry | None:
        """Drop halves, then quarters. Later hunks go first, as they use the earlier ones."""
        hunks = hunks_between(self.confirmer.initial.files, winner.files)
        groups, trials = deque([hunks]), 0
        dropped: list[Hunk] = []
        trimmed = None
        while groups and trials < MAX_TRIALS:
            group = groups.popleft()
            kept = [hunk for hunk in hunks if hunk not in dropped and hunk not in group]
            if kept and not _is_needed(group, kept):
                trials += 1
                files = without(winner.files, [*dropped, *group])
                trial = await self._evaluated(winner, files, f"{len(kept)} of {len(hunks)} edits")
                if await self._holds(trial, winner, gain):
                    dropped, trimmed = [*dropped, *group], trial
                    continue
            if len(group) > 1:
                groups += [group[len(group) // 2 :], group[: len(group) // 2]]
        return trimmed

    async def _evaluated(self, winner: Entry, files: Mapping[str, str], what: str) -> Entry:
        """Store a trial and have it evaluated. One from before a resume is used again."""
        records = self.records
        number = await records.run(records.history.find, TRIM, files)
        if number is None:
            proposal = Proposal(files, f"{winner.description} (trimmed to {what})".strip())
            plan = Plan(TRIM, winner.number, island=winner.plan.island)
            number = await records.run(records.attempts.add, proposal, plan=plan, trial=True)
        return await self.outcome(number)

    async def _holds(self, trial: Entry, winner: Entry, gain: float) -> bool:
        """Compare with the winner itself, so that small losses cannot add up."""
        if not (trial.evaluation and trial.evaluation.correct):
            return False
        losses: list[float] = []
        for seed in (next(self.confirmer.seeds) for _ in range(_ROUNDS)):
            full, less = [
                await self.confirmer.measure(it, Purpose.REPEAT, seed) for it in (winner, trial)
            ]
            if not (full.correct and less.correct):
                return False
            losses.append((full.score or 0) - (less.score or 0))
            if not (winner.noise or self.confirmer.initial.noise) or min(losses) > gain / 2:
                break
        return mean(losses) <= min(_margin(losses), _MOST_LOSS * gain)


def _margin(losses: Sequence[float]) -> float:
    return 3 * spread(losses) / math.sqrt(len(losses))
