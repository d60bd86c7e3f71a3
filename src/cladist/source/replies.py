"""The syntax of a model's reply: reasoning, prose, SEARCH/REPLACE hunks and code fences."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from cladist.core.errors import EditError
from cladist.source.blocks import BOM, END, START, has_marker, split_lines
from cladist.source.marks import DIVIDER, FENCE, REPLACE, SEARCH
from cladist.source.reasoning import answer_of

MAX_REPLY_CHARS = 2_000_000

HUNK_FORM = """<<<<<<< SEARCH
lines copied exactly from the current program
=======
the lines that replace them
>>>>>>> REPLACE"""

_LABEL = re.compile(r"(?:file(?: ?name)?|path)[*_]*:", re.IGNORECASE)
_FILE_NAME = re.compile(r"[\w./\\+@-]*\w\.[A-Za-z][A-Za-z0-9]{0,4}")
_MAX_NAME_LINE = 400


@dataclass(frozen=True, slots=True)
class Hunk:
    lines: Sequence[str]
    """What stands between the SEARCH and REPLACE lines."""
    dividers: Sequence[int]
    """The indexes of the lines that could divide SEARCH from REPLACE."""
    path: str | None = None


@dataclass(slots=True)
class Fence:
    tag: str
    path: str | None
    lines: list[str] = field(default_factory=list)
    closed: bool = False


@dataclass(frozen=True, slots=True)
class ParsedReply:
    """Lines have no endings. A ``path`` is as the reply gave it, and may name no file."""

    hunks: list[Hunk]
    fences: list[Fence]


def parse_reply(reply: str, paths: Collection[str]) -> ParsedReply:
    """Take a reply apart, or raise ``EditError``. ``paths`` are the program's files."""
    return _ReplyParser(_answer_lines(reply), paths).parse()


def prose_of(reply: str) -> list[str]:
    """Return the lines that are neither reasoning nor code, as far as the reply can be read."""
    prose: list[str] = []
    with suppress(EditError):
        parser = _ReplyParser(_answer_lines(reply), ())
        prose = parser.prose
        parser.parse()
    return prose


def fenced(text: str, tag: str = "") -> str:
    """Return the text in a code fence that nothing in it can close."""
    ticks = "`" * max([2, *map(len, re.findall(r"`{3,}", text))]) + "`"
    body = "".join(line.rstrip("\r\n") + "\n" for line in split_lines(text.removeprefix(BOM)))
    return f"{ticks}{tag}\n{body}{ticks}"


def _answer_lines(reply: str) -> list[str]:
    """Return the lines that follow the model's reasoning."""
    if len(reply) > MAX_REPLY_CHARS:
        raise EditError(
            "no_edit", f"The reply is longer than {MAX_REPLY_CHARS:,} characters. Send less."
        )
    return answer_of([line.rstrip("\r\n") for line in split_lines(reply.removeprefix(BOM))])


class _ReplyParser:
    def __init__(self, lines: list[str], paths: Collection[str]) -> None:
        self._paths = paths
        self._rest: Iterator[tuple[int, str]] = enumerate(lines)
        self._in_block = _lines_in_blocks(lines)
        self._parsed = ParsedReply([], [])
        self.prose: list[str] = []
        self._above = ""
        self._fence: Fence | None = None
        self._indent = self._ticks = ""
        self._nested = 0

    def parse(self) -> ParsedReply:
        stray_divider = False
        for index, line in self._rest:
            if SEARCH.fullmatch(line):
                self._parsed.hunks.append(self._hunk())
                self._above, stray_divider = "", False
                continue
            stray_divider = stray_divider or bool(DIVIDER.fullmatch(line))
            if stray_divider and REPLACE.fullmatch(line):
                raise malformed_hunk()
            if self._fence is None:
                self._outside_fence(line)
            else:
                self._inside_fence(self._fence, line, index in self._in_block)
            self._above = line if line.strip() else self._above
        if self._above.startswith("<<<<<"):
            raise self._unclosed_hunk()
        return self._parsed

    def _hunk(self) -> Hunk:
        path = _path_on(self._above, self._paths) or (self._fence.path if self._fence else None)
        lines: list[str] = []
        for _, line in self._rest:
            if SEARCH.fullmatch(line):
                break
            if REPLACE.fullmatch(line):
                dividers = [index for index, text in enumerate(lines) if DIVIDER.fullmatch(text)]
                if not dividers:
                    raise malformed_hunk()
                return Hunk(lines, dividers, path)
            lines.append(line)
        raise self._unclosed_hunk()

    def _unclosed_hunk(self) -> EditError:
        return EditError(
            "truncated",
            f"Hunk {len(self._parsed.hunks) + 1} is not closed by a `>>>>>>> REPLACE` line.",
        )

    def _outside_fence(self, line: str) -> None:
        opener = FENCE.fullmatch(line)
        if opener is None:
            self.prose.append(line)
            return
        self._indent, self._ticks, info = opener.groups()
        words = re.findall(r"[^\s:=\"']+", info)
        in_info = next((word for word in words if word in self._paths), None)
        self._fence = Fence("".join(words[:1]), in_info or _path_on(self._above, self._paths))
        self._parsed.fences.append(self._fence)

    def _inside_fence(self, fence: Fence, line: str, in_block: bool) -> None:
        """Models rarely lengthen a fence around code that holds fences, so nesting is followed."""
        found = None if in_block else FENCE.fullmatch(line)
        if found and found[2].startswith(self._ticks) and len(found[1]) < len(self._indent) + 4:
            if found[3].strip():
                self._nested += 1
            elif self._nested:
                self._nested -= 1
            else:
                fence.closed, self._fence = True, None
                if all(text.startswith(self._indent) for text in fence.lines if text.strip()):
                    fence.lines = [text.removeprefix(self._indent) for text in fence.lines]
                return
        fence.lines.append(line)


def malformed_hunk() -> EditError:
    return EditError(
        "no_edit",
        "A hunk is malformed. Each of its three marker lines must stand alone and unindented:\n"
        + HUNK_FORM,
    )


def _lines_in_blocks(lines: Sequence[str]) -> set[int]:
    """Return the lines between an evolve block's markers, where a fence is part of the code."""
    if any(map(SEARCH.fullmatch, lines)):
        return set()
    inside: set[int] = set()
    start = None
    for index, line in enumerate(lines):
        if has_marker(line) and "`" not in line:
            if start is not None and END in line:
                inside.update(range(start, index))
            start = index if START in line and line.rstrip(" \t*/)->").endswith(START) else None
    return inside


def _path_on(line: str, paths: Collection[str]) -> str | None:
    """Return the path that stands alone on the line, whether or not the program has it."""
    if len(line) > _MAX_NAME_LINE:
        return None
    if line.strip() in paths:
        return line.strip()
    name = line.strip(" \t#*`")
    label = _LABEL.match(name)
    name = name[label.end() if label else 0 :].strip(" \t*`:").removeprefix("./")
    if name in paths or _FILE_NAME.fullmatch(name):
        return name
    if label and (len(name.split()) == 1 or _FILE_NAME.fullmatch(name.replace(" ", ""))):
        return name
    commented = name.removeprefix("//").strip()
    return commented if commented in paths else None
