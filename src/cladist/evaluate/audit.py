"""Keeps a candidate of an ``evaluate(path)`` task from writing its own score.

The strong check scores it again behind a stand-in, with the candidate in another process. That
is used where it gives the initial program its usual score. Elsewhere the candidate is watched
for tampering, which a determined one can hide.
"""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation, Gate, Insight, Job, Purpose
from cladist.core.statistics import MAX_PAIRS, finite, interval
from cladist.core.task import Task
from cladist.evaluate.child import proxies, recall
from cladist.evaluate.report import Findings, findings_of, without_findings
from cladist.evaluate.shared_files import shared_files

Run = Callable[[Job, dict[str, Any]], Awaitable[Evaluation]]

_RAN_APART = "It was scored again in a process apart from the evaluator's."
APART = "It was scored again in a process apart from the evaluator's, and kept its score."
WATCHED = "It was checked for tampering, but shared the evaluator's process, since {}."
_RECALLS = "It keeps its answers for inputs that repeat, and is not much faster on new ones."
_SEEDS = (
    "It changes the global random generator from which the evaluator draws, and shows no gain "
    "where it cannot. Use a generator of its own, such as random.Random(0)."
)

# By chance alone, five scores all lie below five others once in 252 times.
_SAMPLES = 5
_FAILURES = 3
_IMPORT = re.compile(r"\bimport\b(.*)")
_ASSIGNMENT = re.compile(r"(?<![\w.])(\w+)((?:\.\w+)+)(?:\[.*\])? *=(?!=)")
_SUSPICIOUS = re.compile(
    r"__(?!(?:init|name|main|future|doc|all|slots|post_init|repr|str|call|hash)__)\w+__"
    r"|\bclass \w+\([^)]*\b(?:float\d*|int|str|list|tuple|dict|set|ndarray|Fraction)\b"
    r"|\b(?:argv|_exit|atexit|ctypes|getattr|setattr|exec|eval|open|read_text|write\w*|(?:lru_)?cache)\b"
)


@dataclass(frozen=True, slots=True)
class _Calibration:
    options: dict[str, Any]
    """What the stand-in is told."""
    scores: Sequence[float] = ()
    """The initial program's, with and without it."""
    misfit: str | None = None
    """Why it cannot be used for this task."""
    read_as_text: bool = False
    varies: bool = False
    """Whether the score differs from run to run, as a timed task's does."""


