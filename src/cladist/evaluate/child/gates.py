"""The scorer: takes one candidate through validation, verification and evaluation."""

from __future__ import annotations

import inspect
import math
import os
import time
from contextlib import suppress
from importlib import import_module
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from cladist.evaluate.child import batches, faults
from cladist.evaluate.child.candidate import Candidate, is_refusal
from cladist.evaluate.child.constructing import VERIFIER, Constructing
from cladist.evaluate.child.evaluator import Hook, Hooks, LoadedEvaluator
from cladist.evaluate.child.faults import Failure, Invalid
from cladist.evaluate.child.messages import TESTED_SEEDS, Order
from cladist.evaluate.child.remote import Remote
from cladist.evaluate.child.reporter import Reporter
from cladist.evaluate.child.results import Metrics, ResultReader, stage_score
from cladist.evaluate.child.stand_in import StandIn
from cladist.evaluate.child.suites import TestResults, run_suites
from cladist.evaluate.child.tampering import CloseWatch, TamperCheck
from cladist.sandbox import processes

_SHOWN_TESTS = 5
_MOST_SIGNS = 100
_APART = "It ran in a process apart from the evaluator's, and only values came back."


def run(
    evaluator: LoadedEvaluator, order: Order, folder: Path, reporter: Reporter, launcher: int
) -> None:
    if order.variants:
        unheard = Reporter(*[os.open(os.devnull, os.O_RDWR)] * 2)
        gates = _Gates(evaluator, order, folder, unheard, launcher)
        gates.validate()
        batches.score_each(order.variants, folder, gates.score_again, reporter)
        return
    gates = _Gates(evaluator, order, folder, reporter, launcher)
    try:
        gates.run()
    except BaseException as error:  # noqa: BLE001 (whatever is raised fails this candidate alone)
        reporter.note("error", faults.trace(error, folder), cause=True)
        reporter.tell(error=faults.headline(error))
    if gates.constructing:
        gates.constructing.flush()
    processes.flush()
    reporter.tell(done=True, events=gates.stand_in.events() if gates.stand_in else [])


