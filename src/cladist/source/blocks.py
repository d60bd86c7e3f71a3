"""Evolve blocks: the parts of a file that may change."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from cladist.core.errors import InputError
from cladist.source.tokens import code_offsets

START = "EVOLVE-BLOCK-START"
END = "EVOLVE-BLOCK-END"
BOM = "\ufeff"
MAX_PROGRAM_CHARS = 4_000_000

# str.splitlines also breaks at form feeds and Unicode separators, which no compiler does.
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_OTHER_BREAKS = "\v\f\x1c\x1d\x1e"
_OPENERS = ("#", "//", "/*", "* ", "--", "!", ";", "%", "(*", "<!--", "<#", "{-", "{#", "::", "'")
_CLOSERS = ("*/", "*)", "-->")
_PUNCTUATION = re.compile(r"""[\s#/*!;%<>(){}\[\]=|~:'"+-]*""")


class Block(NamedTuple):
    """The line indexes of a block's body, from 0, without its markers. ``end`` is exclusive."""

    start: int
    end: int


class MarkerError(InputError):
    """A program that breaks the content rules. The message is the API's, word for word."""

    def __init__(self, message: str, path: str | None = None) -> None:
        super().__init__(message)
        self.path = path


def split_lines(text: str) -> list[str]:
    """Split at LF, CRLF and CR, and keep the endings."""
    if text.isascii() and not any(map(text.__contains__, _OTHER_BREAKS)):
        return text.splitlines(keepends=True)  # ten times as fast
    return _LINE.findall(text)


def line_ending(text: str) -> str:
    """Return the most common line ending, or LF if there is none."""
    crlf = text.count("\r\n")
    counts = {"\n": text.count("\n") - crlf, "\r\n": crlf, "\r": text.count("\r") - crlf}
    return max(counts, key=counts.__getitem__)


def has_marker(text: str) -> bool:
    return START in text or END in text


def is_marker_line(line: str) -> bool:
    """Is a marker alone in a comment, or in parentheses at the end of one?"""
    before, marker, after = (
        line.removeprefix(BOM).strip().partition(START if START in line else END)
    )
    in_comment = before.startswith(_OPENERS)
    alone = (in_comment or not before) and _PUNCTUATION.fullmatch(before + after)
    ends_comment = (
        in_comment
        and not any(closer in before for closer in _CLOSERS)
        and before.endswith("(")
        and after.startswith(")")
        and after[1:].strip() in ("", *_CLOSERS)
        and not has_marker(before)
    )
    return bool(marker and (alone or ends_comment))


def find_blocks(text: str) -> list[Block]:
    """Return a file's blocks in order, or raise ``MarkerError``."""
    return blocks_in(split_lines(text)) if has_marker(text) else []


def blocks_in(lines: Sequence[str]) -> list[Block]:
    """Return the blocks of a file that is already split into lines."""
    blocks = []
    start = None
    for number, line in enumerate(lines, start=1):
        if "EVOLVE-BLOCK-" not in line or not has_marker(line):
            continue
        if _marker(line, number) == START:
            if start is not None:
                raise _unexpected(
                    f"evolve block start delimiter in line {number}. Cannot nest evolve blocks."
                )
            start = number
        elif start is None:
            raise _unexpected(f"evolve block end delimiter in line {number}. No block started.")
        else:
            blocks.append(Block(start, number - 1))
            start = None
    if start is not None:
        raise MarkerError("Parsing error: Evolve block started but not ended.")
    return blocks


def bodies(text: str) -> list[str]:
    """Return the text between each pair of markers."""
    lines = split_lines(text)
    return ["".join(lines[start:end]) for start, end in blocks_in(lines)]


def with_bodies(text: str, bodies: Sequence[str]) -> str:
    """Return the file with new bodies, one for each block. A body's last line is always ended."""
    lines = split_lines(text)
    for (start, end), body in reversed(list(zip(blocks_in(lines), bodies, strict=True))):
        ended = not body or body.endswith(("\n", "\r"))
        lines[start:end] = [body if ended else body + line_ending(lines[start - 1])]
    return "".join(lines)


def check_program(files: Mapping[str, str]) -> None:
    """Raise ``MarkerError`` unless the files make a program that can evolve."""
    if not files:
        raise MarkerError("Program content must contain at least one source file.")
    for path, text in files.items():
        if not path:
            raise MarkerError("source_files entries must have a non-empty path.")
        if not text:
            raise MarkerError(f"source_files entry has empty content; path: {path}", path)
        try:
            find_blocks(text)
        except MarkerError as error:
            raise MarkerError(str(error), path) from None
    if not any(_has_editable_code(path, text) for path, text in files.items()):
        raise MarkerError(
            "Program content must contain at least one EVOLVE-BLOCK-START / EVOLVE-BLOCK-END "
            "region with editable code between the markers (whitespace and comment-only regions "
            "don't count -- AlphaEvolve has nothing to mutate)."
        )


def _marker(line: str, number: int) -> str:
    if START in line and END in line:
        raise _unexpected(f"evolve block delimiters in line {number}. Cannot be in the same line.")
    marker = START if START in line else END
    if not is_marker_line(line):
        raise _unexpected(f"content on the same line as {marker} in line {number}.")
    return marker


def _unexpected(what: str) -> MarkerError:
    return MarkerError(f"Parsing error: Unexpected {what}")


def _has_editable_code(path: str, text: str) -> bool:
    if not has_marker(text):
        return False
    lines = [line.rstrip("\r\n") + "\n" for line in split_lines(text.removeprefix(BOM))]
    offsets = [0, *accumulate(map(len, lines))]
    edges = [offsets[line] for block in blocks_in(lines) for line in block]
    # A marker's own comment sign is the best guide to a language that Pygments does not know.
    comment = next(line for line in lines if START in line).split(START)[0].split()[:1]
    code = code_offsets(path, "".join(lines), comment[0] if comment else None)
    return any(bisect_right(edges, offset) % 2 for offset in code)
