"""Find a hunk's lines in a program, forgiving only white space."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from cladist.core.errors import EditError
from cladist.source.blocks import Block, blocks_in, has_marker, line_ending, split_lines
from cladist.source.frozen import key

# Each hunk is sought in the whole program, so this is what bounds the cost of a reply.
MAX_SEARCHED_CHARS = 1_000_000_000
_MATCH_COST_CHARS = 2_000

Reindent = Callable[[str], str | None]
"""Moves a line from the reply's indentation to the file's, or returns None if it cannot."""


class Draft:
    """A file being edited. ``index`` holds its lines' keys as one text, for quick searches."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.parent = text
        self.lines = split_lines(text)
        self.blocks = blocks_in(self.lines)
        self.ending = line_ending(text)
        self.index = "\n" + keys(self.lines)
        self.indents = {_indent(key(line)) for line in self.lines}

    def splice(self, match: "Match", lines: list[str]) -> None:
        """Replace the matched lines with others that hold the same markers."""
        old = self.lines[match.start : match.end]
        self.lines[match.start : match.end] = lines
        after = match.offset + 1 + len(keys(old))
        self.index = self.index[: match.offset + 1] + keys(lines) + self.index[after:]
        self.indents.update(map(_indent, lines))
        markers = [index for start, end in self.blocks for index in (start - 1, end)]
        markers = [
            *(index for index in markers if index < match.start),
            *(index for index, line in enumerate(lines, match.start) if has_marker(line)),
            *(index + len(lines) - len(old) for index in markers if index >= match.end),
        ]
        self.blocks = [Block(a + 1, b) for a, b in zip(markers[::2], markers[1::2], strict=True)]

    def editable(self, index: int) -> bool:
        return any(start <= index < end for start, end in self.blocks)


class Match(NamedTuple):
    draft: Draft
    start: int
    end: int
    offset: int
    """Where the line break before the match is in the draft's index."""
    reindent: Reindent = str

    def touches_body(self, margin: int = 0) -> bool:
        return any(
            self.start < end + margin and start - margin < self.end
            for start, end in self.draft.blocks
        )


class Finder:
    """Finds lines in drafts, up to a fixed amount of work for the whole reply."""

    def __init__(self) -> None:
        self._left = MAX_SEARCHED_CHARS

    def matches(self, search: Sequence[str], scope: Sequence[Draft]) -> list[Match]:
        """Return the matches of the strictest kind that has any."""
        for reindents in (_as_written, _shifts, _tabs):
            found = {
                (draft.path, match.start): match
                for draft in scope
                for reindent in reindents(search, draft)
                for match in self._find(search, draft, reindent)
            }
            if found:
                return list(found.values())
        return []

    def _find(self, search: Sequence[str], draft: Draft, reindent: Reindent) -> Iterator[Match]:
        self._spend(len(draft.index) + _MATCH_COST_CHARS + 200 * len(search))
        moved = [text for line in search if (text := reindent(key(line))) is not None]
        if len(moved) < len(search):
            return
        needle = "\n" + keys(moved)
        line = counted = 0
        offset = draft.index.find(needle)
        while offset >= 0:
            self._spend(len(needle) + _MATCH_COST_CHARS + 100 * len(draft.blocks))
            line += draft.index.count("\n", counted, offset)
            counted = offset
            yield Match(draft, line, line + len(search), offset, reindent)
            offset = draft.index.find(needle, offset + 1)

    def _spend(self, chars: int) -> None:
        self._left -= chars
        if self._left < 0:
            raise EditError(
                "ambiguous",
                "The hunks are too many or too repetitive to place. "
                "Send fewer, each with a distinctive SEARCH.",
            )


def _as_written(search: Sequence[str], draft: Draft) -> list[Reindent]:
    return [str]


def _shifts(search: Sequence[str], draft: Draft) -> list[Reindent]:
    first = next(filter(None, map(key, search)), "")
    if not first or f"{first.lstrip()}\n" not in draft.index:
        return []
    own = _indent(first)
    others = sorted(draft.indents - {own})
    return [
        *(partial(_shift, "", it.removesuffix(own)) for it in others if it.endswith(own)),
        *(partial(_shift, own.removesuffix(it), "") for it in others if own.endswith(it)),
    ]


def _shift(drop: str, add: str, line: str) -> str | None:
    if not line.strip():
        return line.removeprefix(drop)
    return add + line.removeprefix(drop) if line.startswith(drop) else None


def _tabs(search: Sequence[str], draft: Draft) -> list[Reindent]:
    return [partial(_to_tabs, width) for width in (2, 8, 4)] if "\t" in draft.indents else []


def _to_tabs(width: int, line: str) -> str:
    spaces = len(line) - len(line.lstrip(" "))
    return "\t" * (spaces // width) + line[spaces - spaces % width :]


def keys(lines: Sequence[str]) -> str:
    """Return the lines' keys as one text."""
    return "".join(key(line) + "\n" for line in lines)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
