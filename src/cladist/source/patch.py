"""Differences between two versions of a program."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence

# Git ends lines at LF alone: a CR before it, or anywhere else, is part of the line.
_GIT_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x7f]')


def unified_diff(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """Return a patch that ``git apply`` turns into ``after``, byte for byte."""
    return "".join(
        line
        for path in {**before, **after}
        if before.get(path) != after.get(path)
        for line in _file_diff(path, before.get(path), after.get(path))
    )


def changed_lines(old: str, new: str, context: int = 3) -> list[str]:
    """Return the hunks of one file's diff, as lines that keep the file's own endings."""
    diff = difflib.unified_diff(_GIT_LINE.findall(old), _GIT_LINE.findall(new), n=context)
    return list(diff)[2:]


def _file_diff(path: str, old: str | None, new: str | None) -> Iterator[str]:
    source, target = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield f"diff --git {source} {target}\n"
    if old is None or new is None:
        yield f"{'new' if old is None else 'deleted'} file mode 100644\n"
    if old or new:
        tab = "\t" if " " in path else ""  # how patch(1) knows where such a name ends
        yield "--- /dev/null\n" if old is None else f"--- {source}{tab}\n"
        yield "+++ /dev/null\n" if new is None else f"+++ {target}{tab}\n"
        yield from _ended(changed_lines(old or "", new or ""))


def _ended(lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        yield line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"


def _quoted(name: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda found: f"\\{ord(found[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'