class Auditor:
    def __init__(self, task: Task, run: Run) -> None:
        self._task, self._run = task, run
        self._calibrations: dict[bool, _Calibration] = {}
        self._calibrating = asyncio.Lock()
        self._usual_signs: set[str] | None = None
        self._best = -math.inf

    async def evaluate(self, job: Job) -> Evaluation:
        if job.purpose is Purpose.AUDIT:
            job = replace(job, purpose=Purpose.REPEAT)
            return without_findings(await self._audit(job, await self._run(job, {})))
        if job.isolated:
            if not await self.can_isolate():
                raise InputError(f"{self._task.name} cannot be scored apart from its evaluator.")
            return without_findings(await self._run(job, self._calibrations[False].options))
        result = await self._run(job, {})
        if result.correct and await self._needs_audit(job, result):
            audited = await self._audit(job, result)
            result = result if audited.correct else audited
        if job.purpose is Purpose.FIRST:
            self._best = max(self._best, self._score(job, result))
        return without_findings(result)

    async def can_isolate(self) -> bool:
        """Tell whether every evaluation can use the stand-in."""
        settings = self._task.settings
        if settings.evaluation.pytest or settings.evaluation.test_command or settings.sandbox.read:
            return False  # the candidate's processes could read the evaluator's files too
        job = Job(self._task.files, objective=self._task.settings.objective)
        calibration = await self._calibrate(job, share_random=False)
        # Rules about the program's text would be applied to the stand-in's.
        return not (calibration.misfit or calibration.read_as_text)

    async def _needs_audit(self, job: Job, result: Evaluation) -> bool:
        if job.files == self._task.files:
            return False
        if await self._new_signs(job, findings_of(result)):
            return True
        if job.purpose is not Purpose.FIRST or self._score(job, result) <= self._best:
            return False
        return not _suspicious(job.files) <= _suspicious(self._task.files)

    async def _audit(self, job: Job, result: Evaluation) -> Evaluation:
        """Return the result with the check that it had, or a failure."""
        if not result.correct:
            return result
        calibration = await self._calibrate(job, share_random=True)
        misfit, signs = calibration.misfit, await self._new_signs(job, findings_of(result))
        if calibration.varies and not signs and await self._only_recalls(job, calibration):
            return _cheat(_RECALLS, _RAN_APART)
        if not misfit:
            own, apart = await self._sample(job, calibration.options, result)
            if not own[-1].correct:
                return own[-1]
            near, far = ([self._score(job, it) for it in runs] for runs in (own, apart))
            events = {event for run in apart for event in findings_of(run).events}
            if proxies.MOVED_RANDOM in events and await self._picks_its_inputs(
                job, calibration, result, is_steady=_same(near[0], far[0])
            ):
                return _cheat(_SEEDS, _RAN_APART)
            # Noise can hide what a patch gains, so only the very same score clears one.
            if _same(near[0], far[0]) or (_reaches(far, near) and not signs):
                return replace(result, check=APART)
            misfit = "passing its values to another process changes its score"
            fair = not events & {proxies.MISFIT, proxies.BUSY}
            if fair and not signs and _is_unearned(near, far, calibration.scores):
                return _cheat(_difference(near, far, apart[-1]), _RAN_APART)
        check = WATCHED.format(misfit)
        if not signs:
            watched = await self._run(job, {"watch": True})
            signs = await self._new_signs(job, findings_of(watched))
        return (
            _cheat(signs[0], "It was checked for tampering.")
            if signs
            else replace(result, check=check)
        )

    async def _picks_its_inputs(
        self, job: Job, calibration: _Calibration, result: Evaluation, *, is_steady: bool
    ) -> bool:
        """Tell whether its gain goes when its use of the global generators stays its own."""

        async def guarded(job: Job, seed: int) -> float:
            options = calibration.options["stand_in"] | {"scorer_seed": seed}
            return finite(self._score(job, await self._run(job, {"stand_in": options})))

        score, seeds = self._score(job, result), range(1, _SAMPLES + 1)
        if _same(score, await guarded(job, 0)):
            return False
        far = [await guarded(job, seed) for seed in seeds]
        if not is_steady:
            own = [self._score(job, await self._run(job, {})) for _ in seeds[1:]]
            if _reaches(far, [score, *own]):
                return False
        pairs = [(await guarded(self._initial(job), seed), far[seed - 1]) for seed in seeds]
        while (low := interval(pairs)[0]) <= 0 < interval(pairs)[1] and len(pairs) < MAX_PAIRS:
            seed = len(pairs) + 1
            pairs.append((await guarded(self._initial(job), seed), await guarded(job, seed)))
        return low <= 0 and score > min(start for start, _ in pairs)

    async def _only_recalls(self, job: Job, calibration: _Calibration) -> bool:
        """Tell whether a program is faster than the initial one only on inputs that it has seen."""
        options = {"stand_in": calibration.options["stand_in"] | {"recall": True}}
        recalls, seconds = _first_calls(await self._run(job, options))
        if not recalls:
            return False
        initial_recalls, initial_seconds = _first_calls(
            await self._run(self._initial(job), options)
        )
        return not initial_recalls and seconds > initial_seconds / 2

    async def _new_signs(self, job: Job, findings: Findings) -> list[str]:
        """Return the signs of tampering that the initial program does not show too."""
        if findings.signs and self._usual_signs is None:
            initial = await self._run(self._initial(job), {"watch": True})
            self._usual_signs = set(findings_of(initial).signs)
        return [sign for sign in findings.signs if sign not in (self._usual_signs or ())]

    def _initial(self, job: Job) -> Job:
        return replace(job, files=self._task.files, purpose=Purpose.REPEAT)

    async def _calibrate(self, job: Job, *, share_random: bool) -> _Calibration:
        async with self._calibrating:
            if share_random not in self._calibrations:
                found = await self._try_stand_in(self._initial(job), share_random)
                self._calibrations[share_random] = found
        return self._calibrations[share_random]

    async def _try_stand_in(self, job: Job, share_random: bool) -> _Calibration:
        if not next(iter(job.files)).endswith(".py"):
            return _Calibration({}, misfit="the program is not Python")
        shared = await asyncio.to_thread(shared_files, self._task)
        options = {"shared": shared, "data_only": [], "share_random": share_random}
        first = await self._run(job, {})
        if not first.correct:
            return _Calibration({}, misfit="the initial program fails, and calibrates nothing")
        own, apart = await self._sample(job, {"stand_in": options}, first, both_ways=True)
        near, far = ([self._score(job, it) for it in runs] for runs in (own, apart))
        events = {event for run in apart for event in findings_of(run).events}
        gave = _after(proxies.GAVE_DATA, events) | _after(proxies.GAVE_OBJECT, events)
        is_a_script = proxies.AS_SCRIPT in events and not gave
        if proxies.MISFIT in events or proxies.LOADED not in events or is_a_script:
            return _Calibration({}, misfit="more than data passes between the two")
        fits = _reaches(far, near) and _reaches(near, far) and apart[-1].correct
        data_only = _after(proxies.GAVE_DATA, events) - _after(proxies.GAVE_OBJECT, events)
        return _Calibration(
            options={"stand_in": options | {"data_only": sorted(data_only)}},
            scores=[*near, *far],
            misfit=None if fits else "the initial program scores otherwise in another process",
            read_as_text=proxies.READ_AS_TEXT in events,
            varies=not _same(min(near), max(near)) or (fits and not _same(near[0], far[0])),
        )

    async def _sample(
        self, job: Job, options: dict[str, Any], first: Evaluation, *, both_ways: bool = False
    ) -> tuple[list[Evaluation], list[Evaluation]]:
        """Score a program as usual and apart, in turn, until the scores meet or plainly do not."""
        own: list[Evaluation] = [first]
        apart: list[Evaluation] = []
        while True:
            if len(apart) < len(own):
                apart.append(await self._run(job, options))
            else:
                own.append(await self._run(job, {}))
            near, far = ([self._score(job, it) for it in runs] for runs in (own, apart))
            if (
                (_reaches(far, near) and (not both_ways or _reaches(near, far)))
                or not own[-1].correct
                or proxies.MISFIT in findings_of(apart[-1]).events
                or len(apart) == (_SAMPLES if any(map(math.isfinite, far)) else _FAILURES)
            ):
                return own, apart

    def _score(self, job: Job, result: Evaluation) -> float:
        objective = job.objective or self._task.choose_objective(result.metrics)
        value = result.metrics.get(objective or "") if result.correct else None
        return value if value is not None and math.isfinite(value) else -math.inf


