from hypothesis import assume, given
from hypothesis import strategies as st

from cladist.source.blocks import (
    MarkerError,
    bodies,
    check_program,
    find_blocks,
    has_marker,
    split_lines,
    with_bodies,
)
from cladist.source.fingerprint import fingerprint
from cladist.source.literals import find_literals, moved, with_values
from cladist.source.traits import traits
from tests.fuzz.damage import as_windows_saves_it, damaged
from tests.source.programs import END, START, block

PROGRAMS = damaged(
    [
        "a = 7\n" + block('def f(x):\n    """Doc."""\n    return x - 0.5 * 64\n') + "b = 8",
        block("a, b = 0.5, 30  # tune: 0.0..1.0, 10..50\n") + "c = 2\n" + block(""),
        "/* EVOLVE-BLOCK-START */\nint a = -3; // tune: -8..8\n/* EVOLVE-BLOCK-END */\n",
        "<!-- EVOLVE-BLOCK-START -->\n<p>2.5e-3</p>\n<!-- EVOLVE-BLOCK-END -->",
        "-- The sum (EVOLVE-BLOCK-START)\nx = 2 + 4\n-- (EVOLVE-BLOCK-END)\n",
    ],
    [START, END, "EVOLVE-BLOCK-", "#", "//", "/*", "*/", '"""', "'", "\\", "-", "..", " # tune: "],
)
PATHS = st.sampled_from(["a.py", "a.c", "a.rs", "a.v", "a.js", "a.lua", "a.html", "a.txt"])


def outcome(read, *arguments):
    try:
        return read(*arguments)
    except MarkerError as error:
        return str(error)


@given(PROGRAMS)
def test_markers_pair_up_or_are_refused(text):
    blocks = outcome(find_blocks, text)
    if isinstance(blocks, list):
        markers = [index for index, line in enumerate(split_lines(text)) if has_marker(line)]
        assert markers == [index for start, end in blocks for index in (start - 1, end)]
        assert with_bodies(text, bodies(text)) == text
    else:
        assert blocks.startswith("Parsing error")


@given(PATHS, PROGRAMS)
def test_line_endings_and_a_bom_change_no_verdict(path, text):
    assume(text and not text.startswith("\ufeff"))
    saved = as_windows_saves_it(text)
    assert outcome(find_blocks, saved) == outcome(find_blocks, text)
    assert outcome(check_program, {path: saved}) == outcome(check_program, {path: text})


@given(PATHS, PROGRAMS, st.floats(-3, 3))
def test_any_program_can_be_described_and_tuned_within_its_blocks(path, text, offset):
    assume(isinstance(outcome(find_blocks, text), list))
    files = {path: text}
    assert all(count > 0 for count in traits(files).values())
    assert len(fingerprint(files, loose=True)) == 64
    tuned = with_values(files, {it: moved(it, offset) for it in find_literals(files)})
    assert with_bodies(tuned[path], bodies(text)) == text
