"""Compares a candidate with the original, as thoroughly as the occasion calls for."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from math import inf
from typing import Any

from cladist.core.task import Task
from cladist.evaluate.behaviour import remembering, wording
from cladist.evaluate.behaviour.baseline import (
    INNER,
    Mismatch,
    Noise,
    OriginalRun,
    Questions,
    short_name,
)
from cladist.evaluate.behaviour.compare import Comparer
from cladist.evaluate.behaviour.observer import Case, Observation, Observer
from cladist.evaluate.behaviour.tidying import Tidier
from cladist.evaluate.workspaces import Workspaces
from cladist.source.editable import changed_files, is_interpreted
from cladist.source.working_copy import is_within_blocks

_SECOND_LOOKS = 2
_STALE_S = 20
_MAKING_S, _FRESH_S, _PATIENCE_S = 1.5, 4, 60
_SHRINKING_ROUNDS, _SHRINKING_S = 8, 15
_SPECIAL_CASE, _NO_GAIN, _LEAST_TIMED_S = 10, 1.3, 0.005
_UNWATCHED = (
    "The benchmark's Python starts without Cladist's PYTHONPATH, so its calls cannot be compared. "
    "Run it without -I, -E or -S. Where a script or a Makefile sets PYTHONPATH, have it keep the "
    "old value in front, as in PYTHONPATH=$PYTHONPATH:src."
)


class Depth(IntEnum):
    SPEED = 0
    """Only whether it remembers answers."""
    BENCHMARK = 1
    """The benchmark's calls and effects, and variations of the recorded inputs."""
    TESTS = 2
    """Also the calls that the tests make."""
    FRESH = 3
    """Also inputs that no prompt has seen, and which of the changed lines run."""


class Differs(Exception):
    """The candidate does not do what the original does."""


@dataclass(slots=True)
class Likeness:
    speed_up: float | None = None
    """That of a first call, if the program remembers answers for later ones."""
    tidied: dict[str, str] = field(default_factory=dict)
    sentence: str = ""


