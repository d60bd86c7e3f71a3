"""From ``--evolve`` to blocks, and what the model is shown."""

import pytest

from cladist.compat.load import load_task
from cladist.core.errors import InputError
from cladist.core.settings.repository import RepositorySettings
from cladist.evaluate.sanitizer import looks_secret
from cladist.source.blocks import bodies
from cladist.source.editable import objections
from cladist.tasks.repository import listing
from cladist.tasks.repository.listing import list_tree
from tests.repository.trees import SHOP, write_tree

METHOD = "    @cache\n    @other(\n        1)\n    def area(self):\n        return 1\n"
SHAPES = f"""\
#!/usr/bin/env python
"Shapes."
from __future__ import annotations
import os
try:
    import fast
except ImportError:
    fast = None
from math import (
    pi,
)

class Circle:
{METHOD}
    def grow(self): ...

class Square:
    def grow(self): ...

@overload
def scale(x: int): ...
def scale(x):
    return x
"""
IMPORTS = SHAPES[SHAPES.index("import os") : SHAPES.index("\nclass")]
SUM = 'template <class T>\nT\nsum(vector<T> v) {\n  // }\n  if (v) { puts("}"); }\n}\n'
METHOD_JAVA = "  @Override\n  public int f(int[] a) throws E {\n    return f(a);\n  }\n"
RUST = "#[inline]\npub fn f<T>(a: [T; 2]) -> u8 {\n    1\n}\n"


def load(root, evolve, **given):
    commands = {"test": "python check.py", "benchmark": "python bench.py"} | given
    settings = {"repository": {"evolve": evolve, **commands}, "evaluation": {"python": "python3"}}
    return load_task(root, settings)


@pytest.mark.parametrize(
    ("target", "text", "blocks"),
    [
        ("a.py:Circle.area", SHAPES, [IMPORTS, METHOD]),
        ("a.py:area", SHAPES, [IMPORTS, METHOD]),
        ("a.py:scale", SHAPES, [IMPORTS, "def scale(x):\n    return x\n"]),
        ("a.py:f", "def f():\n\treturn 'é'\n", ["", "def f():\n\treturn 'é'\n"]),
        ("a.py", "x = 1\n", ["x = 1\n"]),
        (
            "a.cpp:sum",
            f"#include <a>\nint sum(int);\n\n{SUM}\nint g() {{\n  if (sum(1)) {{ }}\n}}\n",
            ["#include <a>\n", SUM],
        ),
        ("A.java:A.f", f"package p;\n\nclass A {{\n{METHOD_JAVA}}}\n", ["", METHOD_JAVA]),
        ("a.rs:f", f"//! Docs.\nuse a::{{\n  b,\n}};\n\n{RUST}", ["use a::{\n  b,\n};\n", RUST]),
    ],
)
@pytest.mark.parametrize(
    "save", [str, lambda text: "\ufeff" + text.rstrip("\n").replace("\n", "\r\n")]
)
def test_blocks_are_marked_and_the_file_comes_back_exactly(tmp_path, target, text, blocks, save):
    name = target.partition(":")[0]
    (tmp_path / name).write_bytes(save(text).encode())
    task = load(tmp_path, target)

    assert [body.replace("\r\n", "\n") for body in bodies(task.files[name])] == blocks
    assert task.as_saved(task.files) == {name: save(text)}


def test_what_has_to_lead_a_file_stays_ahead_of_its_imports(tmp_path):
    head = '"""Doc."""\nfrom __future__ import annotations\n'
    write_tree(
        tmp_path, {"a.py": f"{head}def f(): ...\n", "b.py": "# coding: utf-8\ndef f(): ...\n"}
    )
    files = load(tmp_path, ["a.py:f", "b.py:f"]).files

    assert files["a.py"].startswith(head) and files["b.py"].startswith("# coding")


def test_folders_links_and_absolute_paths_name_the_real_files(tmp_path):
    root = write_tree(tmp_path / "repo", SHOP | {"src/shop/test_it.py": "1", "src/shop/x.so": "\0"})
    (root / "alias.py").symlink_to("src/shop/core.py")
    (tmp_path / "way").symlink_to(root)

    for name in ("alias.py:unique", f"{tmp_path}/way/src/shop/core.py:unique", "src/*/core.py"):
        assert list(load(tmp_path / "way", name).files) == ["src/shop/core.py"]
    names = [name.removeprefix("src/shop/") for name in load(root, "src").files]
    assert names == ["__init__.py", "cart.py", "core.py", "text.py"]


def test_a_repository_can_keep_its_commands_in_its_config(tmp_path):
    config = '[repository]\nevolve = "src/shop/text.py"\ntest = "true"\nbenchmark = "true"\n'
    task = load_task(write_tree(tmp_path, SHOP | {"cladist.toml": config}), {})

    assert list(task.files) == ["src/shop/text.py"]


