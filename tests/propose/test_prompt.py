from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cladist.core.attempts import Brief, Note, Plan, Program, Rejected
from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation, Gate, Insight
from cladist.core.scoring import PENALTY, failure, judge
from cladist.core.settings import Settings
from cladist.core.task import Scorer, Task
from cladist.propose.prompt import PromptBuilder
from cladist.propose.prompt_parts import tokens
from cladist.propose.prompt_templates import ASK_FOR, FORMS, GOAL, MEND
from cladist.source.replies import parse_reply
from tests.source.programs import block

BODY = "".join(f"step_{n} = {n}\n" for n in range(20))
LONG = BODY * 20
SCORER = Scorer(root=Path(), script=Path("evaluator.py"))
CROSSOVER = "Combine the current program with alternative 1"


def files_with(body):
    return {"a.py": "FROZEN = 1\n" + block(body), "lib.py": "LIBRARY = 2\n"}


def builder(body=BODY, changes=None, fields=None, **prompt):
    chosen = Settings().updated({"prompt": prompt, **(changes or {})}, "the test")
    given = {"problem": "Pack tightly.", "files": files_with(body), **(fields or {})}
    return PromptBuilder(Task(name="t", settings=chosen, **given))


def program(body=BODY, gain=1.0, description="", **more):
    evaluation = judge(Evaluation({"waste": 7.0, "gain": gain}, **more), "gain")
    return Program(1, files_with(body), description, evaluation=evaluation)


def brief(parent=None, operator=None, **more):
    return Brief(Plan("edit", detail={"operator": operator}), parent or program(), "gain", **more)


def request(prompts, *args, **more):
    return prompts.build(brief(*args, **more), Random(0)).turns[0]


def full_brief():
    crash = failure(Gate.EVALUATION, "ZeroDivisionError", Insight("traceback", "in line 3"))
    return brief(
        program(insights=(Insight("stdout", "PARENT OUTPUT\n" * 30),)),
        inspirations=(program(BODY + "borrowed = 1\n", 0.75), program("other = 2\n" * 90, 0.5)),
        children=(
            Program(4, {}, "Divide by n", evaluation=judge(crash, "gain")),
            Program(3, {}, rejection=Rejected("duplicate", "of 1", "Rename things")),
            Program(2, {}, rejection=Rejected("not_found", "missed", "Never applied")),
            program(gain=0.25, description="Halve the step"),
        ),
        notes=tuple(Note(kind, f"the {kind}") for kind in ("hint", "idea", "lesson", "advice")),
    )


def test_the_system_part_holds_all_that_is_fixed():
    prompts = builder(
        changes={
            "params": {"n": 26, "_adapter": "plumbing"},
            "evaluation": {"timeout": 45, "memory_mb": 512},
            "rubrics": [{"name": "clarity", "criteria": "Easy to read."}],
        },
        fields={
            "context": {"paper.md": "Hexagons win."},
            "descriptions": {"a.py": "The packer."},
            "scorer": SCORER,
        },
    )
    for expected in (
        *("Pack tightly.", '"n": 26', "Hexagons win.", "a.py: The packer."),
        *("45 s and 512 MB", "Easy to read.", "FROZEN = 1", "LIBRARY = 2"),
    ):
        assert expected in prompts.system
    assert "plumbing" not in prompts.system
    assert "step_1" not in prompts.system
    assert prompts.build(full_brief(), Random(1)).system == prompts.system


def test_the_model_is_told_what_python_code_cannot_use():
    def system(files=None, **evaluation):
        fields = {"scorer": SCORER, "files": files or files_with(BODY)}
        return builder(changes={"evaluation": evaluation}, fields=fields).system

    assert "may not use: os.system.\n" in system(forbidden_names=["os.system"])
    assert "re.compile, is allowed" in system()
    assert "may not use" not in system({"a.c": block(BODY)})


def test_the_request_goes_from_the_most_stable_part_to_the_most_variable():
    text = builder().build(full_brief(), Random(0)).turns[0]
    order = [
        *("the hint", "the lesson", block(BODY), "gain = 1, waste = 7", "gain: higher is better"),
        *("PARENT OUTPUT", "Halve the step => -0.75, gain = 0.25", "Rename things => a copy"),
        *("Divide by n => failed evaluation: ZeroDivisionError", "in line 3"),
        *("gain = 0.75", "+borrowed = 1\n", "\nother = 2\n", "the advice", "the idea"),
    ]
    assert sorted(order, key=text.index) == order
    assert text.count("step_3 =") == 1
    assert "Never applied" not in text


def test_another_child_only_extends_the_cached_prefix():
    children = full_brief().children
    before, after = (request(builder(), children=it) for it in (children[1:], children))
    assert after.startswith(before.partition("\n\n# Your task")[0])
    assert after != before