class _Gates:
    _hooks: Hooks
    stand_in: StandIn | None = None
    constructing: Constructing | None = None
    _tampering: TamperCheck | None = None

    def __init__(
        self,
        evaluator: LoadedEvaluator,
        order: Order,
        folder: Path,
        reporter: Reporter,
        launcher: int,
    ) -> None:
        self._evaluator, self._order, self._folder = evaluator, order, folder
        self._reporter = reporter
        self._ends_at = time.monotonic() + evaluator.setup.timeout_s
        self._remote = Remote(launcher, evaluator.setup.output_mb)
        self._program = (
            str(folder / next(iter(order.files)))
            if evaluator.takes_path
            else Candidate(order, folder, self._remote, reporter)
        )

    def run(self) -> None:
        if any(map(self._order.assignment.get, ("verify", "polish"))):  # no program is run
            self._enter(self._folder)
            self.evaluate()
            return
        if self._order.audit:
            self._reporter.tell(metrics={}, check=_APART)
            return
        self.validate()
        if self.verify():
            self.evaluate()
            if self._tampering and (signs := self._tampering.signs()):
                self._reporter.tell(signs=signs[:_MOST_SIGNS])

    def score_again(self) -> float | None:
        """Score the files as they are now, if they pass every gate and stage."""
        with suppress(BaseException):
            validate = self._hooks.validate
            if not (validate and is_refusal(self._call(validate))) and self.verify():
                metrics, left = self._cascade(self._hooks.stages)
                score = stage_score(metrics, self._order.objective)
                return score if math.isfinite(score) and not left else None
        return None

    def _call(self, hook: Hook) -> Any:
        result = hook(self._program)
        return import_module("asyncio").run(result) if inspect.iscoroutine(result) else result

    def _enter(self, folder: Path) -> Hooks:
        self._hooks = hooks = self._evaluator.enter(folder, self._order.files)
        if isinstance(program := self._program, Candidate) and VERIFIER in hooks.functions:
            self.constructing = Constructing(
                hooks.functions, self._order, program.params, self._reporter, self._ends_at
            )
            program._verify = self.constructing.submit
        return hooks

    def validate(self) -> None:
        evaluator, files = self._evaluator, self._order.files
        for path, blocks in self._order.blocks.items():
            evaluator.screen.check(path, files[path], blocks)
        folder, checks = self._folder, self._order.checks
        if "stand_in" in checks:
            self.stand_in = StandIn(self._order, folder, Path(evaluator.setup.root), self._remote)
            folder = self.stand_in.folder
            self._program = str(folder / next(iter(files)))
        hooks = self._enter(folder)
        if evaluator.takes_path and not self.stand_in:
            sources = [files[path] for path in self._order.blocks]
            self._tampering = (CloseWatch if "watch" in checks else TamperCheck)(sources)
        if hooks.validate and is_refusal(self._call(hooks.validate)):
            raise Failure("validate() returned False.")

    def verify(self) -> bool:
        setup, tests = self._evaluator.setup, self._hooks.tests
        # With no build of its own, compiled code may need the tests to build it.
        ready = setup.builds or all(name.endswith(".py") for name in self._order.files)
        tested = setup.origin and ready and self._order.seed >= TESTED_SEEDS
        if tested or not (tests or setup.has_suites):
            return True
        self._reporter.enter("verification")
        results = run_suites(setup, self._folder, self._order.files, self._remote)
        total = len(results) + len(tests)
        for name, test in tests.items():
            self._tell_share(results, total)  # it stands if this test never ends
            results.append((name, self._why_it_fails(test)))
        self._tell_share(results, total)
        failed = [(name, why) for name, why in results if why is not None]
        for name, why in failed[:_SHOWN_TESTS]:
            self._reporter.note(name, why, cause=True)
        if failed:
            name, why = failed[0]
            first = why.strip().partition("\n")[0]
            self._reporter.tell(error=f"{len(failed)} of {total} tests failed. {name}: {first}")
        return not failed

    def _tell_share(self, results: TestResults, total: int) -> None:
        self._reporter.tell(passed=sum(why is None for _, why in results) / total)

    def _why_it_fails(self, test: Hook) -> str | None:
        try:
            return "It returned False." if is_refusal(self._call(test)) else None
        except BaseException as error:  # noqa: BLE001 (pytest.fail and sys.exit fail a test too)
            headline = faults.headline(error)
            return f"{headline}\n{faults.trace(error, self._folder).removesuffix(headline)}"

    def evaluate(self) -> None:
        self._reporter.enter("evaluation")
        holdout = self._hooks.holdout if self._order.holdout else None
        only = holdout
        if self.constructing and isinstance(self._program, Candidate):
            only = self.constructing.stage(self._program.call) or holdout
        try:
            metrics, left = self._cascade([only] if only else self._hooks.stages)
        except Invalid as error:
            self._reporter.tell(invalid=True, passed=error.credit)
            raise
        self._reporter.tell(metrics=metrics, stages_left=left)

    def _is_initial(self) -> bool:
        def lines(files: dict[str, str]) -> list[str]:
            every = (line for name in sorted(files) for line in files[name].splitlines())
            return [line for line in every if "EVOLVE-BLOCK" not in line]

        return lines(self._order.files) == lines(self._evaluator.setup.initial)

    def _cascade(self, stages: list[Hook]) -> tuple[Metrics, int]:
        """Return the metrics, and how many stages the candidate did not reach."""
        merges, objective = self._hooks.takes_path, self._order.objective
        thresholds = chain(self._hooks.thresholds, repeat(-math.inf))
        metrics: Metrics = {}
        reader = ResultReader(self._reporter, self._is_initial)
        for number, stage in enumerate(stages, start=1):
            left = len(stages) - number
            try:
                found = reader.read(self._call(stage))
            except Exception as error:
                if number == 1 or not merges or isinstance(error, Invalid):
                    raise
                # As in OpenEvolve, the earlier stages' metrics stand.
                self._reporter.note("cascade", faults.trace(error, self._folder), cause=True)
                return {**metrics, f"stage{number}_passed": 0.0}, left + 1
            metrics = {**metrics, **found} if merges else found
            if not left:
                break
            value, threshold = stage_score(metrics, objective), next(thresholds)
            if not value >= threshold:
                text = f"Stage {number} scored {value:g}; the next stage needs {threshold:g}."
                self._reporter.note("cascade", text, cause=True)
                return {objective: value} if objective and [*metrics] == [
                    "score"
                ] else metrics, left
            self._reporter.next_stage()
        return metrics, 0
