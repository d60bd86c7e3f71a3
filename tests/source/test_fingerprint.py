import pytest

from cladist.source.fingerprint import fingerprint


def function(*lines):
    return "def f(x):\n" + "".join(f"    {line}\n" for line in lines)


COPIES = [
    ("a.py", "x=1;y='a'\n", '\ufeff# Set up.\r\nx = (1)\r\n\r\ny = "a"  # tune: 0..1\r\n'),
    ("a.py", function("a = x.b", "return a"), function("b = x.b", "return b")),
    ("a.py", function("return [i for i in x]"), function("return [j for j in x]")),
    ("a.py", function("a, b = x", "return g(a=a) - b"), function("b, a = x", "return g(a=b) - a")),
    (
        "a.cpp",
        "int f(int x){return x+1;}",
        "// Next.\r\nint f(int x) {\r\n  return x + 1; /**/\r\n}",
    ),
    ("a.c", "#include <a.h>\nint x;", "#include <a.h>\n\n// b\nint  x ;\n"),
    ("a.rs", "fn f()->u8{1}", "fn f()->u8 {\n    1 // one\n}\n"),
    ("a.go", "x := 1\ny := 2\n", "\tx  := 1 // one\n\n\ty := 2"),
    ("a.v", "assign y = a;\n", "// Pass it on.\n  assign y = a;\n"),
]

DIFFERENT = [
    ("a.py", "x = 1\n", "x = 1.0\n"),
    ("a.py", "x = 0.1\n", "x = 0.10000000000000003\n"),
    ("a.py", "x = 'a  b # c'\n", "x = 'a b # c'\n"),
    ("a.py", "if a:\n  b()\n  c()\n", "if a:\n  b()\nc()\n"),
    ("a.py", "a = 1\n", "b = 1\n"),
    ("a.py", "def f(a): return a\n", "def f(b): return b\n"),
    ("a.py", "x = (\n", "x = ( # broken\n"),
    ("a.py", "# coding: latin-1\nx = 'é'\n", "x = 'é'\n"),
    ("a.py", function("return x.a"), function("return x.b")),
    ("a.py", function("return g(a=x)"), function("return g(b=x)")),
    ("a.py", function("return a"), function("return b")),
    ("a.py", function("a, b = x", "return a"), function("a, b = x", "return b")),
    ("a.py", function("global a", "a = x"), function("global b", "b = x")),
    ("a.py", function("a = x", "return locals()"), function("b = x", "return locals()")),
    ("a.py", function("a = x", "return f'{a=}'"), function("b = x", "return f'{b=}'")),
    ("a.py", function("class C: a = 1", "return C"), function("class C: b = 1", "return C")),
    ("a.py", function("import a", "a = a.c"), function("import a", "b = b.c")),
    (
        "a.py",
        function("return min([min for min in x])"),
        function("return max([max for max in x])"),
    ),
    (
        "a.py",
        "a, b = 1, 2\n" + function("return [a for a in x], a"),
        "a, b = 1, 2\n" + function("return [b for b in x], b"),
    ),
    ("a.c", "int y = a+ ++b;", "int y = a++ +b;"),
    ("a.c", 'char *s = "a  // b";', 'char *s = "a // b";'),
    ("a.c", "#pragma omp simd\nint x;", "int x;"),
    ("a.c", "#define F(x) x\n", "#define F (x) x\n"),
    ("a.c", "#define A // b\nint x;\n", "#define A int x;\n"),
    ("a.c", "#if 0 || A\nint x;\n#endif\n", "#if 0 || A\nint y;\n#endif\n"),
    ("a.c", "int x = __LINE__;", "\nint x = __LINE__;"),
    ("a.rs", "#[inline]\nfn f() {}", "fn f() {}"),
    ("a.js", "return\nx", "return x"),
    ("a.go", "//go:noinline\nfunc f() {}", "func f() {}"),
    ("a.v", "case (a) // synopsys parallel_case\n", "case (a)\n"),
    ("a.f90", "!$omp parallel\nx = 1\n", "x = 1\n"),
    ("a.jl", "[a -b]", "[a - b]"),
    ("a.yaml", "a:\n  b: 1\n", "a:\nb: 1\n"),
    ("a.txt", "# #\n1 2\n", "#  #\n1 2\n"),
]


def same(path, one, other, loose):
    return fingerprint({path: one}, loose=loose) == fingerprint({path: other}, loose=loose)


@pytest.mark.parametrize(("path", "one", "other"), COPIES)
def test_only_a_loose_fingerprint_sees_through_comments_layout_and_local_names(path, one, other):
    assert same(path, one, other, loose=True)
    assert not same(path, one, other, loose=False)


@pytest.mark.parametrize(("path", "one", "other"), DIFFERENT)
def test_programs_that_can_behave_differently_stay_apart(path, one, other):
    assert not same(path, one, other, loose=True)


@pytest.mark.parametrize("loose", [False, True])
def test_it_matters_which_file_holds_what_but_not_their_order(loose):
    digest = fingerprint({"a.py": "x\n", "b.py": "y\n"}, loose=loose)
    assert digest == fingerprint({"b.py": "y\n", "a.py": "x\n"}, loose=loose)
    assert digest != fingerprint({"a.py": "y\n", "b.py": "x\n"}, loose=loose)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    ["x = 1\0", "x = '\ud800'", r"x = '\d'", "x = 0x" + "f" * 9000, "-" * 20_000 + "1"],
    ids=["nul", "surrogate", "warning", "huge number", "deep"],
)
def test_any_text_has_a_fingerprint_of_its_own(text):
    assert not same("a.py", text, text + "+ 1", loose=True)
