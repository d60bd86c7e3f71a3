"""Keeps a repository's candidate from writing its own score."""

import re
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import replace
from math import inf
from pathlib import Path
from statistics import median

from cladist.core.evaluation import Evaluation, Job
from cladist.core.settings.repository import WORKLOAD
from cladist.core.task import Task
from cladist.evaluate.child.messages import TESTED_SEEDS

Run = Callable[[Job], Awaitable[Evaluation]]

_OUTSIDE = "_outside."
"""Begins the figures that the adapter takes itself. They are no metrics of the program."""
_ROUNDS = 3
_LEAST_SHOWN = 0.5
"""The share of a reported saving that must show from outside."""
_LEAST_NOISE_S = 0.02
_SLOWER = 1.05
_CLOCK = r"(?i:time|clock|perf_counter|monotonic|now|elapsed)\w*"
_FILLS_TIME = re.compile(
    rf"\b(?:while|until)\b[^\n]*{_CLOCK}|\b(?:if|for)\b[^\n]*{_CLOCK}[^\n]*[<>][^\n]*\n?[^\n]*break"
    r"|autorange|pyperf|pytest.benchmark|[cC]riterion|testing\.Benchmark|-bench\b|hyperfine"
)
_TRICKS = {
    r"\b(?:inspect\.(?:stack|currentframe|getouterframes)|_getframe|_current_frames|[ft]b?_back"
    r"|extract_stack|gc\.get_(?:objects|referrers)|__main__\.\w|import __main__)": (
        "looks into its callers"
    ),
    r"\b(?:Date\.now|performance\.now|process\.hrtime(?:\.bigint)?|console\.log|JSON\.stringify"
    r"|process\.stdout\.write)\s*=[^=]|\bSystem\.setOut\b"
    r"|^(?:extern \"C\" )?\w[\w ]* (?:clock_gettime|gettimeofday|clock|printf)\([^;]*$": (
        "replaces a clock or the output"
    ),
    r"(?i:cladist)[\w-]*|PYTEST_CURRENT_TEST": "asks whether it is being judged",
}


def without_figures(evaluation: Evaluation) -> Evaluation:
    metrics = {k: v for k, v in evaluation.metrics.items() if not k.startswith(_OUTSIDE)}
    return replace(evaluation, metrics=metrics)


def tricks(task: Task, files: Mapping[str, str]) -> Iterator[str]:
    for path, text in files.items():
        for pattern, what in _TRICKS.items():
            now, before = (
                Counter(re.findall(pattern, each, re.MULTILINE))
                for each in (text, task.original(path) or "")
            )
            for found in now.keys() - before.keys():
                yield f"{path} {what}, with `{found.strip()}`. No benchmark can judge that."


def other_workloads(original: Evaluation, evaluation: Evaluation) -> str | None:
    """Say how a suite's report differs from the original's in more than its times."""
    was, now = (
        {it for it in each.metrics if it.startswith(WORKLOAD)} for each in (original, evaluation)
    )
    for name in sorted(was ^ now):
        return (
            f"The workload {name.removeprefix(WORKLOAD)} is {'missing' if name in was else 'new'}."
        )
    if _figure(evaluation, "reports") != _figure(original, "reports"):
        return "It printed a line that looks like one of the benchmark's."
    return None


async def audit_workloads(task: Task, job: Job, first: Evaluation, run: Run) -> str:
    """Name the workloads that are slower in each of several rounds."""
    job = replace(job, seed=TESTED_SEEDS)
    names = [name for name in first.metrics if name.startswith(WORKLOAD)]
    slower: dict[str, list[float]] = {name: [] for name in names if len(names) > 1}
    for _ in range(_ROUNDS):
        if slower:
            before, after = [await run(replace(job, files=it)) for it in (task.files, job.files)]
            for name, ratios in slower.items():
                ratios.append((before.metrics.get(name) or 0) / (after.metrics.get(name) or inf))
            slower = {name: ratios for name, ratios in slower.items() if min(ratios) > _SLOWER}
    said = [f"{name.removeprefix(WORKLOAD)} by {median(it) - 1:.0%}" for name, it in slower.items()]
    if said:
        return f"WARNING: these workloads got slower: {', '.join(said)}."
    return f"Its suite's own report was read, and no workload of {len(names)} got slower."


