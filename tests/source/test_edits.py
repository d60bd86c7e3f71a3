import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cladist import EditError, apply_reply
from cladist.source import matching
from cladist.source.blocks import bodies, with_bodies
from cladist.source.replies import MAX_REPLY_CHARS
from tests.source.programs import END, START, block, fence, hunk

HEAD = "import math\nCAP = 9\n"
BODY = "def f(x):\n    if x:\n        x += 1\n    return x\n"
TAIL = "print(f(CAP))\n"
NEW = BODY.replace("+= 1", "+= 2")
ONE = {"a.py": HEAD + block(BODY) + TAIL}
TWO = {"a.py": block("n = 1\n") + "mid = 0\n" + block("m = 1\n")}
MANY = {"a.py": "A = 0\n" + block("n = 1\n"), "my b.py": block("n = 1\n"), "c.py": "C = 0\n"}
BUMP = hunk("        x += 1\n", "        x += 2\n")
SET = hunk("n = 1\n", "n = 2\n")


def outcome(files, reply):
    try:
        return apply_reply(files, reply)
    except EditError as error:
        return error.reason


def test_the_published_cases_pass(shared):
    cases = json.loads((shared / "data/edits.json").read_text(encoding="utf-8"))
    cases = cases if isinstance(cases, list) else cases["cases"]
    expected = {it["name"]: next(iter(it["expect"].values())) for it in cases}
    assert {it["name"]: outcome(it["files"], it["reply"]) for it in cases} == expected


SAME_EDIT = {
    "hunk": BUMP,
    "hunk with a byte-order mark and CRLF": "\ufeff" + BUMP.replace("\n", "\r\n"),
    "hunk in a fence left open": "```python\n" + BUMP,
    "hunk closed twice": BUMP + ">>>>>>> REPLACE\n",
    "hunk too shallow": hunk("if x:\n    x += 1\n", "if x:\n    x += 2\n"),
    "hunk too deep": hunk("\t        x += 1\n", "\t        x += 2\n"),
    "hunk of part of a line": hunk("+= 1\n", "+= 2\n"),
    "hunk of the whole file": hunk(ONE["a.py"], HEAD + block(NEW) + TAIL),
    "hunk under a heading that is no path": "### SEARCH/REPLACE\n" + BUMP,
    "draft in reasoning": f"<think>\n{hunk(BODY, '')}  </think>  \n{BUMP}",
    "reasoning on one line": f"<think>Easy.</think>\n{BUMP}",
    "whole file": fence(HEAD + block(NEW) + TAIL),
    "whole file, left open": "```\n" + HEAD + block(NEW) + TAIL,
    "whole file without markers": fence(HEAD + "\n" + NEW + "\n" + TAIL),
    "whole file, before and after": fence(ONE["a.py"]) + fence(HEAD + block(NEW) + TAIL),
    "block with markers": fence(block(NEW)),
    "block, then a cut-off remark": fence(block(NEW)) + "Run:\n```sh\npyth",
    "block beside a diff of it": fence("-x += 1\n+x += 2\n", "diff") + fence(block(NEW)),
    "block in tildes": f"~~~~\n{block(NEW)}~~~~\n",
    "block in a list item": "".join(f"  {line}\n" for line in fence(block(NEW)).splitlines()),
    "body": "Use ```this```:\n" + fence(NEW, "python"),
    "unified diff": fence(
        "--- a/a.py\n+++ b/a.py\n@@ -70,2 +70,2 @@\n     if x:\n-        x += 1\n+        x += 2\n"
    ),
}