def test_the_model_sees_the_benchmark_what_the_code_uses_and_what_calls_it(tmp_path):
    context = load(write_tree(tmp_path), "src/shop/core.py:unique").context

    assert list(context) == [
        "bench.py (the benchmark)",
        "src/shop/text.py: normal (used by the evolving code)",
        "src/shop/cart.py: labels (calls the evolving code)",
        "tests/test_core.py: test_order (calls the evolving code)",
        "tests/test_core.py: test_empty (calls the evolving code)",
    ]


def test_of_a_long_file_the_model_sees_only_what_a_method_needs(tmp_path):
    base = """
        class Base:
            def same(self, a): ...
            def spare(self): ...
            def render(self):
                return self.step()
    """
    shapes = """
        from base import Base as _Base

        class Unrelated:
            def step(self): ...
            def render(self):
                return self.step()

        class Shape(_Base):
            def __init__(self, test=None):
                self.test = test or self.same
            def step(self):
                "Not spare."
                return self.test(LIMIT)
            def idle(self): ...

        LIMIT = 1
    """
    write_tree(tmp_path, {"base.py": base, "shapes.py": shapes + "    # padding\n    " * 700})
    task = load(tmp_path, "shapes.py:Shape.step")

    assert not task.settings.prompt.full_program
    assert [title.split()[1] for title in task.context] == [
        "Shape",
        "LIMIT",
        "Base.same",
        "Base.render",
    ]
    assert "self.test = test or self.same" in next(iter(task.context.values()))


def test_memory_makes_the_search_keep_both_kinds_of_program(tmp_path):
    write_tree(tmp_path)
    plain, both = (load(tmp_path, "src", with_memory=on).settings.search for on in (False, True))

    assert plain.pareto_probability == 0 < both.pareto_probability


@pytest.mark.parametrize(
    ("evolve", "changes", "message"),
    [
        ("a.py", {"benchmark": None}, "needs --benchmark"),
        ("a.py", {"test": "echo 'open"}, "is incomplete"),
        ("a.py", {"link": "absent"}, 'repository.link names "absent"'),
        ("absent.py:f", {}, "has no such file"),
        ("total", {}, "no such file. Give PATH or PATH:FUNCTION"),
        ("core.py:f", {}, "Did you mean src/shop/core.py:f"),
        ("shop.core:f", {}, "Did you mean src/shop/core.py:f"),
        ("src/shop/cor.py", {}, "Did you mean src/shop/core.py"),
        ("../outside.py", {}, "leads outside"),
        ("out.py", {}, "leads outside"),
        ("a.py:scal", {}, "no function scal. Choose one such as: scale"),
        ("a.py:grow", {}, "more than one function grow.*Circle.grow, Square.grow"),
        ("a.lisp:f", {}, "cannot be found in the language"),
        ("broken.py:f", {}, "not Python that can be parsed"),
        ("latin.py", {}, "not UTF-8"),
        ("bench.py", {}, "are frozen"),
        ("tests/test_core.py:test_order", {}, "are frozen"),
        (".venv/lib.py", {}, "not copied"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, evolve, changes, message):
    files = {"a.py": SHAPES, "a.lisp": "(f)", "broken.py": "def f(:", "../outside.py": "x = 1"}
    files |= {".venv/pyvenv.cfg": "", ".venv/lib.py": "x = 1"}
    root = write_tree(tmp_path / "repo", SHOP | files)
    (root / "out.py").symlink_to("../outside.py")
    (root / "latin.py").write_bytes("x = 'é'".encode("latin-1"))

    with pytest.raises(InputError, match=message):
        load(root, evolve, **changes)


def test_a_tree_past_the_limit_is_refused_unless_its_data_is_linked(tmp_path):
    write_tree(tmp_path, SHOP | {"data/big": ""})
    with (tmp_path / "data/big").open("wb") as sparse:
        sparse.truncate(listing.MAX_BYTES + 1)

    with pytest.raises(InputError, match=r"over the limit.*repository\.link"):
        load(tmp_path, "src")
    assert load(tmp_path, "src", link="data").files


def test_only_what_may_hold_a_key_is_hidden(tmp_path):
    names = [".env", ".env.example", "src/.env.local", "tests/data/.env"]
    listing = list_tree(write_tree(tmp_path, dict.fromkeys(names, "A=1")), RepositorySettings())
    assert sorted(listing.files) == [".env.example", "tests/data/.env"]
    variables = ["MAX_NEW_TOKENS", "SORT_KEY", "TOKENIZER", "TOKENIZER_API_KEY", "HF_TOKEN"]
    assert [it for it in variables if looks_secret(it, "x")] == variables[-2:]


def test_a_library_that_only_the_benchmark_imports_is_no_dependency(tmp_path):
    root = write_tree(tmp_path, SHOP | {"bench.py": "import numpy\n"})
    task = load_task(root, {"repository": {"benchmark": "python bench.py"}})
    files = {"src/shop/core.py": "import numpy\n", "numpy.py": ""}
    assert "numpy.py is frozen" in " ".join(objections(task, files))
    del files["numpy.py"]
    assert "imports numpy" in " ".join(objections(task, files))
