"""What new code must satisfy, whether it comes as a hunk or as a rewrite."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from cladist.core.errors import EditError
from cladist.source.blocks import BOM, END, START, has_marker, is_marker_line

_COMMENT = r"(?:[#*!;%]|//|/\*|--|\(\*|<!--|\{[-#/])[#/*!;%-]*+"
_DOTS = r"(?:\.{2,}+|…)"
_OPENS_WITH_DOTS = re.compile(rf"{_COMMENT}\s*+[(\[]?\s*+{_DOTS}|{_DOTS}\s*+(?:#|//)")
_OMISSION = re.compile(
    r"\b(?:rest|existing|unchanged|unmodified|untouched|omitted|elided|no changes?"
    r"|as (?:before|above|is|it was)|same(?: as|(?=\W*+$))"
    # These words also occur in honest comments, so they count only when said of code.
    r"|(?:remaining|remainder|previous|original|other|same|more)\b.{0,30}"
    r"\b(?:code|function|method|helper|logic|line|implementation|loop|body|import|file|here)s?)\b",
    re.IGNORECASE,
)
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def key(line: str) -> str:
    """Return what counts when two lines are compared."""
    return line.removeprefix(BOM).rstrip()


def quote(line: str) -> str:
    """Return the start of a line, for a message."""
    return f"`{line.strip()[:160]}`"


def require_file(path: str, files: Mapping[str, object]) -> None:
    if path not in files:
        raise EditError(
            "unknown_file",
            f"The program has no file {quote(path)}, and files cannot be added. "
            f"Its files are: {', '.join(files)}.",
        )


def require_complete(new: Iterable[str], parent: str) -> None:
    """Refuse lines that stand for omitted code, and characters that no source file holds."""
    for line in dict.fromkeys(map(str.strip, new)):
        if _NOT_TEXT.search(line) and line not in parent:
            raise EditError("no_edit", "The new code holds a NUL or a broken character.")
        omits = _OPENS_WITH_DOTS.match(line) and _OMISSION.search(line)
        if omits and line not in parent:
            raise EditError(
                "truncated", f"{quote(line)} stands for omitted code. Write that code out in full."
            )


def require_markers(old: Sequence[str], new: Sequence[str], where: str) -> None:
    """Refuse new lines that do not hold the old lines' markers, each on a line of its own."""
    before, after = ([line for line in lines if has_marker(line)] for lines in (old, new))
    for line in after:
        if not is_marker_line(line):
            raise EditError(
                "bad_markers", f"{where} has a marker on a line with other text: {quote(line)}."
            )
    if [START in line for line in before] != [START in line for line in after]:
        raise EditError(
            "bad_markers",
            f"{where} has {_count(after)} where the current code has {_count(before)}. "
            "Markers cannot be added, dropped or reordered.",
        )


def cut_at_markers(lines: Sequence[str]) -> list[list[str]]:
    """Return the runs of lines between markers, and each marker as a run of its own."""
    runs: list[list[str]] = [[]]
    for line in lines:
        if has_marker(line):
            runs += [[line], []]
        else:
            runs[-1].append(line)
    return runs


def with_endings(new: Sequence[str], old: Sequence[str], ending: str) -> list[str]:
    """End the new lines. One that repeats an old line keeps that line's ending."""
    kept = {line.rstrip("\r\n"): line for line in old}
    return [kept.get(line, line + ending) for line in new]


def outside_block(what: str) -> EditError:
    return EditError(
        "outside_block",
        f"{what} Only the lines between {START} and {END} can change, "
        "so put any new import, constant or helper there.",
    )


def _count(markers: Sequence[str]) -> str:
    starts = Counter(START in line for line in markers)
    return f"{starts[True]} {START} and {starts[False]} {END}" if markers else "no marker"
