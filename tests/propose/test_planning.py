from random import Random

import pytest

from cladist.core.attempts import Advice, Brief, Note, Plan, Program
from cladist.core.evaluation import Evaluation
from cladist.core.models import Reply
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.propose.factory import build_proposers
from cladist.propose.prompt_parts import tokens

FILES = {"a.py": "# EVOLVE-BLOCK-START\nVALUE = 1\n# EVOLVE-BLOCK-END\n"}
EDIT = "```python\nVALUE = 2\n```"
TRIED = Program(1, {}, "Halve it", evaluation=Evaluation({"score": 0.5}, score=0.5))


async def propose(reply, proposer="plan", detail=None, max_tokens=None, **fields):
    settings = Settings().updated({"models": ["a:b"], "prompt": {"max_tokens": max_tokens}}, "test")
    task = Task(name="t", files=FILES, problem="Raise the value.", settings=settings)
    detail = {"kinds": ["idea", "lesson"], "results": []} | (detail or {})
    prompts = []

    async def ask(prompt, purpose):
        prompts.append(prompt)
        return Reply(reply)

    brief = Brief(Plan(proposer, detail=detail), Program(0, FILES), **fields)
    result = await build_proposers(task)[proposer].propose(brief, ask, Random(0))
    [prompt] = prompts
    return result, prompt


@pytest.mark.parametrize(
    "reply",
    [
        "IDEA: Go up.\nIDEA: Go far. Very far.\nLESSON: Less fails.\nADVICE: Not asked for.",
        "<think>\nIDEA: No.\n</think>\n"
        "1. **Idea 1:** Go up.\n2. **Idea 2**: Go far.\r\n   Very far."
        "\n\nSome chat.\n- `LESSON:` Less fails.",
        "### Lesson:\n\nLess fails.\n\n"
        "### Idea 1:\nGo up.\n\n### Idea 2:\nGo far.\nVery far.\nIDEA:",
    ],
)
async def test_notes_are_read_however_the_model_lays_them_out(reply):
    notes = Note("idea", "Go up."), Note("idea", "Go far. Very far."), Note("lesson", "Less fails.")
    assert (await propose(reply))[0] == Advice(notes)


async def test_a_flood_of_notes_is_cut():
    advice, _ = await propose(f"IDEA: {'long ' * 400}\n" * 50)
    assert len(advice.notes) == 3
    assert all(len(note.text) < 1300 for note in advice.notes)


async def test_an_edit_in_place_of_notes_is_used_and_chatter_is_no_rejection():
    assert "VALUE = 2" in (await propose(EDIT))[0].files["a.py"]
    assert (await propose("I have no thoughts."))[0] == Advice(())


async def test_the_planner_sees_the_history_after_the_prefix_that_edits_share():
    notes = Note("hint", "Mind the gap."), Note("idea", "Go down."), Note("advice", "Be bold.")
    detail = {"results": ["lost", "won"]}
    _, prompt = await propose("IDEA: x", detail=detail, notes=notes, inspirations=(TRIED,))
    assert prompt.system == (await propose(EDIT, "edit"))[1].system
    for part in (
        "Mind the gap.",
        "no gain): Go down.",
        "gains): Be bold.",
        "Halve it => score = 0.5",
    ):
        assert part in prompt.text
    assert "ADVICE:" not in prompt.text


async def test_the_planning_prompt_keeps_to_the_token_budget():
    children = tuple(Program(number, {}, "Halve it " * 30) for number in range(200))
    _, prompt = await propose("IDEA: x", max_tokens=1500, children=children)
    assert "Halve it" in prompt.text
    assert tokens(prompt.text) <= 1500


async def test_independent_attempts_are_not_told_of_each_other():
    assert "Halve it" in (await propose(EDIT, "edit", children=(TRIED,)))[1].text
    assert (
        "Halve it" not in (await propose(EDIT, "edit", {"blind": True}, children=(TRIED,)))[1].text
    )


async def test_a_second_try_at_an_idea_is_asked_to_improve_the_first():
    notes = (Note("idea", "Go up."),)
    assert "first attempt" not in (await propose(EDIT, "edit", notes=notes))[1].text
    assert "first attempt" in (await propose(EDIT, "edit", {"again": True}, notes=notes))[1].text
