"""Inputs that are nearly right, as those get furthest into a parser."""

from hypothesis import strategies as st

ODD = [
    "",
    " ",
    "\t",
    "\n",
    "\r",
    "\r\n",
    "\f",
    "\0",
    "\x1b[2J",
    "\x85",
    "\u2028",
    "\u0663",
    "\u0130",
]
NUMBERS = ["0", "-1", "1.", ".5", "1e999", "1e-999", "9" * 20, "9" * 5000, "NaN"]


def damaged(examples, pieces):
    """One of the examples, with a few stretches replaced by pieces of syntax, or by anything."""
    piece = st.one_of(st.sampled_from(pieces), st.sampled_from(ODD + NUMBERS), st.text(max_size=3))
    harm = st.tuples(st.integers(0, 999), st.sampled_from([0, 0, 1, 3, 20]), piece, st.booleans())
    return st.builds(_apply, st.sampled_from(examples), st.lists(harm, max_size=5))


def _apply(text, harms):
    for place, length, piece, at_line_start in harms:
        at = place % (len(text) + 1)
        at = text.rfind("\n", 0, at) + 1 if at_line_start else at
        text = text[:at] + piece + text[at + length :]
    return text


def as_windows_saves_it(text):
    return "\ufeff" + text.replace("\r\n", "\n").replace("\r", "\n").replace("\n", "\r\n")
