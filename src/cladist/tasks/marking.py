"""Markers for a file that has none. ``Task.as_saved`` takes them out again."""

import re
from pathlib import PurePath

from cladist.source.blocks import BOM, END, START, line_ending, split_lines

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
