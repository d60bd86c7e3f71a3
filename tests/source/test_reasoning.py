"""Replies as local models write them."""

import pytest

from cladist.core.errors import EditError
from cladist.source.edits import apply_reply
from tests.source.programs import block, fence, hunk

FILES = {"a.py": block("a = 1\nb = 2\n")}
CHILD = {"a.py": block("a = 5\nb = 2\n")}
ANSWERS = [hunk("a = 1\n", "a = 5\n"), fence("a = 5\nb = 2\n", "python")]
DRAFTS = [
    hunk("b = 2\n", "b = -9\n") + "No, that is worse.",
    hunk("b = 2\n", "b = -9\n").rstrip(),
    fence("b = -9\n", "python").rstrip(),
    fence(block("b = -9\n")) + "No.\n",
    "<<<<<<< SEARCH\nb = 2\nNo, wait.",
    "```python\nb = -9\nNo, wait.\n",
    'It prints "no"',
]
MARKS = [
    ("<think>", "</think>", ""),
    ("<think>\n", "\n</think>\n\n", "<|im_end|>"),
    ("\n<think>", "</think>\n<answer>", "</answer>"),
    ("[THINK]", "[/THINK]", ""),
    ("[THINK]", "[/THINK]", "</s>"),
    ("<think>", "</think>", "<\uff5cend\u2581of\u2581sentence\uff5c>"),
    ("<|channel>thought\n", "<channel|>", "<turn|>"),
    (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
        "<|return|>",
    ),
    ("analysisWe think.\n", "assistantfinal", ""),
]


def refusal(reply, files=FILES):
    with pytest.raises(EditError) as caught:
        apply_reply(files, reply)
    return caught.value.reason


@pytest.mark.parametrize(("opener", "closer", "end"), MARKS)
def test_only_the_answer_is_applied(opener, closer, end):
    for draft in DRAFTS:
        for answer in ANSWERS:
            for start in (opener, ""):
                reply = f"{start}Perhaps\n{draft}{closer}{answer.rstrip()}{end}"
                assert apply_reply(FILES, reply) == CHILD, reply
        assert refusal(f"{opener}Perhaps\n{draft}") == "truncated"
        assert refusal(f"Perhaps\n{draft}{closer}I see no gain.") == "no_edit"


@pytest.mark.parametrize("tag", ["</think>", "<think>", "[/THINK]", "<channel|>", "<|return|>"])
def test_code_and_prose_that_contain_a_tag_stay_whole(tag):
    for code in (f'a = """\n{tag}\n"""\n', f"a = 5  # up to {tag}\n", f"a = s.split('{tag}')\n"):
        child = {"a.py": block(code)}
        for edit in (hunk("a = 1\nb = 2\n", code), fence(code, "python"), fence(block(code))):
            for reply in (edit, f"<think>Hm.</think>{edit}", f"{edit}It cuts {tag} and `{tag}`."):
                assert apply_reply(FILES, reply) == child, reply


def test_reasoning_that_starts_again_is_dropped_too():
    twice = f"<think>a</think>\n<think>\n{DRAFTS[0]}"
    assert apply_reply(FILES, f"{twice}</think>{ANSWERS[0]}</think>") == CHILD
    assert refusal(twice) == "truncated"


@pytest.mark.parametrize(
    "remark",
    [
        fence("pip install numpy\npython a.py\n", "bash"),
        fence("$ python a.py\n7\n", "console"),
        fence("python a.py\n"),
        fence("7\n", "text"),
        "```sh\npyth",
    ],
)
def test_a_fence_that_says_how_to_run_it_is_no_edit(remark):
    assert apply_reply(FILES, f"{ANSWERS[1]}Run it with:\n{remark}") == CHILD


def test_a_shell_fence_is_an_edit_only_of_a_shell_script():
    assert refusal(fence("python a.py\n", "bash")) == "no_edit"
    reply = fence("echo 2\n", "bash") + fence("bash a.sh\n", "bash")
    assert apply_reply({"a.sh": block("echo 1\n")}, reply) == {"a.sh": block("echo 2\n")}


def test_a_stray_divider_never_lands_in_a_program():
    for new in ("a = 5\n=======\n", "=======\na = 5\n"):
        assert apply_reply(FILES, hunk("a = 1\n", new)) == CHILD
    assert refusal(hunk("a = 1\n", "a = 4\n=======\na = 5\n")) == "no_edit"
    assert refusal(fence("a = 1\n=======\na = 5\n")) == "no_edit"
    underlined = '"""\nNotes\n=======\n"""\nWeights\n=======\n'
    assert underlined in apply_reply(FILES, hunk("a = 1\n", underlined))["a.py"]