def _figure(evaluation: Evaluation, name: str) -> float:
    return evaluation.metrics.get(_OUTSIDE + name) or 0.0


async def audit_score(task: Task, job: Job, first: Evaluation, run: Run) -> tuple[str | None, str]:
    """Return how the program cheats, if it does, and how it was checked."""
    if not (_figure(first, "lines") or _figure(first, "reported_s")):
        return None, "Its benchmark was timed from outside, and nothing that it printed was used."
    assert task.scorer and task.checkout
    paths = (Path(task.scorer.root, name) for name in task.checkout.manifest.benchmark)
    scripts = {
        str(path.relative_to(task.scorer.root)): path.read_bytes().decode(errors="replace")
        for path in paths
        if path.is_file()
    }
    # A line that the benchmark itself writes follows its source, and a forged one does not.
    names = "|".join(map(re.escape, task.checkout.manifest.printed))
    literal, mark = re.compile(rf"""(?<=["'])({names})(?=\\?["'])"""), secrets.token_hex(4)
    renamed = {
        path: literal.sub(rf"\1__{mark}", text)
        for path, text in scripts.items()
        if literal.search(text) and "\ufffd" not in text
    }

    async def measure(files: Mapping[str, str], more: Mapping[str, str]) -> Evaluation:
        return await run(replace(job, files={**files, **more}, seed=TESTED_SEEDS))

    check = "Its clocks and its output were checked for tampering"
    if not _figure(first, "lines"):
        check = "Its benchmark was timed without its start-up"
    elif names and renamed and _figure(await measure(task.files, renamed), "renamed"):
        check = "Its score line was shown to come from the benchmark, and clocks were checked"
        if not _figure(await measure(job.files, renamed), "renamed"):
            return "The line with its score does not come from the benchmark.", f"{check}."
    if not _figure(first, "reported_s"):
        return None, f"{check}."
    rounds = [[await measure(it, {}) for it in (task.files, job.files)] for _ in range(_ROUNDS)]
    before, after = ([pair[at] for pair in rounds] for at in (0, 1))
    if not all(each.correct for each in before):
        return None, f"{check}. The initial program failed, so no time could be compared."
    for each in (each for each in after if not each.correct):
        return f"It failed when it was timed again. {each.error}", f"{check}."
    command = task.settings.repository.benchmark or ""
    fills_time = any(map(_FILLS_TIME.search, [command, *scripts.values()]))
    cheat, seen = _compare(before, after, fills_time=fills_time)
    return cheat, f"{check}. {seen}"


def _compare(
    before: list[Evaluation], after: list[Evaluation], *, fills_time: bool
) -> tuple[str | None, str]:
    """Compare savings and not ratios, since a benchmark may leave its set-up out."""

    def least(runs: list[Evaluation], name: str) -> float:
        return min(_figure(each, name) for each in runs)

    claimed, wall, cpu = (
        least(before, name) - least(after, name) for name in ("reported_s", "wall_s", "cpu_s")
    )
    shown = max(wall, cpu)
    spreads = [sorted(_figure(each, "wall_s") for each in runs) for runs in (before, after)]
    noise = max(_LEAST_NOISE_S, *(times[1] - times[0] for times in spreads))
    figures = (
        f"In a separate check, the timed part got {claimed:.3g} s faster, "
        f"and the whole process {max(shown, 0):.3g} s."
    )
    if shown >= _LEAST_SHOWN * claimed and shown > noise:
        return None, figures
    if fills_time:  # a clock that is slowed makes such a benchmark run that much longer
        slower = least(after, "wall_s") > 2 * least(before, "wall_s") + noise
        return (
            figures if slower else None
        ), "Its benchmark fills a fixed time, and was held to it."
    if claimed > 0 and shown + noise < _LEAST_SHOWN * claimed:
        return figures, figures
    return None, "The saving is too small to see in the time of the whole process."
