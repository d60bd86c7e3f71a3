"""The numbers in a program's evolve blocks, in any language, and how to move them."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from cladist.source.blocks import BOM, START, blocks_in, has_marker, split_lines

_NUMBER = r"(?:\d+\.(?![.\w])|\d*\.\d+|\d+)(?:[eE][+-]?\d+)?"
_RANGE = re.compile(rf"([+-]?(?<!\d){_NUMBER})\s*\.\.\s*([+-]?{_NUMBER})")
_STRING = r'''"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*\''''
_LINE_COMMENTS = ("//", "--", "#", "%", ";", "!")
_LONG_COMMENTS = {"/*": "*/", "(*": "*)", "{-": "-}", "<!--": "-->"}
# A sign is the number's own where no operand stands before it.
_OWN_SIGN = re.compile(r"(?:^|[-+*/%=<>(\[{,:;?]|\b(?:return|else|then))\s*([-+])$")
_OPERATOR = re.compile(r"(?<![-+<=])([-+])\s*$")
_COUNTING = re.compile(r"[\w)\]]\s*[-+]=?\s*$")
_INDEX = re.compile(r"[\w)\]]\[-?$")
_MOST_ON_A_LINE = 100


class NumberLiteral(NamedTuple):
    path: str
    start: int
    end: int
    value: float
    whole: bool
    bounds: tuple[float, float] | None = None
    """The range that a ``tune: LOW..HIGH`` comment gives it."""


def block_tokens(text: str) -> Iterator[re.Match[str]]:
    """Yield the tokens in a file's blocks. ``lastgroup`` names the kind of each.

    The marker's own comment sign tells how the language writes comments. A full lexer would cost
    more than a quick evaluation does.
    """
    if not has_marker(text):
        return
    lines = split_lines(text)
    offsets = [0, *accumulate(map(len, lines))]
    for start, end in blocks_in(lines):
        sign = lines[start - 1].removeprefix(BOM).partition(START)[0].strip()[:4]
        yield from _tokens(sign).finditer(text, offsets[start], offsets[end])


def find_literals(files: Mapping[str, str]) -> list[NumberLiteral]:
    """Return the numbers to tune: those that a comment marks, or all of them if none is marked."""
    found = [
        literal
        for path, text in sorted(files.items())
        for literal in _literals(path, text, block_tokens(text))
    ]
    return [literal for literal in found if literal.bounds] or found


def moved(literal: NumberLiteral, offset: float, resolution: float = 0.01) -> float:
    """Return the value at an offset, where 1 is about the number's own size or its range."""
    if not offset:
        return literal.value
    low, high = literal.bounds or (-1e300, 1e300)
    if literal.whole:
        return min(max(_moved_whole(literal, offset), math.ceil(low)), math.floor(high))
    start = min(max(literal.value, low), high)
    if low > 0 and high >= 100 * low:
        value = start * (high / low) ** min(max(offset, -1), 1)
        scale = value
    else:
        scale = high - low if literal.bounds else abs(start) or 1.0
        value = start + offset * scale
    # Digits far below the size of the step would only be noise to the reader.
    digits = 2 - math.floor(math.log10(max(scale * resolution, 1e-300)))
    return min(max(round(min(max(value, low), high), digits), low), high)


def with_values(files: Mapping[str, str], values: Mapping[NumberLiteral, float]) -> dict[str, str]:
    """Return the program with other values for some of its literals."""
    pieces: dict[str, list[str]] = {path: [] for path in files}
    done = dict.fromkeys(files, 0)
    for literal, value in sorted(values.items()):
        if value != literal.value:
            path, number = literal.path, str(int(value)) if literal.whole else _real(value)
            pieces[path].append(_joined(files[path][done[path] : literal.start], number))
            done[path] = literal.end
    return {path: "".join(pieces[path]) + text[done[path] :] for path, text in files.items()}