@pytest.mark.parametrize("reply", SAME_EDIT.values(), ids=SAME_EDIT)
@pytest.mark.parametrize(("bom", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_every_clear_form_of_an_edit_gives_the_same_child(reply, bom, ending):
    def saved(body):
        return {"a.py": bom + (HEAD + block(body) + TAIL).rstrip().replace("\n", ending)}

    assert outcome(saved(BODY), reply) == saved(NEW)


DOC = 'DOC = """\n```python\nf()\n```\n"""\n'
NEW_BODIES = {
    "insertion at a marker": ({"a.py": block("a\n")}, hunk(END, "b\n" + END), ["a\nb\n"]),
    "empty search in an empty block": ({"a.py": block("\n")}, hunk("", "a\n"), ["a\n"]),
    "emptied and refilled": (TWO, hunk("n = 1\n", "") + hunk("m = 1\n", "m\n"), ["", "m\n"]),
    "exact before shifted": ({"a.py": block(" a\na\n")}, hunk("a\n", "b\n"), [" a\nb\n"]),
    "shift spares blank lines": ({"a.py": block(" a\n")}, hunk("a\n", "a\n\nb\n"), [" a\n\n b\n"]),
    "spaces for tabs": (
        {"a.py": block("if a:\n\tb\n")},
        hunk("if a:\n    b\n", "if a:\n    if c:\n        b\n"),
        ["if a:\n\tif c:\n\t\tb\n"],
    ),
    "divider in the new code": ({"a.py": block("a\n")}, hunk("a\n", "=====\n"), ["=====\n"]),
    "form feed": ({"a.py": block("a\fb\nb\n")}, hunk("b\n", "c\u2028d\n"), ["a\fb\nc\u2028d\n"]),
    "hunk across two blocks": (
        TWO,
        hunk(f"n = 1\n{END}mid = 0  \n{START}m = 1\n", f"n\nn\n{END}mid = 0\n{START}"),
        ["n\nn\n", ""],
    ),
    "two blocks in a fence": (TWO, fence(block("n\n") + "\n" + block("m\n")), ["n\n", "m\n"]),
    "a fence for each block": (TWO, fence(block("n\n")) + fence(block("m\n")), ["n\n", "m\n"]),
    "fence inside a block": (ONE, fence(block(DOC + "```\n")), [DOC + "```\n"]),
    "fence inside a body": (ONE, fence(DOC), [DOC]),
    "dots that omit nothing": (
        ONE,
        fence("# ... and restart\n...\n"),
        ["# ... and restart\n...\n"],
    ),
    "the parent's own elision": (
        {"a.py": block("# ... rest\n")},
        fence("# ... rest\na\n"),
        ["# ... rest\na\n"],
    ),
}


@pytest.mark.parametrize(("files", "reply", "expected"), NEW_BODIES.values(), ids=NEW_BODIES)
def test_a_reply_with_one_reading_is_applied(files, reply, expected):
    assert outcome(files, reply) == {"a.py": with_bodies(files["a.py"], expected)}


@pytest.mark.parametrize(
    "name", ["my b.py", "`my b.py`:", "### File: my b.py", "**File:** `my b.py`", "// my b.py"]
)
@pytest.mark.parametrize("edit", [SET, fence(SET), fence(block("n = 2\n")), fence("n = 2\n")])
def test_a_path_above_an_edit_names_its_file(name, edit):
    assert outcome(MANY, f"{name}\n\n{edit}") == MANY | {"my b.py": block("n = 2\n")}


def test_a_fence_names_the_file_of_all_its_hunks():
    reply = "a.py\n" + fence(hunk("n = 1\n", "k\nn = 1\n") + SET)
    assert bodies(apply_reply(MANY, reply)["a.py"]) == ["k\nn = 2\n"]


def test_an_unnamed_rewrite_is_known_by_its_frozen_text():
    child = "A = 0\n" + block("n = 2\n")
    assert outcome(MANY, fence(child)) == MANY | {"a.py": child}


REFUSED = {
    "reasoning with a tag in code": (ONE, f"<think>\nf('</think>')\n{BUMP}", "truncated"),
    "hunk opened twice": (ONE, "<<<<<<< SEARCH\nx\n" + BUMP, "truncated"),
    "cut off in a marker": (ONE, BUMP + "<<<<<<< SEA", "truncated"),
    "cut off in frozen text": (ONE, "```\n" + HEAD + block(NEW) + "print(", "truncated"),
    "cut off in a body": (ONE, "```\n" + NEW, "truncated"),
    "cut off in a later file": (
        MANY,
        f"a.py\n{fence(block('n = 2' + chr(10)))}```\nn",
        "truncated",
    ),
    "cut off at a fence": (ONE, "Here:\n```python\n", "truncated"),
    "block comment for code": (ONE, fence("/* … same as before */\n"), "truncated"),
    "dots and a comment for code": (ONE, fence("...  # Existing code\n"), "truncated"),
    "second hunk malformed": (ONE, BUMP + "<< SEARCH\na\n=====\n>>>>> REPLACE\n", "no_edit"),
    "hunk without a divider": (ONE, "<<<<<<< SEARCH\nx\n>>>>>>> REPLACE\n", "no_edit"),
    "hunk with short markers": (ONE, fence("<<<< SEARCH\nx\n====\n>>>> REPLACE\n"), "no_edit"),
    "empty fence": (ONE, fence("\n"), "no_edit"),
    "code without a fence": (ONE, block(NEW), "no_edit"),
    "lone surrogate": (ONE, fence("x = '\ud800'\n"), "no_edit"),
    "similar text": (ONE, hunk("x += 10\n", "x += 2\n"), "not_found"),
    "part of a number": ({"a.py": block("a = 0.9\n")}, hunk("a = 0\n", "a = 1\n"), "not_found"),
    "uneven shift": (ONE, hunk("if x:\nx += 1\n", "pass\n"), "not_found"),
    "wrong file": (MANY, "a.py\n" + hunk("C = 0\n", "C = 1\n"), "not_found"),
    "match in two files": (MANY, SET, "ambiguous"),
    "overlapping matches": ({"a.py": block("a\na\na\n")}, hunk("a\na\n", ""), "ambiguous"),
    "two shifted matches": ({"a.py": block(" a\n  a\n")}, hunk("a\n", "b\n"), "ambiguous"),
    "empty search": (ONE, hunk("", "y = 1\n"), "ambiguous"),
    "two rewrites": (ONE, fence(block(NEW)) + fence(block("y\n")), "ambiguous"),
    "two bodies": (ONE, fence(NEW) + fence("y\n"), "ambiguous"),
    "a block for either of two files": (MANY, fence(block("n = 2\n")), "ambiguous"),
    "a body for two blocks": (TWO, fence("n\n"), "ambiguous"),
    "marker dropped": (ONE, hunk("    return x\n" + END, "    return 1\n"), "bad_markers"),
    "marker joined to code": (ONE, fence(START + "y = 1 " + END), "bad_markers"),
    "markers around frozen code": (ONE, hunk("CAP = 9\n", block("CAP = 1\n")), "bad_markers"),
    "markers swapped": (ONE, fence(END + NEW + START), "bad_markers"),
    "unmarked file, frozen changed": (ONE, fence("import os\n" + HEAD + NEW + TAIL), "bad_markers"),
    "code after the end": (ONE, hunk("    return x\n" + END, END + "y\n"), "outside_block"),
    "import above the start": (ONE, hunk(START, "import os\n" + START), "outside_block"),
    "block and frozen text": (ONE, fence("import os\n" + block(NEW)), "outside_block"),
    "frozen text deleted": (ONE, fence(HEAD + block(BODY)), "outside_block"),
    "frozen file rewritten": (MANY, "c.py\n" + fence("C = 1\n"), "outside_block"),
    "new file": (ONE, "lib/new.py\n" + fence(block("y\n")), "unknown_file"),
    "labelled file": (ONE, "File: Makefile\n" + BUMP, "unknown_file"),
    "edit undone": (ONE, BUMP + hunk("x += 2\n", "x += 1\n"), "no_change"),
    "same block": (ONE, fence(block(BODY)), "no_change"),
    "broken parent": ({"a.py": START}, fence("y\n"), "bad_markers"),
    "over the size limit": (ONE, BUMP + " " * MAX_REPLY_CHARS, "no_edit"),
}


@pytest.mark.parametrize(("files", "reply", "reason"), REFUSED.values(), ids=REFUSED)
def test_a_reply_without_one_safe_reading_is_refused(files, reply, reason):
    assert outcome(files, reply) == reason


@pytest.mark.parametrize(
    ("line", "omits"),
    [
        ("# ... (same) ...", True),
        ("//...remaining helper functions", True),
        ("<!-- [...] as before -->", True),
        ("-- ... previous code", True),
        ("# ... and the remainder is carried over", False),
        ("# The rest is unchanged ...", False),
        ('"... the rest of the text",', False),
        ("x = 1  # ... rest unchanged", False),
    ],
)
def test_only_a_comment_that_stands_for_code_is_an_omission(line, omits):
    assert (outcome(ONE, hunk(BODY, f"  {line}\n")) == "truncated") == omits


def test_a_miss_names_the_hunk_and_shows_the_nearest_lines():
    with pytest.raises(EditError) as caught:
        apply_reply(ONE, BUMP + hunk("    if y:\n        x += 2\n", "    pass\n"))
    for expected in ("Hunk 2 of 2", "`if y:`", "a.py", "    if x:\n        x += 2\n"):
        assert expected in str(caught.value)


@pytest.mark.parametrize("form", ["hunks", "rewrites"])
def test_one_reply_changes_every_block_of_fifty_files(form):
    def text(file, value):
        lines = [f"v{file}_{line} = {value if line % 10 == 0 else 0}\n" for line in range(100)]
        return block("".join(lines[:50])) + "FIXED = 1\n" + block("".join(lines[50:]))

    before, after = ({f"p/m{n}.py": text(n, value) for n in range(50)} for value in (0, 1))
    if form == "hunks":
        names = [f"v{file}_{line}" for file in range(50) for line in range(0, 100, 10)]
        reply = "".join(hunk(f"{name} = 0\n", f"{name} = 1\n") for name in names)
    else:
        reply = "".join(f"{path}\n{fence(text)}" for path, text in after.items())
    assert apply_reply(before, reply) == after


def test_the_search_for_hunks_has_a_bound(monkeypatch):
    monkeypatch.setattr(matching, "MAX_SEARCHED_CHARS", 100_000)
    with pytest.raises(EditError, match="too many"):
        apply_reply(ONE, hunk("def f(x):\n", "def f(x):\n") * 100 + BUMP)


@pytest.mark.parametrize("unit", ["`", " ", "#", ".", "<", "a.", "(*"])
def test_a_very_long_line_does_not_stall_a_pattern(unit):
    line = unit * 300_000 + "x`\n"
    assert bodies(apply_reply(ONE, line + hunk(BODY, line))["a.py"]) == [line]


PARENT = {
    "a.py": "\ufeffa\n" + block("a\n  b\n") + "c \r\n" + block("") + "\n" + block("\tc\nd\n") + "d",
    "b.py": "b\n" + block("e\n").replace("\n", "\r\n"),
    "c.py": "a\nf\n",
}
CODE = st.sampled_from(["a\n", "  b\n", "b\n", "c\n", "d\n", "e\n", "\n", "\f\n", START, END])
SYNTAX = [
    "```\n",
    "```diff\n",
    "@@\n",
    "-e\n",
    "+a\n",
    "=======\n",
    "</think>\n",
    "a.py\n",
    "b.py\n",
]


@st.composite
def near_edits(draw):
    """An edit that quotes the parent, so that most get as far as changing something."""
    path = draw(st.sampled_from(list(PARENT)))
    lines = [line + "\n" for line in PARENT[path].splitlines()]
    rewrite = draw(st.booleans())
    start = 0 if rewrite else draw(st.integers(0, len(lines) - 1))
    old = lines if rewrite else lines[start : start + draw(st.integers(1, 8))]
    new = list(old)
    at = draw(st.integers(0, len(new)))
    new[at : at + draw(st.integers(0, 2))] = draw(st.lists(CODE, max_size=3))
    edit = fence("".join(new)) if rewrite else hunk("".join(old), "".join(new))
    return draw(st.sampled_from(["", f"{path}\n"])) + edit


NOISE = CODE | st.sampled_from(SYNTAX) | st.text(max_size=4)


@settings(max_examples=800)
@given(st.lists(near_edits(), min_size=1, max_size=2) | st.lists(near_edits() | NOISE))
def test_no_reply_changes_frozen_text_or_raises_another_error(pieces):
    child = outcome(PARENT, "".join(pieces))
    if isinstance(child, dict):
        restored = {path: with_bodies(text, bodies(PARENT[path])) for path, text in child.items()}
        assert list(restored.items()) == list(PARENT.items())
