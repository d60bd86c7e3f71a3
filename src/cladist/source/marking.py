"""Markers for a file that has none. ``Task.as_saved`` takes them out again."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import PurePath
from warnings import catch_warnings

from cladist.source.blocks import (
    BOM,
    END,
    START,
    Block,
    blocks_in,
    has_marker,
    line_ending,
    split_lines,
)

_COMMENTS = {
    "// {}": "c cc cpp cs cu cuh cxx dart go h hpp java js jsx kt metal mlir php rs scala sv swift "
    "ts tsx v zig",
    "-- {}": "hs lean lua sql vhd vhdl",
    "! {}": "f f03 f08 f90 f95",
    "% {}": "erl m tex",
    "; {}": "asm clj lisp ll scm",
    "(* {} *)": "ml wl",
    "/* {} */": "css",
    "<!-- {} -->": "html md svg xml",
}
_HAS_TO_LEAD = re.compile(r"(#!/|#.*coding[:=]|<\?).*[\r\n]")


def marker_lines(path: str) -> tuple[str, str]:
    """Return the two markers as comments of the file's language."""
    suffix = PurePath(path).suffix[1:].lower()
    comment = next((form for form, known in _COMMENTS.items() if suffix in known.split()), "# {}")
    return comment.format(START), comment.format(END)


def mark_whole(path: str, text: str) -> str:
    """Return the file as one evolve block."""
    start, end = marker_lines(path)
    ending = line_ending(text)
    head = BOM if text.startswith(BOM) else ""
    lines = split_lines(text.removeprefix(BOM))
    while len(lines) > 1 and _HAS_TO_LEAD.match(lines[0]):
        head += lines.pop(0)
    # The last marker has a line ending only if the file had one, so that nothing is lost.
    tail = end + ending if text.endswith(("\n", "\r")) else ending + end
    return head + start + ending + "".join(lines) + tail


def mark_spans(path: str, text: str, spans: Sequence[Block]) -> str:
    """Return the file with each of these ranges of lines as a block."""
    (opening, closing), ending = marker_lines(path), line_ending(text)
    lines = split_lines(text.removeprefix(BOM))
    for start, end in reversed(_apart(spans)):
        body = "".join(lines[start:end])
        indent = body[: len(body) - len(body.lstrip(" \t"))]
        ended = not body or body.endswith(("\n", "\r"))
        tail = indent + closing + ending if ended else ending + indent + closing
        lines[start:end] = [indent + opening + ending + body + tail]
    return (BOM if text.startswith(BOM) else "") + "".join(lines)


def _apart(spans: Sequence[Block]) -> list[Block]:
    """Join the spans that overlap, such as a class and its method."""
    joined: list[Block] = []
    for span in sorted(set(spans)):
        if joined and span.start < joined[-1].end:
            joined[-1] = Block(joined[-1].start, max(joined[-1].end, span.end))
        else:
            joined.append(span)
    return joined


def mark_changes(path: str, marked: str, now: str) -> str:
    """Return ``now`` with blocks over what was in one before, and over whatever has changed."""
    before, lines = (split_lines(it.removeprefix(BOM)) for it in (marked, now))
    inside = {at for block in blocks_in(before) for at in range(*block)}
    kept = [at for at, line in enumerate(before) if not has_marker(line)]
    steps = SequenceMatcher(None, [before[at] for at in kept], lines, autojunk=False).get_opcodes()
    chosen = set[int]()
    for tag, i, _, j, n in steps:
        if tag == "equal":
            chosen |= {at for at in range(j, n) if kept[i + at - j] in inside}
        else:
            chosen |= set(range(j, n) or [max(j - 1, 0)])
    for unit in units_of(path, lines):
        if not chosen.isdisjoint(range(*unit)):
            chosen.update(range(*unit))
    starts = sorted(at for at in chosen if at - 1 not in chosen)
    ends = sorted(at + 1 for at in chosen if at + 1 not in chosen)
    return (
        mark_spans(path, now, list(map(Block, starts, ends))) if lines else mark_whole(path, "\n")
    )


def units_of(path: str, lines: Sequence[str]) -> list[Block]:
    """Return a file's statements and methods, or outside Python what starts in the first column."""
    if path.endswith(".py"):
        with suppress(SyntaxError, ValueError, RecursionError), catch_warnings(action="ignore"):
            return list(_statements(ast.parse("".join(lines)).body))
    starts = [
        at
        for at, line in enumerate(lines)
        if not at or (line[:1].strip() and not lines[at - 1].strip())
    ]
    return list(map(Block, starts, [*starts[1:], len(lines)]))


def _statements(body: Sequence[ast.stmt]) -> Iterator[Block]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _statements(node.body)
        else:
            first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
            yield Block(first - 1, node.end_lineno or first)
