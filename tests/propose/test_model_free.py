import ast
from random import Random

import pytest

from cladist.core.attempts import Brief, Plan, Program, Rejected
from cladist.propose.mutate import MutationProposer
from cladist.propose.tune import TuningProposer
from cladist.source.blocks import bodies, with_bodies

SOURCE = '''\
LIMIT = 3 * 2.5


# EVOLVE-BLOCK-START
def rate(größe, free):
    """Keeps 2 + 2."""
    left = free - größe  # what is left
    total = (
        left * 0.5
        + größe ** 2
    )
    for step in range(3):
        if left <= step:
            total += abs(left) / 4
    return   -(total + left)   # spaced  out
# EVOLVE-BLOCK-END


def fixed(x):
    return x * 1.5
'''


def block(body):
    return f"# EVOLVE-BLOCK-START\n{body}\n# EVOLVE-BLOCK-END\n"


async def mutate(text, seed, *donors):
    others = tuple(Program(1, {"a.py": donor}) for donor in donors)
    brief = Brief(Plan("mutate"), Program(0, {"a.py": text, "b.txt": "1 + 1"}), None, others)
    return await MutationProposer().propose(brief, None, Random(seed))


@pytest.mark.parametrize(
    "text", [SOURCE, "\ufeff" + SOURCE.replace("\n", "\r\n")], ids=["lf", "crlf"]
)
async def test_generations_of_mutants_compile_and_change_only_the_block(text):
    for lineage in range(12):
        child = text
        for generation in range(12):
            parent, result = child, await mutate(child, f"{lineage}:{generation}")
            child = result.files["a.py"]
            compile(child.encode(), "a.py", "exec")
            assert child != parent
            assert with_bodies(child, bodies(text)) == text
            assert result.files["b.txt"] == "1 + 1"
            assert '"""Keeps 2 + 2."""' in child
            assert "# spaced  out" in child
            assert "\r" not in text or child.count("\n") == child.count("\r\n")


async def test_mutants_are_varied_repeatable_and_mostly_run():
    children = [(await mutate(SOURCE, seed)).files["a.py"] for seed in range(200)]
    assert (await mutate(SOURCE, 7)).files["a.py"] == children[7]
    results = []
    for child in children:
        exec(child, names := {})
        try:
            results.append(names["rate"](3.0, 4.5))
        except (ArithmeticError, NameError):
            continue
    assert len(results) > 180
    assert len(set(results)) > 120


async def test_a_change_keeps_the_meaning_of_the_code_around_it():
    for seed in range(150):
        result = await mutate(block("def f(a, b):\n    return a / (b - 2.0)"), seed)
        old, new = result.description.split("`")[1::2]
        if old in ("b", "2.0"):
            expected = "a / (b - 2.0)".replace(old, f"({new})")
            got = result.files["a.py"].partition("return ")[2]
            assert ast.dump(ast.parse(got)) == ast.dump(ast.parse(expected))


async def test_what_ends_a_while_loop_is_left_alone():
    parent = block(f"BIG = 2 * {10**400}\nwhile i < 9:\n    i += 1\n    total += i * 0.5")
    for seed in range(60):
        assert "while i < 9:\n    i += 1\n" in (await mutate(parent, seed)).files["a.py"]


async def test_crossover_grafts_only_what_has_a_meaning_in_the_parent():
    parent = block("def f(a, b):\n    return a + b")
    donor = block("def f(a, b):\n    c = 2\n    return b ** 7 - c * a")
    children = [(await mutate(parent, seed, donor)).files["a.py"] for seed in range(40)]
    assert any("b ** 7" in child for child in children)
    assert not any("c" in bodies(child)[0] for child in children)


@pytest.mark.parametrize("body", ["pass", "print 'python 2', 1 + 1", "x = 'a' + 'b'"])
async def test_a_block_with_nothing_to_change_is_refused(body):
    assert isinstance(await mutate(block(body), 0), Rejected)


async def tune(body, **detail):
    plan = Plan("tune", detail={"first": 0, "floats": [], "integers": [], "step": 0.1} | detail)
    return await TuningProposer().propose(
        Brief(plan, Program(0, {"a.py": block(body)})), None, Random(0)
    )


async def test_offsets_fall_on_the_numbers_that_the_plan_names():
    result = await tune("f(1.0, 5, 2.0, 6, 4.0)", first=2, floats=[0.5, -0.5], integers=[[1, 0.1]])
    assert result.files == {"a.py": block("f(0.5, 5, 2.0, 7, 6.0)")}
    assert result.description == "Tune 1 to 0.5, 6 to 7, 4 to 6"


async def test_a_step_against_the_end_of_a_range_is_no_program():
    assert (await tune("a = 1.0  # tune: 0..1", floats=[0.3])).reason == "no_change"


async def test_a_tuned_number_is_called_by_the_name_that_it_is_assigned_to():
    result = await tune("self.rate: float = 1.0\nf(x == 2.0, decay=4.0)", floats=[0.5] * 3)
    assert result.description == "Tune rate from 1 to 1.5, 2 to 3, decay from 4 to 6"