@pytest.mark.parametrize(
    ("evaluation", "expected"),
    [
        (
            Evaluation(gate=Gate.VERIFICATION, passed=0.75, error="3 and 7 overlap"),
            "failed verification (75% passed): 3 and 7 overlap",
        ),
        (Evaluation({"gain": PENALTY}), "failed evaluation"),
        (Evaluation({"gain": -2.5, "other": PENALTY, "lost": None}), "gain = -2.5\n"),
        (Evaluation({"gain": 2}, stages_left=1), "too weak for the full evaluation"),
    ],
)
def test_a_failure_is_explained_and_its_penalty_is_never_shown(evaluation, expected):
    parent = replace(program(), evaluation=judge(evaluation, "gain"))
    text = request(builder(), parent, children=(parent,))
    assert expected in text
    assert "e+1" not in text


def test_only_a_parallel_run_is_told_how_long_the_evaluation_took():
    parent = program(timings_s={"evaluation": 12.0})
    assert "took 12 s" in request(builder(), parent)
    assert "took" not in request(builder(changes={"concurrency": 1, "workers": 1}), parent)


def test_without_the_full_program_only_blocks_are_shown():
    text = builder(full_program=False).build(full_brief(), Random(0)).text
    assert BODY in text
    assert "FROZEN" not in text
    assert "LIBRARY" not in text


def test_a_parent_with_other_frozen_text_shows_it():
    parent = replace(program(), files={"a.py": "FROZEN = 5\n" + block(BODY)})
    assert "FROZEN = 5" in request(builder(), parent)


@pytest.mark.parametrize("tune", [True, False])
def test_tuning_marks_are_explained_only_when_they_are_read(tune):
    assert ("tune:" in builder(changes={"search": {"tune": tune}}).system) == tune


@pytest.mark.parametrize(
    ("setting", "operator", "body", "asked"),
    [
        ("auto", None, BODY, "rewrite"),
        ("auto", None, LONG, "either"),
        ("auto", "diff", BODY, "diff"),
        ("auto", "rewrite", LONG, "rewrite"),
        ("auto", "rewrite", LONG * 10, "diff"),
        ("diff", "rewrite", BODY, "diff"),
        ("rewrite", "diff", LONG, "rewrite"),
    ],
    ids=lambda value: str(value)[:8],
)
def test_the_setting_then_the_operator_then_the_size_choose_the_form(
    setting, operator, body, asked
):
    prompts = builder(body, edit_format=setting)
    assert request(prompts, program(body), operator).endswith(ASK_FOR[asked])
    explained = {form for form, text in FORMS.items() if text in prompts.system}
    assert explained == (set(FORMS) if setting == "auto" else {setting})


def test_an_operator_is_asked_for_only_when_its_material_is_there():
    prompts = builder()
    broken = program(gate=Gate.VALIDATION, error="SyntaxError")
    assert CROSSOVER in request(prompts, None, "crossover", inspirations=(program("mate\n"),))
    assert CROSSOVER not in request(prompts, None, "crossover")
    assert MEND in request(prompts, broken, "repair")
    assert MEND not in request(prompts, None, "repair")


def test_an_idea_replaces_the_built_in_goal_but_not_the_users():
    idea = (Note("idea", "Anneal."),)
    assert GOAL in request(builder())
    assert GOAL not in request(builder(), notes=idea)
    assert "Be brief." in request(builder(phrasings={"goal": "Be brief."}), notes=idea)


@settings(max_examples=50)
@given(st.lists(st.sampled_from(["```", "````", "~~~", "\n", "\r", " ", "# Escaped"])).map("".join))
def test_code_and_feedback_cannot_leave_their_place(text):
    parent = program(text + "\n", insights=(Insight(text, text),))
    child = program(description=text, gate=Gate.EVALUATION, error=text)
    shown = request(
        builder(),
        parent,
        inspirations=(program(text + "x\n"),),
        children=(child,),
        notes=(Note("lesson", text),),
    )
    fences = parse_reply(shown, ()).fences
    assert all(fence.closed for fence in fences)
    inside = sum(line.startswith("# Escaped") for fence in fences for line in fence.lines)
    assert inside == sum(line.startswith("# Escaped") for line in shown.splitlines())


def test_a_tighter_budget_drops_the_least_useful_parts_and_always_holds():
    seen = []
    for limit in range(850, 2200, 15):
        prompts = builder(max_tokens=limit)
        prompt = prompts.build(full_brief(), Random(0))
        assert tokens(prompt.text) <= limit
        assert prompt == prompts.build(full_brief(), Random(0))
        assert all(it in prompt.text for it in (BODY, "the hint", "the idea", "gain = 1"))
        seen += [it for it in ("other = 2", "PARENT OUTPUT") if it in prompt.text]
    assert list(dict.fromkeys(seen)) == ["PARENT OUTPUT", "other = 2"]