@cache
def _tokens(sign: str) -> re.Pattern[str]:
    sign = "// /*" if sign.startswith(("/", "*")) else sign or "#"
    comments = [
        rf"{re.escape(opener)}[\s\S]*?(?:{re.escape(closer)}|\Z)"
        for opener, closer in _LONG_COMMENTS.items()
        if opener in sign
    ]
    if not sign.startswith(tuple(_LONG_COMMENTS)):
        comments += [rf"{re.escape(each)}[^\r\n]*" for each in _LINE_COMMENTS if each in sign]
    return re.compile(
        rf"(?P<comment>{'|'.join(comments) or '(?!)'})|(?P<string>{_STRING})"
        rf"|(?P<word>[^\W\d]\w*)"
        rf"|(?<![\w.])(?P<number>{_NUMBER})(?:[fFdD]|_?[fiu](?:8|16|32|64|size))?(?![\w']|\.\d)"
        # An escaped quote opens no string, or each would be followed to the end of its line.
        r"""|(?P<other>\d[\w']*|\\[\\"']|[^\s\w])""",
        re.ASCII,
    )


def _literals(path: str, text: str, tokens: Iterator[re.Match[str]]) -> list[NumberLiteral]:
    found: list[NumberLiteral] = []
    line_start = searched = 0
    for token in tokens:
        if token.lastgroup == "number" and (literal := _literal(path, text, token)):
            found.append(literal)
        elif token.lastgroup == "comment" and "tune:" in (comment := token[0].lower()):
            breaks = (text.rfind(end, searched, token.start()) + 1 for end in "\r\n")
            line_start, searched = max(line_start, *breaks), token.start()
            recent = range(len(found))[-_MOST_ON_A_LINE:]
            on_line = [at for at in recent if found[at].start >= line_start]
            for low, high in _RANGE.findall(comment.partition("tune:")[2]):
                _mark(found, on_line, low, high)
    return found


def _literal(path: str, text: str, token: re.Match[str]) -> NumberLiteral | None:
    start, end = token.span("number")
    digits = token["number"]
    whole = digits.isdigit()
    before = text[max(start - 24, 0) : start].rpartition("\n")[2]
    index = whole and _INDEX.search(before) and text.startswith("]", end)
    octal = whole and len(digits) > 1 and digits[0] == "0"
    # Changing the 1 of `i += 1` or `n - 1` breaks a program, and often hangs it.
    counting = digits == "1" and _COUNTING.search(before)
    if index or counting or octal or abs(float(digits)) > (2**53 if whole else 1e300):
        return None
    if before.endswith("-") and _OWN_SIGN.search(before):
        start -= 1
    return NumberLiteral(path, start, end, float(text[start:end]), whole)


def _mark(found: list[NumberLiteral], on_line: list[int], low: str, high: str) -> None:
    """Give a range to the line's first unmarked number that lies in it, or else to its first."""
    bottom, top = sorted((float(low), float(high)))
    free = [at for at in on_line if found[at].bounds is None]
    if not free or not 0 < top - bottom < 1e300:
        return
    real = not (low + high).replace("-", "").replace("+", "").isdigit()
    at = min(free, key=lambda at: (not bottom <= found[at].value <= top, found[at].whole == real))
    found[at] = found[at]._replace(bounds=(bottom, top), whole=found[at].whole and not real)


def _moved_whole(literal: NumberLiteral, offset: float) -> float:
    value = int(literal.value)
    low, high = literal.bounds or (value, value)
    sign = 1 if offset > 0 else -1
    # Sizes of tiles and buffers are of little use between the powers of two.
    if all(_is_power_of_two(each) for each in (value, low, high)) and high >= 8:
        return max(int(value * 2.0 ** (sign * min(max(1, round(3 * abs(offset))), 8))), 1)
    scale = high - low or max(abs(value), 3)
    return value + sign * max(1, round(abs(offset) * scale))


def _is_power_of_two(value: float) -> bool:
    return value >= 1 and math.frexp(value)[0] == 0.5


def _real(value: float) -> str:
    """Write a real number with a point, which some languages need even before an exponent."""
    digits, e, exponent = repr(value + 0.0).partition("e")
    return digits + ("" if "." in digits else ".0") + e + exponent


def _joined(before: str, number: str) -> str:
    """Append a number. A minus merges with the operator before it, as ``a - -1`` often fails."""
    operator = _OPERATOR.search(before, max(len(before) - 8, 0))
    if not number.startswith("-") or operator is None:
        return before + number
    flipped = "+" if operator[1] == "-" else "-"
    return before[: operator.start()] + flipped + before[operator.start() + 1 :] + number[1:]
