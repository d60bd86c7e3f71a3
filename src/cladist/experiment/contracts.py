"""The contract tests that a plug-in's author can run."""

import asyncio
from collections.abc import Callable, Mapping
from itertools import count
from random import Random
from typing import cast

from cladist.core.attempts import INITIAL, Brief, Capacity, Outcome, Plan, Program, Rejected
from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation
from cladist.core.models import CallPurpose, Prompt, Reply
from cladist.core.protocols import Attempt, Proposer, Strategy
from cladist.core.scoring import Rank
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.propose.outside import CheckedProposer
from cladist.search.factory import CheckedStrategy

_MODEL = "openai:simulated"
_SETTINGS = Settings.model_validate({"seed": 0, "models": [_MODEL], "search": {"ideas": False}})
_STEPS = 150
_SEEDS = 20
_PROGRAM = "# EVOLVE-BLOCK-START\ndef value():\n    return 2.5 * 4 + 1\n# EVOLVE-BLOCK-END\n"
_REPLY = "```python\ndef value():\n    return 12\n```"


def check_strategy(make: Callable[[Settings], Strategy]) -> None:
    """Drive a strategy with simulated outcomes, and raise ``AssertionError`` at a broken rule."""
    for has_model in (True, False):
        settings = _SETTINGS if has_model else Settings(seed=0)
        try:
            _drive(lambda: CheckedStrategy(make(settings), "under test"), has_model)  # noqa: B023
        except InputError as error:
            raise AssertionError(str(error)) from None


def _drive(make: Callable[[], Strategy], has_model: bool) -> None:
    strategy, luck, numbers = make(), Random(0), count(1)
    seen = [(Plan(INITIAL), Outcome(0, Rank(True, 0, 1.0), traits={"python": 1}))]
    strategy.observe(*seen[0])
    pending: list[tuple[int, Plan]] = []
    for step in range(_STEPS):
        can_call, can_mutate = has_model and luck.random() < 0.8, luck.random() < 0.8
        plans = [plan for _, plan in pending]
        capacity = Capacity(can_call, can_mutate, plans, step / _STEPS, models=[_MODEL] * has_model)
        plan = strategy.select(Random(step), capacity)
        _require(
            plan == strategy.select(Random(step), capacity),
            "select must change nothing, and draw only from the generator that it is given",
        )
        if step % 10 == 0:
            resumed = make()
            for each in seen:
                resumed.observe(*each)
            _require(
                plan == resumed.select(Random(step), capacity),
                "a new strategy that observes the same outcomes must select the same plan",
            )
        pending += [(next(numbers), plan)] if plan else []
        if pending and (not plan or luck.random() < 0.7):
            number, done = pending.pop(luck.randrange(len(pending)))
            seen.append((done, _simulated(number, luck)))
            strategy.observe(*seen[-1])
    _require(len(seen) > 1 or not has_model, "it must select a plan when a model may be called")


def _simulated(number: int, luck: Random) -> Outcome:
    score = luck.gauss(number / 50, 1)
    kinds = [
        Outcome(number, rejected="duplicate", error="It was tried before."),
        Outcome(number, error="It does not compile."),
        Outcome(number, Rank(False, 0, 0.5), error="It fails half of the checks."),
        Outcome(number, Rank(True, 0, score), metrics={"score": score}, traits={"python": 1}),
    ]
    return luck.choices(kinds, [1, 1, 1, 5])[0]


def check_proposer(
    make: Callable[[Settings], Proposer],
    files: Mapping[str, str] | None = None,
    reply: str = _REPLY,
) -> None:
    """Have a proposer change ``files``, with a model that always gives ``reply``.

    Raise ``AssertionError`` at a broken rule.
    """
    task = Task(name="contract", files=dict(files or {"program.py": _PROGRAM}), settings=_SETTINGS)

    async def ask(prompt: Prompt, purpose: CallPurpose = "edit") -> Reply:
        return Reply(reply)

    def propose(seed: int) -> object:
        parent = Program(0, dict(task.files), evaluation=Evaluation({"score": 1.0}, score=1.0))
        brief = Brief(Plan("edit", 0, model=_MODEL), parent, "score")
        proposer = CheckedProposer(task, make(_SETTINGS), "under test")
        try:
            result = asyncio.run(proposer.propose(brief, cast(Attempt, ask), Random(seed)))
        except InputError as error:
            raise AssertionError(str(error)) from None
        _require(parent.files == task.files, "it must leave the parent's files as they are")
        if isinstance(result, Rejected):
            is_frozen = result.reason in ("outside_block", "bad_markers", "unknown_file")
            _require(not is_frozen, f"it must change only the evolve blocks ({result.message})")
        return result

    for seed in range(_SEEDS):
        _require(
            propose(seed) == propose(seed),
            "the same brief, generator and replies must give the same result, as on a resume",
        )


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise AssertionError(f"A rule is broken: {rule}.")
