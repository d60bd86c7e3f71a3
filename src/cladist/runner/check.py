"""Tries a task before a run: its gates, its noise, its models and its likely cost."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from random import Random
from statistics import fmean
from typing import Literal

from cladist.core.attempts import Brief, Plan, Program
from cladist.core.errors import ModelOutage, ModelRefused
from cladist.core.evaluation import Evaluation, Job, Purpose
from cladist.core.models import Prompt
from cladist.core.statistics import mean, same, spread
from cladist.core.task import Task
from cladist.engine.control import Control
from cladist.engine.parts import Parts, open_parts
from cladist.llm.prices import price_usd
from cladist.propose.prompt import PromptBuilder
from cladist.propose.prompt_parts import blocks_of, tokens
from cladist.report.words import counted, dollars, duration, number
from cladist.runner.defaults import with_defaults
from cladist.runner.initial import NO_SANDBOX, first_evaluation, judged_alone
from cladist.runner.repository import vet_commands
from cladist.runner.tiers import step_to_full_tier
from cladist.source.blocks import bodies, has_marker, with_bodies
from cladist.worker.backend import Backend, open_backend

Level = Literal["ok", "warning", "error"]

_COMFORT = {"metrics": 5, "files": 50, "lines": 5_000, "tokens": 200_000}
_REPEATS = 4
_KEY_PATIENCE_S = 60
_REPLY_TOKENS = 2_000
_CALL_S = 30
_ENDLESS_C = (
    "__attribute__((constructor)) static void endless_(void) { for (volatile int i = 1; i;); }"
)
_ENDLESS = {".py": "while True: pass", ".c": _ENDLESS_C, ".cc": _ENDLESS_C, ".cpp": _ENDLESS_C}


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    level: Level
    text: str


async def check_task(task: Task) -> AsyncIterator[Finding]:
    """Yield the findings as they are made. Raise ``InputError`` where a run would."""
    task = task.with_settings(with_defaults(task.settings))
    async with open_parts(task, Control()) as parts:
        async with open_backend(task) as backend:
            confined = backend.sandbox != "none"
            yield (
                Finding("sandbox", "ok", backend.sandbox)
                if confined
                else _warn("sandbox", NO_SANDBOX)
            )
            if step := step_to_full_tier(task, backend.sandbox):
                yield Finding("full tier", "ok", step)
            initial = judged_alone(task, await first_evaluation(task, backend))
            async for finding in _try_programs(task, backend, initial):
                yield finding
        yield await _endless_loop(task, initial)
        for finding in _sizes(task, initial):
            yield finding
        for label in parts.models:
            yield await _key(parts, label)
        yield _estimate(task, initial, backend.workers)


async def _try_programs(
    task: Task, backend: Backend, initial: Evaluation
) -> AsyncIterator[Finding]:
    for warning in await vet_commands(task, backend, initial):
        plain = task.checkout and warning.startswith(
            ("Each program", "Over ", "The benchmark gives")
        )
        yield Finding("commands", "ok" if plain else "warning", warning)
    yield _initial(task, initial)
    if initial.correct:
        yield await _noise(task, backend, initial)
    if initial.correct and backend.has_holdout:
        yield Finding("held-out inputs", "ok", "They will decide the verdict.")
    for name, edit in (("syntax error", ")(}{ ]] @@ ;\n"), ("empty block", "")):
        files = {path: _with_body(text, edit) for path, text in task.files.items()}
        yield _penalty(name, initial, judged_alone(task, await backend.evaluate(Job(files))))


def _warn(check: str, text: str) -> Finding:
    return Finding(check, "warning", text)


def _initial(task: Task, initial: Evaluation) -> Finding:
    if not initial.correct:
        text = f"It fails verification ({initial.passed:.0%} passed): {initial.error}"
        return _warn("initial program", f"{text} The search will have to repair it first.")
    objective = task.choose_objective(initial.metrics)
    text = f"{objective} = {number(initial.score)}, in {initial.duration_s:.2f} s."
    if initial.score in (0, 1):
        advice = (
            "If the score is only ever 0 or 1, the search has no gradient: give partial credit."
        )
        return _warn("initial program", f"{text} That looks like a pass/fail score. {advice}")
    return Finding("initial program", "ok", text)


async def _noise(task: Task, backend: Backend, initial: Evaluation) -> Finding:
    scores = [initial.score or 0.0]
    for seed in range(1, _REPEATS + 1):
        job = Job(task.files, Purpose.REPEAT, seed, task.settings.objective)
        repeat = judged_alone(task, await backend.evaluate(job))
        if not repeat.correct:
            return Finding(
                "noise", "error", f"Run again, the initial program failed: {repeat.error}"
            )
        scores.append(repeat.score or 0.0)
        if seed == 2 and same(*scores):
            return Finding("noise", "ok", "The score repeats exactly.")
    deviation, centre = spread(scores), mean(scores)
    share = f" ({deviation / abs(centre):.1%})" if centre else ""
    return _warn(
        "noise",
        f"The score has a standard deviation of {deviation:.3g}{share} over {len(scores)} runs. "
        "Leaders will be measured again, and smaller gains than this may not be confirmed.",
    )


def _with_body(text: str, body: str) -> str:
    return with_bodies(text, [body] * len(bodies(text)))


def _penalty(name: str, initial: Evaluation, broken: Evaluation) -> Finding:
    if not broken.correct:
        return Finding(name, "ok", f"It gets a penalty, at {broken.gate}.")
    text = f"It is scored {number(broken.score)}, as if it were correct."
    if initial.correct and (broken.score or 0) > (initial.score or 0):
        return Finding(name, "error", f"{text} That beats the initial program. Fail it instead.")
    return _warn(name, f"{text} Raise an exception, or cladist.Invalid, for a broken program.")


async def _endless_loop(task: Task, initial: Evaluation) -> Finding:
    """Try a program that never ends, under a time limit that the user need not sit through."""
    path = next(path for path, text in task.files.items() if has_marker(text))
    limit_s = min(task.settings.evaluation.timeout, 2 + 2 * initial.duration_s)
    loop = _ENDLESS.get(PurePath(path).suffix.lower())
    if loop is None:
        timeout = duration(task.settings.evaluation.timeout)
        return Finding("endless loop", "ok", f"Not tried in this language. The limit is {timeout}.")
    hasty = task.settings.updated({"evaluation": {"timeout": limit_s}}, "the check")
    async with open_backend(task.with_settings(hasty)) as backend:
        evaluation = await backend.evaluate(
            Job(task.files | {path: f"{task.files[path]}\n{loop}\n"})
        )
    return _penalty("endless loop", initial, judged_alone(task, evaluation))


def _sizes(task: Task, initial: Evaluation) -> list[Finding]:
    texts = [task.problem, *task.files.values(), *task.context.values()]
    sizes = {
        "metrics": len(initial.metrics),
        "files": len(task.files),
        "lines": sum(text.count("\n") for text in task.files.values()),
        "tokens": sum(map(tokens, texts)),
    }
    large = [
        _warn(
            "size", f"{size:,} {unit} is more than {_COMFORT[unit]:,}. Models do better with fewer."
        )
        for unit, size in sizes.items()
        if size > _COMFORT[unit]
    ]
    figures = ", ".join(counted(size, unit[:-1]) for unit, size in sizes.items())
    return large or [Finding("size", "ok", f"{figures}.")]


async def _key(parts: Parts, label: str) -> Finding:
    if parts.task.settings.ensemble[label].provider == "command":
        return Finding("model", "ok", f"{label}: the program exists. It was not run.")
    started = time.monotonic()
    try:
        async with asyncio.timeout(_KEY_PATIENCE_S):
            reply = await parts.models[label].complete(Prompt("Be brief.", ("Say OK.",)))
    except (ModelRefused, ModelOutage) as error:
        return Finding("model", "error", str(error))
    except TimeoutError:
        return Finding("model", "error", f"{label} gave no answer in {_KEY_PATIENCE_S} s.")
    took = f"{time.monotonic() - started:.1f} s"
    return Finding(
        "model", "ok", f"{label} answered a greeting in {took} (cost {dollars(reply.cost_usd)})."
    )


def _estimate(task: Task, initial: Evaluation, workers: int) -> Finding:
    settings, budget = task.settings, task.settings.budget
    seconds, price = initial.duration_s / workers, _call_price(task, initial)
    limits: Mapping[str, float | None] = {
        "programs": budget.max_programs,
        "calls": budget.max_calls if settings.models else None,
        "cost": budget.max_cost // price if price and budget.max_cost is not None else None,
    }
    if settings.models:
        seconds = max(seconds, _CALL_S / settings.concurrency)
    counts = [limit for limit in limits.values() if limit is not None]
    counts += [budget.max_duration / max(seconds, 1e-3)] if budget.max_duration else []
    count = int(min(counts))
    text = f"About {counted(count, 'program')} in {duration(count * seconds)}"
    if not settings.models:
        return Finding("estimate", "ok", f"{text}, with no model and no cost.")
    cost = dollars(None if price is None else price * count)
    basis = f"if a reply takes {_CALL_S} s and {_REPLY_TOKENS:,} tokens besides its code"
    level: Level = "warning" if count < 5 else "ok"
    little = " That is hardly any search: raise the budget." if count < 5 else ""
    return Finding("estimate", level, f"{text}, cost {cost}, {basis}.{little}")


def _call_price(task: Task, initial: Evaluation) -> float | None:
    """Return the mean price of one edit, with no help from a cache."""
    settings = task.settings
    if not settings.models:
        return None
    brief = Brief(Plan("edit", 0), Program(0, task.files, evaluation=initial))
    code = tokens(blocks_of(task.files))
    prompt = tokens(PromptBuilder(task).build(brief, Random(0)).text)
    prompt += code * settings.search.inspirations
    prices = [price_usd(spec, settings, prompt, code + _REPLY_TOKENS) for spec in settings.models]
    known = [price for price in prices if price is not None]
    weights = [spec.weight or 1 for spec in settings.models]
    return fmean(known, weights) if known == prices else None
