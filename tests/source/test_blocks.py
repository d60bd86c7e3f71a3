import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladist.source.blocks import (
    MarkerError,
    bodies,
    check_program,
    find_blocks,
    split_lines,
    with_bodies,
)
from tests.source.programs import END, START, block

STYLES = [
    "{}",
    "# {}",
    "#{}",
    "\t// {}  ",
    "-- {}",
    "! {}",
    ";; {}",
    "% {}",
    "/* {} */",
    " * {}",
    "(* {} *)",
    "<!-- {} -->",
    "# ==== {} ====",
    "// Helper functions ({})",
    "/* Helpers ({}) */",
]


def marked(style, body):
    start, end = (style.format(f"EVOLVE-BLOCK-{word}") for word in ("START", "END"))
    return f"{start}\n{body}{end}\n"


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("bom", "ending"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_markers_are_found_in_any_comment_style_and_encoding(style, bom, ending):
    text = bom + marked(style, "x = 1\n").rstrip("\n").replace("\n", ending)
    assert find_blocks(text) == [(1, 2)]
    assert bodies(text) == ["x = 1" + ending]


def test_only_real_line_endings_end_a_line():
    assert split_lines("a\fb\u2028c\x85d\ve\r\nf\rg") == ["a\fb\u2028c\x85d\ve\r\n", "f\r", "g"]


def test_a_mention_of_blocks_is_no_marker():
    assert find_blocks("# Edit the EVOLVE-BLOCK below.\n") == []


def content(marker, line):
    return f"Unexpected content on the same line as EVOLVE-BLOCK-{marker} in line {line}."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "a\f\n# EVOLVE-BLOCK-START EVOLVE-BLOCK-END\n",
            "Unexpected evolve block delimiters in line 2. Cannot be in the same line.",
        ),
        ("a = 1  " + block("b\n"), content("START", 1)),
        (START + "b\n# EVOLVE-BLOCK-END here\n", content("END", 3)),
        (START + "b\n} // EVOLVE-BLOCK-END\n", content("END", 3)),
        ("f(); // (EVOLVE-BLOCK-START)\n", content("START", 1)),
        ("/* a */ f(); // (EVOLVE-BLOCK-START)\n", content("START", 1)),
        ("// (EVOLVE-BLOCK-START) here\n", content("START", 1)),
        (
            block(block("a\n")),
            "Unexpected evolve block start delimiter in line 2. Cannot nest evolve blocks.",
        ),
        ("a\n" + END, "Unexpected evolve block end delimiter in line 2. No block started."),
        (START + "a\n", "Evolve block started but not ended."),
    ],
)
def test_bad_markers_get_the_exact_message_and_their_file(text, message):
    with pytest.raises(MarkerError) as caught:
        check_program({"good.py": block("a\n"), "bad.py": text})
    assert (str(caught.value), caught.value.path) == (f"Parsing error: {message}", "bad.py")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "Program content must contain at least one source file."),
        ({"": block("a\n")}, "source_files entries must have a non-empty path."),
        ({"a.py": block("a\n"), "b.py": ""}, "source_files entry has empty content; path: b.py"),
    ],
)
def test_missing_content_gets_the_exact_message(files, message):
    with pytest.raises(MarkerError) as caught:
        check_program(files)
    assert str(caught.value) == message


@pytest.mark.parametrize(
    ("path", "style", "remarks", "code"),
    [
        ("a.py", "# {}", '\n# no\nr"""Nor\nthis."""\n', 'x = "# yes"\n'),
        ("A.PY", "# {}", "'''No.'''\n", "pass\n"),
        ("a.cpp", "// {}", "/* no\nx = 1; */\n", "#define N 4\n"),
        ("a.rs", "// {}", "/// no\n", "fn f() {}\n"),
        ("a.v", "// {}", "/* no */\n", "wire a;\n"),
        ("a.f90", "! {}", "! no\n", "x = 1\n"),
        ("a.wl", "(* {} *)", "(* no\nno *)\n", "x = 1\n"),
        ("a.sql", "-- {}", "-- no\n", "select 1\n"),
        ("a.txt", "# {}", "# no\n\n", "1 2 3\n"),
        ("a.unheard", "; {}", "  ; no\n", "mov a\n"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_program_needs_code_in_a_block(path, style, remarks, code, ending):
    def program(body):
        return {path: (marked(style, body) + code).replace("\n", ending)}

    check_program(program(remarks + code))
    with pytest.raises(MarkerError, match="nothing to mutate"):
        check_program(program(remarks))


def test_a_block_inside_a_string_is_editable():
    check_program({"a.py": 'PROMPT = """\n' + block("Be brief.\n") + '"""\n'})


@given(st.lists(st.text("ab \n\f"), min_size=2, max_size=2))
def test_new_bodies_never_join_a_marker(new):
    child = with_bodies("top\n" + block("a\n") + "mid\n" + block("") + "end", new)
    ended = [body if body.endswith("\n") or not body else body + "\n" for body in new]
    assert child == "top\n" + block(ended[0]) + "mid\n" + block(ended[1]) + "end"
