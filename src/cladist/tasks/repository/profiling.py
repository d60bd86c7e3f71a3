"""Finds where a benchmark spends its time, and so what is worth evolving."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from cladist.core.errors import InputError
from cladist.core.task import Task
from cladist.evaluate.child import workloads
from cladist.evaluate.child.profiles import HotSpot, hot_spots
from cladist.evaluate.workspaces import RemoteWorkspace, Workspaces
from cladist.sandbox.timing_lock import TimingLock
from cladist.sandbox.tree import keeping_hook
from cladist.tasks.repository.spans import spans_of

_REPORT = ".cladist-profile"
_LEAST_SHARE, _MOST_TARGETS, _MOST_SYMBOLS = 0.01, 8, 40
_UNMEASURED_CHARS = 60_000
_FORGET = 'rm -rf "$TMPDIR/.cladist-suite"'
_PERF = (
    'export NODE_OPTIONS="$NODE_OPTIONS --perf-basic-prof --interpreted-frames-native-stack"; '
    'perf record -q -N -e cpu-clock:u -F 999 -o "$TMPDIR/perf.data" -- sh -c {} >/dev/null 2>&1; '
    'perf report -q --stdio --sort dso,sym -i "$TMPDIR/perf.data" 2>/dev/null | head -200 >{}'
)
_SAMPLED = re.compile(r"^\s*([\d.]+)%\s+(.+?)\s+\[\.\] (.+?)\s*$", re.MULTILINE)
_NOT_OURS = re.compile(r"lib(c|m|python|stdc\+\+)\b|python|ld-|node$|cc1|rustc|librustc|compile$")


async def profile(task: Task, timed: Collection[str], suite: str | None) -> list[HotSpot]:
    """Return the most promising functions. ``timed`` are the sources that the benchmark reads."""
    given, limit_s = task.settings.repository, 3 * task.settings.evaluation.timeout
    assert given.benchmark
    command = keeping_hook(workloads.prepared(suite, given.benchmark) if suite else given.benchmark)
    texts = {path: text for path in timed if (text := task.original(path))}
    native = {path: text for path, text in texts.items() if not path.endswith(".py")}
    async with Workspaces(task, (), TimingLock(), trusted=True).open({}) as workspace:
        await workspace.run(command, limit_s)  # caches fill, and what it needs is compiled
        await workspace.run(_FORGET, limit_s)
        sampled = f'export CLADIST_PROFILE="$PWD/{_REPORT}"\n{command}'
        done = await workspace.run(sampled, limit_s)
        if done.exit_code:
            raise InputError(f"The benchmark fails, so nothing was started.\n\n{done.output}")
        python = {path: text for path, text in texts.items() if path not in native}
        spots = hot_spots(await _report(workspace), python.get)
        if native:
            await workspace.run(_FORGET, limit_s)
            await workspace.run(_PERF.format(shlex.quote(command), _REPORT), limit_s)
            spots = _joined(spots, _native_spots(await _report(workspace), native))
    # Importing a module is start-up, unless the time is in the module's own statements.
    spots = [it if ":" in it.target else replace(it, with_callees=it.share) for it in spots]
    spots = sorted((it for it in spots if it.promise >= _LEAST_SHARE), key=lambda it: -it.promise)
    functions = [it for it in spots if ":" in it.target]
    found = (functions if sum(it.promise for it in functions) > 0.03 else spots)[:_MOST_TARGETS]
    return found or list(_unmeasured(task, texts))


async def _report(workspace: RemoteWorkspace) -> str:
    with suppress(InputError):
        return (await workspace.read(_REPORT)).decode(errors="replace")
    return ""


def _joined(python: list[HotSpot], native: list[HotSpot]) -> list[HotSpot]:
    """The sampler has counted an extension's time for the Python that calls it."""
    left, spots = sum(it.share or 0 for it in native), []
    for spot in sorted(python, key=lambda it: -(it.share or 0)):
        moved = min(left, spot.share or 0)
        left -= moved
        spots.append(replace(spot, share=round((spot.share or 0) - moved, 3)))
    return [*spots, *native]


def _native_spots(report: str, texts: Mapping[str, str]) -> list[HotSpot]:
    shares = Counter[str]()
    rows = [row for row in _SAMPLED.findall(report) if not _NOT_OURS.match(row[1])]
    for percent, _, symbol in rows[:_MOST_SYMBOLS]:
        if target := _target_of(symbol, texts):
            shares[target] += float(percent) / 100  # type: ignore[assignment]
    return [HotSpot(target, round(share, 3)) for target, share in shares.items()]


def _target_of(symbol: str, texts: Mapping[str, str]) -> str | None:
    """Find the source of a symbol as C, C++, Cython, Go, Rust or Node writes it."""
    paths: Sequence[str] = list(texts)
    if script := re.match(
        r"(?:JS|LazyCompile|Function):[*~^+]?(\S*) (?:file://)?(.*?):\d+", symbol
    ):
        paths = [path for path in paths if script[2].endswith(f"/{path}")]
        names = [script[1].rpartition(".")[2]]
    elif symbol.startswith("__pyx_"):
        parts = re.split(r"(?<=_)", symbol)
        names = [re.sub(r"^\d+", "", "".join(parts[at:])) for at in range(3, len(parts))]
        paths = [path for path in paths if path.endswith((".pyx", ".pxi"))]
    else:
        plain = re.sub(
            r"::h[0-9a-f]{16}$|::\{+closure.*|\.(func|part|isra|constprop|cold)[\d.]*", "", symbol
        )
        while (bare := re.sub(r"<[^<>]*>|\[[^][]*\]|\([^()]*\)", "", plain)) != plain:
            plain = bare
        names = re.findall(r"\w+", plain.removesuffix(" const"))[-1:]
        paths = sorted(
            paths, key=lambda path: path.rpartition("/")[2].partition(".")[0] not in symbol
        )
    for name in filter(None, names):
        for path in (path for path in paths if name in texts[path]):
            with suppress(InputError):
                spans_of(path, texts[path], [name])
                return f"{path}:{name}"
    return paths[0] if script and paths else None


def _unmeasured(task: Task, texts: Mapping[str, str]) -> Iterator[HotSpot]:
    """Without a profile, take whole files: those that the benchmark's own source names first."""
    assert task.checkout
    named = "".join(task.original(path) or "" for path in task.checkout.manifest.benchmark)
    room = _UNMEASURED_CHARS

    def order(path: str) -> tuple[bool, bool, int]:
        stem = path.rpartition("/")[2].partition(".")[0]
        return path.endswith((".h", "__init__.py")), stem not in named, -len(texts[path])

    for at, path in enumerate(sorted(texts, key=order)[:_MOST_TARGETS]):
        if (room := room - len(texts[path])) > 0 or not at:
            yield HotSpot(path, None)
