"""Code and diffs as lines of coloured words, which a template then escapes like any text."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from pygments.token import Comment, Keyword, Name, Number, String

from cladist.source.tokens import is_a, lexer_for

MOST_LINES = 3000

_MOST_COLOURED = 200_000
_MOST_WORDS = 400
_KINDS = (
    (Comment.Preproc, "k"),
    (Comment, "c"),
    (Keyword, "k"),
    (String, "s"),
    (Number, "n"),
    (Name.Function, "f"),
    (Name.Class, "f"),
    (Name.Builtin, "f"),
)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

Words = tuple[tuple[str, str], ...]
"""Pieces of text, each after its style class."""


@dataclass(frozen=True, slots=True)
class Line:
    kind: str
    """``same``, ``added``, ``removed``, or ``gap`` for the lines that a diff skips."""
    old: int | None = None
    new: int | None = None
    words: Words = ()


@dataclass(frozen=True, slots=True)
class Sheet:
    """One file, or the change to one."""

    path: str
    lines: Sequence[Line]
    added: int = 0
    removed: int = 0
    hidden: int = 0


def listing(files: Mapping[str, str]) -> list[Sheet]:
    return [
        _sheet(path, [Line("same", None, n, it) for n, it in enumerate(_coloured(path, text), 1)])
        for path, text in files.items()
    ]


def changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[Sheet]:
    return [
        _change(path, before.get(path, ""), after.get(path, ""))
        for path in {**before, **after}
        if before.get(path) != after.get(path)
    ]


def _sheet(path: str, lines: Sequence[Line]) -> Sheet:
    kinds = [line.kind for line in lines]
    hidden = max(len(lines) - MOST_LINES, 0)
    return Sheet(path, lines[:MOST_LINES], kinds.count("added"), kinds.count("removed"), hidden)


@lru_cache(maxsize=32)  # a live page asks for the same diff again and again
def _change(path: str, before: str, after: str) -> Sheet:
    old = [Line("removed", n, None, it) for n, it in enumerate(_coloured(path, before), 1)]
    new = [Line("added", None, n, it) for n, it in enumerate(_coloured(path, after), 1)]
    matcher = difflib.SequenceMatcher(None, _LINE.findall(before), _LINE.findall(after))
    lines: list[Line] = []
    for group in matcher.get_grouped_opcodes():
        lines += [Line("gap")] * bool(lines)
        for action, i1, i2, j1, j2 in group:
            if action == "equal":
                pairs = zip(old[i1:i2], new[j1:j2], strict=True)
                lines += [replace(it, kind="same", old=was.old) for was, it in pairs]
            elif i2 - i1 == j2 - j1:
                lines += map(_stressed, old[i1:i2], new[j1:j2])
                lines += map(_stressed, new[j1:j2], old[i1:i2])
            else:
                lines += old[i1:i2] + new[j1:j2]
    return _sheet(path, lines)


def _stressed(line: Line, other: Line) -> Line:
    """Mark the words that differ, where the two lines are mostly the same."""
    if max(len(line.words), len(other.words)) > _MOST_WORDS:
        return line
    matcher = difflib.SequenceMatcher(None, line.words, other.words, autojunk=False)
    if matcher.ratio() < 0.6:
        return line
    kept = {
        at for start, _, size in matcher.get_matching_blocks() for at in range(start, start + size)
    }
    words = ((kind if at in kept else f"{kind} x", it) for at, (kind, it) in enumerate(line.words))
    return replace(line, words=tuple(words))


def _coloured(path: str, text: str) -> list[Words]:
    lines: list[list[tuple[str, str]]] = [[]]
    for kind, piece in _pieces(path, text):
        for part in _LINE.findall(piece):
            if word := part.removesuffix("\n"):
                lines[-1].append((kind, word))
            if part.endswith("\n"):
                lines.append([])
    return [tuple(words) for words in (lines if lines[-1] else lines[:-1])]


def _pieces(path: str, text: str) -> Iterator[tuple[str, str]]:
    text = text.replace("\r\n", "\n")
    lexer = lexer_for(path) if len(text) <= _MOST_COLOURED else None
    tokens = list(lexer.get_tokens_unprocessed(text)) if lexer else []
    if "".join(piece for _, _, piece in tokens) != text:  # some lexers drop what they cannot read
        yield "", text
        return
    for _, token, piece in tokens:
        yield next((name for family, name in _KINDS if is_a(token, family)), ""), piece
