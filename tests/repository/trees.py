"""A small package with a slow function, and edits to it."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from tests.runs import ae

SLOW = """\
    seen = []
    for item in items:
        if normal(item) not in seen:
            seen.append(normal(item))
    return seen
"""
RIGHT = "    return list(dict.fromkeys(map(normal, items)))\n"
WRONG = "    return sorted(set(items))\n"
CORE = f'''\
"""Lists without repeats."""

from __future__ import annotations

from .text import normal


def unique(items):
{SLOW}

def count(items):
    return len(unique(items))
'''
TESTS = """\
from pathlib import Path

from shop import unique


def test_order():
    assert unique(["b", "a", "B"]) == ["b", "a"]


def test_empty():
    assert unique([]) == []


def test_writes_into_the_tree():
    with open(Path(__file__).with_name("left.txt"), "x") as file:
        file.write("Only the first run in a tree can create this.")
"""
# It counts comparisons, so that no verdict here depends on how busy the machine is.
BENCHMARK = """\
import json

from shop import unique


class Word(str):
    compared = 0
    __hash__ = str.__hash__

    def lower(self):
        return self

    def __eq__(self, other):
        Word.compared += 1
        return str.__eq__(self, other)


unique([Word(n % 40) for n in range(100)])
print(json.dumps({"score": -Word.compared}))
"""
SHOP = {
    "src/shop/__init__.py": "from .core import unique\n",
    "src/shop/core.py": CORE,
    "src/shop/text.py": "def normal(word):\n    return word.lower()\n\n\ndef other():\n    pass\n",
    "src/shop/cart.py": "from . import core\n\n\ndef labels(cart):\n    return core.unique(cart)\n",
    "tests/test_core.py": TESTS,
    "bench.py": BENCHMARK,
    "check.py": "from shop import unique\n\nassert unique(['b', 'a', 'B']) == ['b', 'a']\n",
}
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"
COMMANDS = {
    "evolve": "src/shop/core.py:unique",
    "test": "python check.py",
    "benchmark": "python bench.py",
    "python": sys.executable,
}


def write_tree(root, files=SHOP, ending="\n"):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(dedent(text).replace("\n", ending).encode())
    return root


def state(root):
    """Return all that a careless run could change."""
    paths = [Path(top, name) for top, *names in os.walk(root) for part in names for name in part]
    return {
        path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths
    }


def flags(**changes):
    given = COMMANDS | changes
    return [word for name, value in given.items() if value for word in (f"--{name}", value)]


def evaluate(root, *more, **changes):
    return ae("program", "evaluate", root, "--json", *flags(**changes), *more)


def edit(*pairs):
    """Return a reply that replaces each first text with the second."""
    hunks = (f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n" for old, new in pairs)
    return "An edit.\n\n" + "\n".join(hunks)


def git(folder, *arguments, **options):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, **options)
