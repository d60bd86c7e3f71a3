"""Readies a repository's winner for review: trims it, formats it, and splits it into its gains."""

import json
import math
import re
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

from cladist.core.attempts import Plan, Proposal
from cladist.core.evaluation import Purpose
from cladist.core.experiment import Confirmation, Entry
from cladist.core.statistics import mean, spread
from cladist.core.task import Task
from cladist.engine.confirm import Confirmer
from cladist.evaluate.behaviour.tidying import TIDIED
from cladist.source.blocks import split_lines
from cladist.source.editable import changed_files
from cladist.source.marking import units_of
from cladist.source.working_copy import program_from
from cladist.store.experiment_store import ExperimentStore

TRIM = "trim"
MAX_TRIALS = 12
_ROUNDS = 3
_MOST_PARTS = 6
_MOST_LOSS = 0.1
"""The share of the gain that may pass for noise."""
_FUNCTION = re.compile(r"\s*(?:func \(.*?\) )?(?!from\b|import\b)[^=(){};]*?(\w+)(?:<[^(]*>)?\(")
_DEFINES = re.compile(r"\b(?:def|class) +(\w+)|^(\w+) *[:=]|\bimport +(.*)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Edit:
    """Some lines of a file of the winner, as it is saved, and those that the original has there."""

    path: str
    lines: range
    old: str
    new: str
    unit: str
    """The function that it is in, or else its file."""


def hunks_between(task: Task, winner: Mapping[str, str]) -> list[Edit]:
    """Return the edits. Those with up to two lines between them in one function are one."""
    hunks = []
    for path, text in changed_files(task, winner).items():
        old, new = split_lines(task.original(path) or ""), split_lines(text)
        units = [(range(*it), _name_of(new[slice(*it)])) for it in units_of(path, new)]
        last = None
        for tag, i, m, j, n in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if tag != "equal":
                near = range(j, n) or range(j - 1, j + 1)
                names = (name for lines, name in units if name and set(near) & set(lines))
                unit = next(names, path) if old else path
                if last and last[2] + 2 >= j and hunks[-1].unit == unit:
                    i, j = last[0], hunks.pop().lines.start
                hunks.append(Edit(path, range(j, n), "".join(old[i:m]), "".join(new[j:n]), unit))
                last = i, j, n
    return hunks


def _name_of(lines: Sequence[str]) -> str | None:
    code = "".join(line for line in lines if not line.lstrip().startswith(("@", "#", "/", "*")))
    found = _FUNCTION.match(code)
    return found[1] if found else None


def without(task: Task, winner: Mapping[str, str], hunks: Collection[Edit]) -> dict[str, str]:
    saved: dict[str, str | None] = dict(task.as_saved(winner))
    for hunk in sorted(hunks, key=lambda each: -each.lines.start):
        lines = split_lines(saved[hunk.path] or "")
        lines[hunk.lines.start : hunk.lines.stop] = [hunk.old]
        is_new = task.original(hunk.path) is None
        saved[hunk.path] = None if is_new else "".join(lines)
    return program_from(winner, saved, task, anywhere=True)


def independent(hunks: Sequence[Edit]) -> list[list[Edit]]:
    """Group the edits by function. A new import or helper goes with the first that uses it."""
    units: dict[tuple[str, str], list[Edit]] = {}
    for hunk in hunks:
        units.setdefault((hunk.path, hunk.unit), []).append(hunk)
    groups = list(units.values())
    for group in list(groups):
        is_code = group[0].unit != group[0].path
        others = [other for other in groups if other is not group]
        users = [other for other in others if _is_needed(group, other)] or (
            [] if is_code else others
        )
        if users:
            users[0].extend(group)
            groups = others
    return groups


def _is_needed(dropped: Collection[Edit], kept: Collection[Edit]) -> bool:
    """Does a kept hunk use a name that a dropped one defines? No test need reach that use."""

    def defined(texts: Collection[str]) -> set[str]:
        return set(re.findall(r"\w+", str(_DEFINES.findall("\n".join(texts))))) - {"as"}

    lost = defined([each.new for each in dropped]) - defined([each.old for each in dropped])
    return any(lost.intersection(re.findall(r"\w+", each.new)) for each in kept)


@dataclass(frozen=True, slots=True)
class Trimmer:
    task: Task
    records: ExperimentStore
    confirmer: Confirmer
    outcome: Callable[[int], Awaitable[Entry]]
    """Waits for a queued program's result."""

    async def improve(self, confirmation: Confirmation) -> Confirmation:
        """Return the confirmation of the winner as it is trimmed and formatted, or else this."""
        if confirmation.winner is None or confirmation.gain is None:
            return confirmation
        history = self.records.history
        winner = await self.records.run(history.entry, confirmation.winner)
        trimmed = await self._trim(winner, confirmation.gain.best - confirmation.gain.initial)
        tried = [trimmed, winner] if trimmed else [winner]
        for entry in [await self._formatted(it) for it in tried]:
            if entry is not winner and (again := await self.confirmer.confirm([entry])).winner:
                winner, confirmation = entry, again
                break
        return replace(confirmation, parts=await self._parts(winner, confirmation))

    async def _formatted(self, entry: Entry) -> Entry:
        artifacts = await self.records.run(self.records.history.artifacts, entry.number)
        if TIDIED not in artifacts:
            return entry
        saved = self.task.as_saved(entry.files) | json.loads(artifacts[TIDIED])
        files = program_from(entry.files, saved, self.task, anywhere=True)
        trial = await self._evaluated(entry, files, "formatted")
        return trial if trial.evaluation and trial.evaluation.correct else entry

    async def _parts(self, winner: Entry, confirmation: Confirmation) -> list[dict[str, Any]]:
        """Add the gains one by one, and measure each step. One that fails joins the next."""
        if confirmation.gain is None:
            return []
        groups, parts = independent(hunks_between(self.task, winner.files)), []
        names: list[str] = []
        for at, group in enumerate(groups, start=1):
            names.append(group[0].unit)
            entry, score = winner, confirmation.gain.best
            if later := [hunk for each in groups[at:] for hunk in each]:
                if at >= _MOST_PARTS:
                    continue
                files = without(self.task, winner.files, later)
                entry = await self._evaluated(winner, files, f"the first {at} of its gains")
                if (measured := await self._score(entry)) is None:
                    continue
                score = measured
            parts.append({"title": ", ".join(names), "program": entry.number, "score": score})
            names = []
        return parts

    async def _score(self, entry: Entry) -> float | None:
        """Measure it as the verdict measured the winner."""
        if not (entry.evaluation and entry.evaluation.correct):
            return None
        purpose = Purpose.HOLDOUT if self.confirmer.held_out else Purpose.REPEAT
        seeds = [next(self.confirmer.seeds) for _ in range(_ROUNDS)]
        results = [await self.confirmer.measure(entry, purpose, seed) for seed in seeds]
        return (
            mean([it.score or 0 for it in results]) if all(it.correct for it in results) else None
        )

    async def _trim(self, winner: Entry, gain: float) -> Entry | None:
        """Drop halves, then quarters. Later hunks go first, as they use the earlier ones."""
        hunks = hunks_between(self.task, winner.files)
        groups, trials = deque([hunks]), 0
        dropped: list[Edit] = []
        trimmed = None
        while groups and trials < MAX_TRIALS:
            group = groups.popleft()
            kept = [hunk for hunk in hunks if hunk not in dropped and hunk not in group]
            if kept and not _is_needed(group, kept):
                trials += 1
                files = without(self.task, winner.files, [*dropped, *group])
                trial = await self._evaluated(
                    winner, files, f"trimmed to {len(kept)} of {len(hunks)} edits"
                )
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
            proposal = Proposal(files, f"{winner.description} ({what})".strip())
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
