from hypothesis import assume, given
from hypothesis import strategies as st

from cladist.core.attempts import Proposal
from cladist.core.evaluation import Evaluation
from cladist.core.models import Reply
from cladist.core.settings.rubric import Rubric
from cladist.engine.grading import with_reply
from cladist.propose.model_edit import read_edit
from cladist.source.blocks import bodies, with_bodies
from tests.fuzz.damage import as_windows_saves_it, damaged
from tests.source.programs import END, START, block, fence, hunk

MAIN = "import m\n" + block("def f():\n    a = 1\n    return a\n") + "print(f())\n"
OTHER = "b = 0\n" + block("\tc = 2\n") + "d = 3\n" + block("") + "e"
PARENTS = st.sampled_from(
    [{"a.py": MAIN}, {"a.py": MAIN, "b.py": as_windows_saves_it(OTHER), "c.py": "a = 1\n"}]
)
REPLIES = damaged(
    [
        "Summary: Two.\n" + hunk("    a = 1\n", "    a = 2\n"),
        "<think>\nHm.\n</think>\na.py\n" + fence(hunk("a = 1\nreturn a\n", "return 2\n")),
        hunk("import m\n" + START, "import m\n" + START + "g = 1\n") + hunk("g = 1\n", "g = 2\n"),
        "b.py\n" + hunk("    c = 2\n" + END + "d = 3\n", "    c = 4\n" + END + "d = 3\n"),
        "**a.py**\n" + fence(MAIN.replace("1", "2"), "python"),
        fence(OTHER.replace("2", "5") + "\n", "python b.py"),
        fence("def f():\n    return 2\n"),
        fence("--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n def f():\n-    a = 1\n+    a = 2\n", "diff"),
    ],
    [
        *(START, END, "```\n", "```python\n", "~~~\n", "`", "<think>", "</think>\n", "@@\n"),
        *("<<<<<<< SEARCH\n", "=======\n", ">>>>>>> REPLACE\n", "+", "-", "+++ ", "--- ", "    "),
        *("a.py\n", "c.py\n", "File: ", "Summary:", "# ... rest unchanged\n", "import m\n"),
    ],
)
GRADES = damaged(
    ["GRADE clear: 7 - Fine.\n", "**GRADE `clear`**: 2.5/10\nGRADE clear: 10"],
    ["GRADE ", "clear", ":", "*", "/", "."],
)


@given(PARENTS, REPLIES)
def test_a_reply_changes_only_blocks_or_is_refused_with_a_reason(parent, text):
    result = read_edit(parent, Reply(text))
    assert len(result.description.splitlines()) <= 1
    if isinstance(result, Proposal):
        files = result.files
        assert files != parent
        assert {path: with_bodies(files[path], bodies(parent[path])) for path in files} == parent
        assert "\0" not in "".join(files.values())
    else:
        assert result.reason
        assert 0 < len(result.message) < 2000


@given(PARENTS, REPLIES)
def test_line_endings_and_a_bom_change_no_edit(parent, text):
    assume(text.strip() and not text.startswith("\ufeff"))
    assert read_edit(parent, Reply(as_windows_saves_it(text))) == read_edit(parent, Reply(text))


@given(GRADES)
def test_a_program_passes_only_with_a_grade_in_range(text):
    rubric = Rubric(name="clear", criteria="It is clear.", minimum=0.5)
    graded = with_reply(Evaluation(metrics={"score": 1.0}), [rubric], text)
    grade = graded.metrics.get("clear", 0)
    assert 0 <= grade <= 1
    assert graded.correct == (grade >= 0.5)