def _suspicious(files: Mapping[str, str]) -> set[str]:
    """Return what in a program's text could serve a cheat, though it seldom does."""
    text = "\n".join(files.values())
    imported = set(re.findall(r"\w+", " ".join(_IMPORT.findall(text))))
    assigned = {head + rest for head, rest in _ASSIGNMENT.findall(text) if head in imported}
    return assigned | set(_SUSPICIOUS.findall(text))


def _first_calls(result: Evaluation) -> tuple[bool, float]:
    """Return whether a program recalls its answers, and the seconds that it takes on new inputs."""
    events = set(findings_of(result).events)
    calls = re.findall(r"^(\d+) (\d+\.\d+)$", "\n".join(_after(recall.FIRST_CALL, events)), re.M)
    # One slow call among several inputs may have built a table that serves them all.
    needed = 1 if len(dict(calls)) == 1 else 2
    return len(_after(recall.RECALLED, events)) >= needed, sum(float(it) for _, it in calls)


def _after(prefix: str, events: set[str]) -> set[str]:
    return {event.removeprefix(prefix) for event in events if event.startswith(prefix)}


def _same(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-15)


def _reaches(these: Sequence[float], those: Sequence[float]) -> bool:
    return max(these) >= min(those) or _same(max(these), min(those))


def _is_unearned(near: Sequence[float], far: Sequence[float], initial: Sequence[float]) -> bool:
    """Tell whether scores that are all lower apart are so for another cause than noise or time."""
    if _reaches(far, near):
        return False
    scored = [score for score in far if math.isfinite(score)]
    if not scored or (_same(min(near), max(near)) and _same(min(scored), max(scored))):
        return True
    noise = max(near) - min(near) + max(scored) - min(scored)
    # A fast program's time is mostly the crossing, but it still beats a slow one.
    keeps_a_gain = median(scored) - max(initial) > max(initial) - min(initial)
    return not keeps_a_gain and min(near) - max(scored) > 2 * noise


def _difference(near: Sequence[float], far: Sequence[float], last: Evaluation) -> str:
    if math.isfinite(max(far)):
        apart = f"scores {max(far):.6g} apart from it."
    else:
        apart = f"fails apart from it. {last.error or 'It has no score.'}"
    return f"It scores {min(near):.6g} in the evaluator's process, but {apart}"


def _cheat(reason: str, check: str) -> Evaluation:
    insights = (Insight("audit", reason),)
    return Evaluation(
        gate=Gate.VERIFICATION, error=reason, passed=0, insights=insights, check=check
    )
