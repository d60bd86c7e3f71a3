from random import Random

import pytest

from cladist.core.attempts import Brief, Plan, Program, Proposal
from cladist.core.errors import OutOfCalls, PromptTooLong
from cladist.core.models import Reply
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.propose.model_edit import EditProposer
from cladist.propose.prompt_parts import tokens
from tests.source.programs import block, fence, hunk

PARENT = {"a.py": block("rate = 1\nsize = 5\n")}
CHILD = {"a.py": block("rate = 2\nsize = 5\n")}
GOOD = hunk("rate = 1\n", "rate = 2\n")
MISS = hunk("rate = 9\n", "rate = 2\n")


async def propose(*replies, **prompt):
    """Return the result and the calls, from a model whose budget is these replies."""
    calls = []

    async def ask(prompt, purpose):
        if len(calls) == len(replies):
            raise OutOfCalls
        reply = replies[len(calls)]
        calls.append((purpose, prompt))
        if isinstance(reply, Exception):
            raise reply
        return Reply(reply) if isinstance(reply, str) else reply

    task = Task(name="t", files=PARENT, settings=Settings(prompt=prompt))
    brief = Brief(Plan("edit"), Program(0, PARENT))
    return await EditProposer(task).propose(brief, ask, Random(0)), calls


@pytest.mark.parametrize(
    ("prose", "description"),
    [
        ("The rate is too low.\nSummary: Double `rate`\n", "Double `rate`"),
        ("**Summary:** Double it.\n", "Double it."),
        ("`Summary: Double it.`\n", "Double it."),
        ("## Summary\n\nDouble it.\n", "Double it."),
        ("<NAME>\nx\n</NAME>\n<DESCRIPTION>\nDouble it.\n</DESCRIPTION>\n", "Double it."),
        ("<think>\nSummary: Halve it.\n</think>\nThis doubles it.\n", "This doubles it."),
        ("Summary: Double\x1b[2J\tit.\n", "Double [2J it."),
        ("Summary: " + "x" * 999 + "\n", "x" * 239 + "…"),
        ("Here is my edit:\n", "Add `rate = 2` in a.py"),
        ("Summary:\na.py\n", "Add `rate = 2` in a.py"),
    ],
    ids=lambda value: value[:12],
)
async def test_a_good_reply_costs_one_call_and_is_described_in_one_line(prose, description):
    result, calls = await propose(prose + GOOD, GOOD)
    assert result == Proposal(CHILD, description)
    assert [purpose for purpose, _ in calls] == ["edit"]


@pytest.mark.parametrize(
    ("form", "reply"), [("rewrite", GOOD), ("diff", fence(CHILD["a.py"]))], ids=["hunk", "rewrite"]
)
async def test_a_clear_reply_in_the_other_form_is_accepted(form, reply):
    result, _ = await propose(reply, edit_format=form)
    assert result.files == CHILD


async def test_a_repair_continues_the_conversation_and_says_why():
    first = "Summary: Double it.\n" + MISS
    result, [(_, asked), (purpose, again)] = await propose(first, "Sorry about that.\n" + GOOD)
    assert result.files == CHILD
    assert result.description.startswith("Add `")
    assert (await propose(first, "Summary: Halve it.\n" + GOOD))[0].description == "Halve it."
    assert (purpose, again.system) == ("repair", asked.system)
    assert again.turns[:2] == (asked.turns[0], Reply(first.strip()))
    assert "No block has the line `rate = 9`" in again.turns[2]


@pytest.mark.parametrize(
    ("reply", "reason", "count"),
    [
        (Reply(MISS), "not_found", 2),
        (Reply(GOOD, "length"), "truncated", 2),
        (Reply("", "length"), "truncated", 2),
        (Reply(" \n"), "empty", 2),
        (Reply(GOOD, "filtered"), "filtered", 1),
    ],
)
async def test_a_bad_reply_gets_at_most_one_repair(reply, reason, count):
    result, calls = await propose(reply, reply, GOOD)
    assert (result.reason, len(calls)) == (reason, count)
    assert all(getattr(turn, "text", turn).strip() for _, prompt in calls for turn in prompt.turns)


async def test_with_no_call_left_for_a_repair_the_first_refusal_stands():
    result, _ = await propose("Summary: Double it.\n" + MISS)
    assert (result.reason, result.description) == ("not_found", "Double it.")


async def test_a_runaway_reply_is_not_paid_for_again():
    result, calls = await propose(Reply("again " * 10**5, "length"), GOOD, max_tokens=20_000)
    assert result.files == CHILD
    assert tokens(calls[1][1].text) < 2_000


async def test_a_reply_that_fills_the_context_costs_one_attempt_and_not_the_run():
    result, _ = await propose(Reply("rate " * 500, "length"), PromptTooLong())
    assert result.reason == "truncated"
    with pytest.raises(PromptTooLong):
        await propose(PromptTooLong())