def test_long_context_is_cut_and_the_user_is_told():
    context = {"book.md": "first " + "word " * 100_000 + "last", "note.md": "A short note."}
    prompts = builder(fields={"context": context}, max_tokens=5_000)
    prompt = prompts.build(full_brief(), Random(0))
    assert tokens(prompt.text) <= 5_000
    assert all(it in prompt.text for it in ("first", "last", "A short note.", "PARENT OUTPUT"))
    assert [notice for notice in prompts.notices if "book.md" in notice and "note.md" not in notice]
    assert not builder().notices


def test_a_flood_of_output_is_cut_in_the_middle():
    text = request(builder(), program(insights=(Insight("log", f"first{'é' * 10**6}last"),)))
    assert "first" in text
    assert "last" in text
    assert len(text) < 9_000


def test_five_thousand_lines_are_shown_whole_or_refused_with_the_cure():
    body = "total = total + weights[index] * values[index]\n" * 5_000
    assert body in request(builder(body), program(body))
    with pytest.raises(InputError, match=r"prompt\.max_tokens is 32,000\. Raise it"):
        builder(body, max_tokens=32_000)


def test_a_parent_that_outgrew_the_budget_is_still_shown_whole():
    text = request(builder(max_tokens=1_000), program(LONG), inspirations=(program("mate\n"),))
    assert LONG in text
    assert "mate" not in text


def test_templates_replace_the_layout_and_values_stay_text():
    templates = {"system": "\ufeffPay $$5.\r\n\r\n$problem", "request": "$hints\n\n$program\n\nGo."}
    prompt = builder(templates=templates).build(brief(program("x = '$hints'\n")), Random(0))
    assert prompt.system == "Pay $5.\n\n# Problem\n\nPack tightly."
    assert prompt.turns[0].startswith("# Current program")
    assert prompt.turns[0].endswith(block("x = '$hints'\n") + "```\n\nGo.")


def test_phrasings_are_drawn_by_weight():
    prompts = builder(
        templates={"request": "$goal $tone\n$program"},
        phrasings={"goal": {"Simplify.": 3, "Rethink.": 1}, "tone": ["Boldly."]},
    )
    firsts = Counter(prompts.build(brief(), Random(n)).turns[0].split("\n")[0] for n in range(400))
    assert firsts.keys() == {"Simplify. Boldly.", "Rethink. Boldly."}
    assert 260 < firsts["Simplify. Boldly."] < 340


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ({"templates": {"request": "$program $parent"}}, r"unknown placeholder \$parent.*\$tried"),
        ({"templates": {"system": "$program"}}, r"unknown placeholder \$program"),
        ({"templates": {"system": "It costs 5 $."}}, r"Write \$\$"),
        ({"templates": {"system": "\n"}}, "empty"),
        ({"templates": {"request": "$task"}}, r"no \$program"),
        ({"templates": {"user": "$program"}}, "'system' or 'request'"),
        ({"phrasings": {"tone": ["Boldly."]}}, "no effect"),
        ({"phrasings": {"task": ["Go."]}}, "no effect"),
        ({"phrasings": {"goal": []}}, "at least 1"),
        ({"phrasings": {"goal": {"Go.": 0}}}, "greater than 0"),
    ],
)
def test_a_bad_template_is_refused_before_any_call(prompt, message):
    with pytest.raises(InputError, match=message):
        builder(**prompt)


def test_the_leader_is_shown_once_unless_it_is_the_parent():
    leader = program("leading = 1\n", 9, "Lead")
    text = request(builder(), leader=leader, inspirations=(leader,))
    assert text.count("leading = 1") == text.count("gain = 9") == 1
    assert "best program" not in request(builder(), leader=program())
    crossing = request(builder(), None, "crossover", leader=leader, inspirations=(leader,))
    assert "Combine the current program with the best program" in crossing


def test_a_long_leader_is_cut_and_alternatives_stay_few():
    def long(name, lines):
        return program("".join(f"{name}_{n} = {n}\n" for n in range(lines)), 2)

    others = tuple(long(name, 600) for name in "abcdef")
    assert len(request(builder(), inspirations=others)) < 14_000
    prompt = builder(max_tokens=3000).build(brief(leader=long("lead", 5000)), Random(0))
    assert "lead_0 = 0" in prompt.text
    assert tokens(prompt.text) <= 3000


def test_the_weakest_instances_are_those_furthest_behind_the_leader_then_the_lowest():
    scores = {f"case{n}": float(n) for n in range(20)}
    leader = program("x = 1\n", instances=scores | {"case15": 99.0})
    text = request(builder(), program(instances=scores), leader=leader)
    assert "of 20:\n- case15 = 15 (the best program has 99)\n- case0 = 0\n- case1 = 1\n" in text
    assert "case19" not in text


def test_the_users_folders_stay_out_of_a_prompt():
    trace = Insight("traceback", 'File "/home/ada/secret-project/evaluator.py", line 3: a /b/ c')
    crash = judge(failure(Gate.EVALUATION, "No /Users/ada/data/x.csv", trace), "gain")
    text = request(builder(), replace(program(), evaluation=crash))
    assert 'File "evaluator.py", line 3: a /b/ c' in text
    assert "No x.csv" in text
