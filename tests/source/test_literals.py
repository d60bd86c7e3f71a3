import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladist.source.literals import find_literals, moved, with_values
from cladist.source.traits import traits


def program(body, opener="#", closer="", path="a.py"):
    start, end = (f"{opener} EVOLVE-BLOCK-{word} {closer}\n" for word in ("START", "END"))
    return {path: f"before = 77\n{start}{body}\n{end}after = 88\n"}


@pytest.mark.parametrize(
    ("opener", "closer", "body", "values"),
    [
        ("#", "", "x2 = 1.5 * y[0] - 2 // 3 + f(-4, .5e1)  # 9", [1.5, 2, 3, -4, 5]),
        ("#", "", 's = "7" + \'8\' + """\n9\n"""; n = 6.', [6]),
        ("#", "", "a = 0x1F + 1_000 + 2j + 1e999 + 123456789012345678901 + t.0 + 1.2.3", []),
        ("#", "", "i += 1; j = n - 1; k = 1", [1]),
        ("//", "", "#define N 64\nfloat a = 0.5f; /* 3\n4 */ i--; m = 0755; // 5", [64, 0.5]),
        ("/*", "*/", "int a = 3; // 4", [3]),
        ("//", "", "fn f<'a>(x: &'a f64) { 2.0_f64 * 3i32 as f64 }", [2, 3]),
        ("//", "", "assign y = 8'd3 + 4'b1010 + 2;", [2]),
        ("--", "", "x = 2 ^ 0.5 -- 7", [2, 0.5]),
        ("%", "", "x = 3; % 7", [3]),
        ("!", "", "x = 2.5 ! 7", [2.5]),
        (";;", "", "(* x 2.5) ; 7", [2.5]),
        ("(*", "*)", "let x = 2.5 (* 7 *)", [2.5]),
    ],
)
def test_numbers_are_found_in_the_code_of_blocks_alone(opener, closer, body, values):
    assert [it.value for it in find_literals(program(body, opener, closer))] == values


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a = 0.9  # tune: 0.5..0.99", [(0.9, False, (0.5, 0.99))]),
        ("a = 8  # Tune: 64 .. 1, the tile", [(8, True, (1, 64))]),
        ("a = 1  # tune: 0.0..2.0", [(1, False, (0, 2))]),
        ("a = -1.0  # tune: -2..-1e-3", [(-1, False, (-2, -0.001))]),
        ("a = 1 - 0.3 * x**2  # tune: 0.1..1.0", [(0.3, False, (0.1, 1))]),
        ("a, b = 0.5, 30  # tune: 0..1, 10..50", [(0.5, False, (0, 1)), (30, True, (10, 50))]),
        ("a = 5.0  # tune: 0..1", [(5, False, (0, 1))]),
        ("a = 5  # tune: 1..1", [(3, True, None), (5, True, None)]),
        ("# tune: 1..9", [(3, True, None)]),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_marked_numbers_are_the_only_ones_tuned(line, expected, ending):
    files = {"a.py": "\ufeff" + program(f"other = 3\n{line}")["a.py"].replace("\n", ending)}
    assert [(it.value, it.whole, it.bounds) for it in find_literals(files)] == expected


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("y = x-0.5;", -0.25, "y = x+0.25;"),
        ("y = x + 0.5", -0.25, "y = x - 0.25"),
        ("y = -0.5", 2.0, "y = 2.0"),
        ("y = x * 0.5f", -1e-07, "y = x * -1.0e-07f"),
        ("y = x-0.5", -0.0, "y = x-0.0"),
        ("y = 8", 16, "y = 16"),
    ],
)
def test_a_new_value_is_written_as_compilers_read_it(before, value, after):
    [literal] = find_literals(program(before))
    assert with_values(program(before), {literal: value}) == program(after)


@given(
    st.sampled_from(
        ["0.5  # tune: 0..1", "1e-3  # tune: 1e-6..1", "7  # tune: -3..9", "8  # tune: 2..64"]
    ),
    st.floats(-1e6, 1e6),
    st.floats(1e-12, 3),
)
def test_a_marked_number_keeps_its_range_and_its_kind(line, offset, step):
    files = program(f"a = {line}")
    [old] = find_literals(files)
    [new] = find_literals(with_values(files, {old: moved(old, offset, step)}))
    assert old.bounds[0] <= new.value <= old.bounds[1]
    assert new.whole == old.whole


@pytest.mark.parametrize(
    ("text", "offset", "value"),
    [
        ("200.0", 0.1234567, 224.69),
        ("0.0", -0.5, -0.5),
        ("1e-4  # tune: 1e-6..1e-2", 0.25, 1e-3),
        ("3", 0.01, 4),
        ("100", -0.2, 80),
        ("64", 0.1, 128),
    ],
)
def test_a_step_suits_the_number(text, offset, value):
    [literal] = find_literals(program(f"a = {text}"))
    assert moved(literal, offset) == value


def test_traits_count_the_structure_of_blocks():
    body = "for x in y:  # if 5\n    if x > 2:\n        z = 0.5"
    expected = {"size": 13, "loops": 1, "branches": 1, "floats": 1, "integers": 1, "python": 1}
    assert traits(program(body) | {"fixed.py": "while 1: pass"}) == expected
    assert traits(program("pass")) == {"size": 1}
    assert "python" not in traits(program(body, path="a.jl"))
