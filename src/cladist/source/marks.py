"""The lines that give a reply its structure: a hunk's three markers, and code fences."""

import re
from collections.abc import Sequence

SEARCH = re.compile(r"<{5,9} ?SEARCH\s*")
DIVIDER = re.compile(r"={5,9}\s*")
REPLACE = re.compile(r">{5,9} ?REPLACE\s*")
FENCE = re.compile(r"([ \t]*+)(`{3,}+(?!.*`)|~{3,}+)(.*)")

_TITLE = re.compile(r"[^\W\d][\w ]*")


def stray_dividers(lines: Sequence[str], divider: str = "=======") -> list[int]:
    """Return where new code has a hunk's divider that is neither an underline nor in a string."""
    strays = []
    in_string = False
    for index, line in enumerate(lines):
        if line.rstrip() == divider and not in_string:
            above = lines[index - 1].rstrip() if index else ""
            if not (len(above) == len(divider) and _TITLE.fullmatch(above)):
                strays.append(index)
        in_string ^= line.count('"""') % 2 == 1
    return strays
