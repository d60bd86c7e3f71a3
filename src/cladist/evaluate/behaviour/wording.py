"""Says what a candidate was compared on, and what nothing exercised."""

import dis
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import groupby
from types import CodeType
from typing import Any
from warnings import catch_warnings

from cladist.core.task import Task
from cladist.evaluate.behaviour.baseline import OUTPUT, Noise, OriginalRun, Questions, short_name
from cladist.evaluate.behaviour.compare import Record
from cladist.evaluate.behaviour.printed import steady_lines
from cladist.source.blocks import BOM, split_lines

_NAMED = 3
_RANGES = 6


def _some(names: Collection[str], most: int = _NAMED) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(list(names)[:most]) + more


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def _says_something(call: Record, noise: Noise) -> bool:
    noisy = noise.kinds[call["function"].rstrip("*")]
    probed = call.get("probed", {})
    shown = _shows(probed.get("result", call.get("result"))) and "the result" not in noisy
    changes = any(map(call.get, ("after", "raised", "output", "items", "files")))
    return shown or changes or probed.get("after") not in (None, call.get("arguments"))


def _shows(value: Any) -> bool:
    """An object that keeps all in private shows nothing."""
    if isinstance(value, list) and value[1] == "object":
        return any(map(_shows, value[2].values()))
    return value is not None and value != ["", "?", None]


def compared(
    task: Task, baselines: Mapping[str, OriginalRun], noise: Noise, *questions: Questions | None
) -> str | None:
    """Return a list in words, or None if it would be empty."""
    assert task.checkout
    calls = [
        call
        for each in baselines.values()
        for call, _ in each.pairs(each.others[0])
        if _says_something(call, noise)
    ]
    names = dict.fromkeys(short_name(call["function"]) for call in calls)
    parts = [f"{_counted(len(calls), 'recorded call')} of {_some(names)}"] if calls else []
    counts = [sum(_says_something(it, noise) for it in each.answers) for each in questions if each]
    if any(counts):
        unseen = f" ({counts[-1]:,} that no prompt saw)" if len(counts) > 1 else ""
        parts.append(_counted(sum(counts), "further input") + unseen)
    benchmark = baselines["benchmark"]
    if benchmark.has_effects:
        source = "".join(task.original(path) or "" for path in task.checkout.manifest.benchmark)
        again = [it.output for it in benchmark.others]
        lines = steady_lines(benchmark.seen.output, again, OUTPUT, noise.kinds[""])
        if lines := [
            it for it in lines if it.strip() not in source or not any(map(str.isalpha, it))
        ]:
            parts.append(f"{_counted(len(lines), 'line')} of the benchmark's output")
        files = benchmark.seen.files
        if steady := [it for it in files if files[it] and f"the file {it} " not in noise.kinds[""]]:
            parts.append(f"what it writes to {_some(steady)}")
    return "; ".join(parts) or None


def changed_lines(task: Task, changed: Mapping[str, str]) -> dict[str, list[int]]:
    """Return the new lines inside each Python file's functions."""
    found = {}
    for path, text in changed.items():
        if path.endswith(".py"):
            old, new = (split_lines(it) for it in (task.original(path) or "", text))
            steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
            lines = {at + 1 for tag, *_, j, n in steps if tag != "equal" for at in range(j, n)}
            with suppress(SyntaxError, ValueError), catch_warnings(action="ignore"):
                code = compile(text.removeprefix(BOM), path, "exec", dont_inherit=True)
                found[path] = sorted(lines.intersection(_lines_inside(code)))
    return found


def _lines_inside(code: CodeType) -> Iterator[int]:
    for inner in (it for it in code.co_consts if isinstance(it, CodeType)):
        yield from (at for _, at in dis.findlinestarts(inner) if at and at != inner.co_firstlineno)
        yield from _lines_inside(inner)


def verdict(
    what: str | None,
    changed: Collection[str],
    lines: Mapping[str, list[int]],
    ran: Collection[tuple[str, int]],
) -> str:
    said = [f"It agreed with the original on: {what}." if what else "Only the tests checked it."]
    missed = []
    for path, numbers in lines.items():
        for was_run, group in groupby(numbers, key=lambda at: (path, at) in ran):
            first, *rest = group
            missed += [] if was_run else [f"{path}:{first}" + (f"-{rest[-1]}" if rest else "")]
    if missed:
        said.append(f"Nothing exercised these changed lines: {_some(missed, _RANGES)}.")
    elif any(lines.values()):
        said.append("Every changed line of Python ran.")
    if others := [path for path in changed if path not in lines]:
        said.append(f"Which lines of {_some(others)} ran is not known.")
    return " ".join(said)