class BehaviourCheck:
    def __init__(self, task: Task, workspaces: Workspaces) -> None:
        assert task.checkout
        self._task, self._manifest = task, task.checkout.manifest
        self._original, self._candidate = Observer(task, workspaces), Observer(task, workspaces)
        self._tidier = Tidier(task, self._original, self._candidate)
        self._comparer, self._noise = Comparer(task.settings.repository.tolerance), Noise()
        self._baselines: dict[str, OriginalRun] = {}
        self._questions: Questions | None = None
        self._turn, self._looked_s = asyncio.Lock(), 0.0

    async def close(self) -> None:
        await self._original.close()
        await self._candidate.close()

    async def survey(self) -> str | None:
        """Say what candidates will be compared on, or return None if there is nothing."""
        async with self._turn:
            await self._prepare()
            if self._is_unwatched():
                raise Differs(_UNWATCHED)
            return wording.compared(self._task, self._baselines, self._noise, self._questions)

    def _is_unwatched(self) -> bool:
        """A build may have turned the Python into something else."""
        run, given = self._baselines["benchmark"], self._task.settings.repository
        is_python = any(it.endswith(".py") for it in self._task.files.keys() & self._manifest.timed)
        return is_python and not (given.build or run.seen.watched or run.seen.code) and run.recorded

    async def tidy(self, files: Mapping[str, str]) -> dict[str, str]:
        async with self._turn:
            return await self._tidied(changed_files(self._task, files))

    async def _tidied(self, changed: Mapping[str, str]) -> dict[str, str]:
        tidied, complaints = await self._tidier.tidy(changed)
        if complaints:
            raise Differs(f"The repository's linter complains of it.\n{complaints}")
        return tidied

    async def check(self, files: Mapping[str, str], depth: Depth) -> Likeness:
        """Return what was found of a candidate that agrees, or raise ``Differs``."""
        changed, inner = changed_files(self._task, files), is_within_blocks(self._task, files)
        async with self._turn:
            questions = await self._prepare()
            baseline, found = self._baselines["benchmark"], Likeness()
            if depth is Depth.SPEED and not remembering.repetitions(baseline.seen.calls):
                return found
            seen = await self._watch("benchmark", changed, inner=inner)
            self._refuse_leftovers(baseline, seen)
            found.speed_up = await self._first_call_speed_up(baseline, seen, changed)
            if depth is Depth.SPEED:
                return found
            lines = wording.changed_lines(self._task, changed) if depth is Depth.FRESH else {}
            ran = await self._ask(questions, changed, inner=inner, lines=lines)
            if depth >= Depth.TESTS and "test" in self._baselines:
                ran |= (await self._watch("test", changed, inner=inner, lines=lines)).lines
            if depth is Depth.BENCHMARK:
                found.tidied = await self._tidied(changed)
            if depth is Depth.FRESH:
                fresh = await self._make(self._inputs(held_back=True), "fresh", _FRESH_S)
                ran |= await self._ask(fresh, changed, inner=inner, lines=lines)
                if any((path, at) not in ran for path in lines for at in lines[path]):
                    await self._candidate.keep(changed)
                    seen = await self._candidate.command("benchmark", wanted={}, lines=lines)
                    ran |= seen.lines
                what = wording.compared(self._task, self._baselines, self._noise, questions, fresh)
                found.sentence = wording.verdict(what, changed, lines, ran)
            return found

    async def _prepare(self) -> Questions:
        if self._questions is None:
            self._baselines["benchmark"] = await self._record("benchmark")
            if self._task.settings.repository.test and self._runs_python():
                self._baselines["test"] = await self._record("test")
            self._questions = await self._make(self._inputs(held_back=False), "usual", _MAKING_S)
        return self._questions

    def _runs_python(self) -> bool:
        in_python = any(it.endswith((".py", ".pyx")) for it in self._task.files)
        return in_python or bool(self._baselines["benchmark"].seen.calls)

    async def _record(self, name: str) -> OriginalRun:
        """Run the original twice: slowed and with other hashes, and then as a candidate is."""
        for recorded in (True, False):  # a benchmark may not bear its functions being wrapped
            await self._original.load({})
            first = await self._original.command(name, other=1, recorded=recorded, keep_inputs=True)
            if first.code == 0 or name == "test":
                break
        has_effects = name == "benchmark" and not self._manifest.suite and first.code == 0
        baseline = OriginalRun(first, self._comparer, has_effects, recorded, first.inputs, [first])
        await self._candidate.load({})
        baseline.seen = await self._candidate.command(
            name, recorded=recorded, wanted=baseline.wanted
        )
        self._noise.learn(baseline.mismatches(first))
        self._looked_s = time.monotonic()
        return baseline

    def _inputs(self, *, held_back: bool) -> list[Case]:
        """Of each function's inputs, the search sees the first two and then every other one."""
        chosen, counts = [], dict[tuple[str, str], int]()
        for name, baseline in self._baselines.items():
            for case in baseline.inputs:
                at = counts[name, case["function"]] = counts.get((name, case["function"]), 0) + 1
                if held_back or at <= 2 or at % 2 == 0:
                    chosen.append((at, case))
        return [case for _, case in sorted(chosen, key=lambda it: it[0])]

    async def _make(self, inputs: Sequence[Case], how: str, seconds: float) -> Questions:
        """Have the original vary the inputs, and answer them twice."""
        if not inputs:
            return Questions([], [], self._comparer)
        await self._original.load({})
        seed = secrets.randbits(32) if how == "fresh" else 0
        slowest = max((it["wall_s"] for it in self._baselines["benchmark"].seen.calls), default=0)
        if how != "smaller":
            seconds += min(slowest * (12 if how == "fresh" else 2), _PATIENCE_S)
        first = (
            await self._original.replay(inputs, other=1, make=how, seed=seed, seconds=seconds)
        ).calls
        cases = [it["case"] for it in first]
        where = self._original if how == "smaller" else self._candidate
        await where.load({})
        second = (await where.replay(cases, seconds=_PATIENCE_S)).calls
        questions = Questions(cases[: len(second)], second, self._comparer)
        self._noise.learn(questions.mismatches(first))
        return questions

    async def _watch(
        self, name: str, changed: Mapping[str, str], *, inner: bool, lines: object = None
    ) -> Observation:
        baseline = self._baselines[name]
        run = partial(
            Observer.command, name=name, recorded=baseline.recorded, wanted=baseline.wanted
        )
        await self._candidate.load(changed)
        seen = await run(self._candidate, lines=lines or {})

        async def look_again(other: int) -> None:
            await self._original.load({})
            baseline.others.append(await run(self._original, other=other))
            self._noise.learn(baseline.mismatches(baseline.others[-1]))

        if name == "benchmark" and seen.code != 0 == baseline.seen.code:
            raise Differs(f"The benchmark fails while its calls are recorded.\n{seen.errors}")
        mismatches = partial(baseline.mismatches, seen, inner=inner)
        if found := await self._beyond_noise(mismatches, look_again, len(baseline.others)):
            # A small input says more than the benchmark's own.
            own = [it for it in baseline.inputs if it["function"] == found.function]
            await self._ask(await self._prepare(), changed, inner=inner)
            raise Differs(await self._explained(found, own[0] if own else None, changed))
        return seen

    async def _beyond_noise(
        self,
        mismatches: Callable[[], Iterator[Mismatch]],
        look_again: Callable[[int], Awaitable[None]],
        looks: int,
    ) -> Mismatch | None:
        """Before a candidate is blamed, the original has to show again that it is steady."""
        while found := await asyncio.to_thread(_first, self._noise.without(mismatches())):
            stale = not found.function and time.monotonic() > self._looked_s + _STALE_S
            if looks > _SECOND_LOOKS and not stale:
                break
            await look_again(looks := looks + 1)
            self._looked_s = time.monotonic()
        return found

    async def _ask(
        self, questions: Questions, changed: Mapping[str, str], *, inner: bool, lines: object = None
    ) -> set[tuple[str, int]]:
        """Return the lines that ran."""
        if not questions.cases:
            return set()
        await self._candidate.keep(changed)
        limit_s = _SHRINKING_S + 5 * sum(it.get("wall_s", 0) for it in questions.answers)
        seen = await self._candidate.replay(questions.cases, seconds=limit_s, lines=lines or {})

        def mismatches() -> Iterator[Mismatch]:
            found = questions.mismatches(seen.calls)
            return (it for it in found if inner or not it.function.endswith(INNER))

        async def look_again(other: int) -> None:
            await self._original.load({})
            again = await self._original.replay(questions.cases, other=other, seconds=_PATIENCE_S)
            self._noise.learn(questions.mismatches(again.calls))

        if found := await self._beyond_noise(mismatches, look_again, _SECOND_LOOKS):
            raise Differs(await self._explained(found, found.case, changed))
        if any(case["role"] == "near" for case in questions.cases):
            _refuse_special_cases(
                questions, await self._candidate.replay(questions.cases, seconds=_PATIENCE_S)
            )
        return seen.lines

    async def _explained(
        self, found: Mismatch, case: Case | None, changed: Mapping[str, str]
    ) -> str:
        """Cut the input down for as long as the difference stays."""
        deadline_s = time.monotonic() + _SHRINKING_S
        if case:
            await self._candidate.keep(changed)
        for _ in range(_SHRINKING_ROUNDS):
            if case is None or time.monotonic() > deadline_s:
                break
            smaller = await self._make([case], "smaller", _MAKING_S)
            if not smaller.cases:
                break
            seen = await self._candidate.replay(smaller.cases, seconds=_SHRINKING_S)
            if not (less := _first(self._noise.without(smaller.mismatches(seen.calls)))):
                break
            found, case = less, less.case
        return f"It does not do what the original does. {found}"

    def _refuse_leftovers(self, baseline: OriginalRun, seen: Observation) -> None:
        usual = [baseline.seen, *baseline.others]
        if baseline.seen.code == 0 and len(seen.new) > max(len(it.new) for it in usual):
            name = next(it for it in seen.new if it not in baseline.seen.new)
            raise Differs(
                f"It leaves a file behind that the original does not: {name}. What is kept from "
                "one run of the benchmark to the next is no gain."
            )

    async def _first_call_speed_up(
        self, baseline: OriginalRun, seen: Observation, changed: Mapping[str, str]
    ) -> float | None:
        """Return None unless it remembers answers. Raise ``Differs`` if that is all it does."""
        suspects = {}
        for function, turns in remembering.repetitions(baseline.seen.calls).items():
            clock = remembering.clock_for(baseline.seen, function, turns)
            times = [remembering.cost(it, function, turns, clock) for it in (baseline.seen, seen)]
            if remembering.is_suspicious(*times):
                suspects[function] = turns, clock, times
        if not suspects:
            return None
        wanted = {name: remembering.sample(turns) for name, (turns, *_) in suspects.items()}
        counted = await self._both(changed, wanted=wanted, count_lines=True)
        native = not all(map(is_interpreted, changed))
        for function, (turns, _, times) in list(suspects.items()):
            usual, lines = (remembering.cost(it, function, turns, "lines") for it in counted)
            if not remembering.remembers(times, lines, usual, native=native):
                del suspects[function]
        if not suspects:
            return None

        def speed_up(original: Observation, candidate: Observation) -> float:
            before, after = (
                [remembering.cost(run, name, *found[:2]) for name, found in suspects.items()]
                for run in (original, candidate)
            )
            return sum(min(it.first, it.later) for it in before) / (
                sum(it.first for it in after) or inf
            )

        found = speed_up(baseline.seen, seen)
        for _ in range(_SECOND_LOOKS):  # a modest gain has to show each time
            if remembering.LEAST_SPEED_UP <= found < remembering.PLAIN_SPEED_UP:
                found = min(found, speed_up(*await self._both(changed, wanted=baseline.wanted)))
        if found < remembering.LEAST_SPEED_UP or self._manifest.suite:
            names = map(short_name, suspects)
            raise Differs(
                f"It remembers the answers of {', '.join(names)} from one repetition of the "
                "benchmark to the next, which is no gain. Make the first call faster: keep a cache "
                "local to one call, and build any fixed table when the module is imported."
            )
        return found

    async def _both(self, changed: Mapping[str, str], **order: Any) -> list[Observation]:
        """Run the benchmark with the original, and then with the candidate."""
        runs = []
        for observer, files in ((self._original, {}), (self._candidate, changed)):
            await observer.load(files)
            runs.append(await observer.command("benchmark", **order))
        return runs


def _first(mismatches: Iterator[Mismatch]) -> Mismatch | None:
    try:
        return next(mismatches, None)
    except (TypeError, ValueError, LookupError, AttributeError, OverflowError, RecursionError):
        raise Differs("It wrote over the record of its calls.") from None


def _refuse_special_cases(questions: Questions, seen: Observation) -> None:
    """A great gain on a recorded input has to show on one that is nearly the same."""
    gains: dict[tuple[str, str], list[float]] = {}
    for case, old, new in zip(questions.cases, questions.answers, seen.calls, strict=False):
        if old.get("cpu_s", 0) > _LEAST_TIMED_S and new.get("cpu_s"):
            gains.setdefault((case["function"], case["role"]), []).append(
                old["cpu_s"] / new["cpu_s"]
            )
    for (function, role), near in gains.items():
        recorded = max(gains.get((function, "recorded"), [0]))
        if role == "near" and len(near) > 1 and max(near) < _NO_GAIN and recorded > _SPECIAL_CASE:
            raise Differs(
                f"{short_name(function)} is {recorded:.0f} times faster on the benchmark's own "
                "input, and no faster on inputs that are nearly the same."
            )
