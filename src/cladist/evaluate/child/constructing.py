"""Verifies the objects that one evaluation comes by, and reports the best as it goes."""

from __future__ import annotations

import ast
import inspect
import json
import math
import signal
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from typing import Any

from cladist.evaluate.child import objects
from cladist.evaluate.child.faults import Failure, Invalid
from cladist.evaluate.child.messages import Order
from cladist.evaluate.child.polish import polish, rough_seconds
from cladist.evaluate.child.reporter import Reporter

VERIFIER = "verify_construction"
SLACK = 1e-12
"""Some published constructions are valid only up to the rounding of their last digit."""
_ARGUMENTS = ("params", "best", "others", "seed", "seconds", "submit")
_LEAST_GAIN = 1e-12
_FREE_REPORTS, _FREE_BYTES = 2000, 24 * 2**20
"""A report is limited. Past either of these, only an evaluation's last best object is sent."""
_VERIFIED = "The stored construction was verified again, and no program was run."


class _TimeIsUp(BaseException):
    pass


class Constructing:
    def __init__(
        self,
        module: dict[str, Any],
        order: Order,
        params: dict[str, Any],
        reporter: Reporter,
        ends_at: float,
    ) -> None:
        """``module`` holds the evaluator's names, and ``ends_at`` is when it will be killed."""
        self._verifier, self._draw = module[VERIFIER], module.get("draw_construction")
        self._problem = getattr(self._verifier, "problem", None)
        self._order, self._reporter, self._ends_at = order, reporter, ends_at
        self._work = order.assignment
        self._params = {name: it for name, it in params.items() if name[:1] != "_"}
        self._handed = [
            (json.loads(each["document"]), each["score"]) for each in self._work.get("objects", ())
        ]
        self._best = -math.inf
        self._unsent: dict[str, Any] | None = None
        self._reports = self._bytes = self._submissions = 0
        self._own: tuple[float, Any] | None = None
        """The best score and result that are the program's own work."""
        self._refusal: Invalid | None = None

    def submit(self, construction: Any, **slack: float) -> Any:
        """Verify an object, keep it if it is the best so far, and return the verifier's result."""
        text = objects.as_text(construction)
        result = self._verifier(json.loads(text), dict(self._params), **slack)
        score = self._score(result)
        if score is None or self._order.holdout:
            return result
        if score > self._best:
            self._keep(score, text)
        if (self._own is None or score > self._own[0]) and not self._is_handed(score, text):
            self._own = score, result
        return result

    def _score(self, result: Any) -> float | None:
        if result is None or result is False:
            raise Invalid(f"{VERIFIER}() returned {result}.")
        if isinstance(result, dict):
            usual = list(result) if len(result) == 1 else ["combined_score", "score"]
            names = [self._order.objective] if self._order.objective else usual
            result = next((result[name] for name in names if name in result), None)
        return float(result) if result is not None and math.isfinite(result) else None

    def _is_handed(self, score: float, text: str) -> bool:
        scores = [known for _, known in self._handed if known is not None]
        if not scores or score - scores[0] > _LEAST_GAIN * abs(score):
            return False
        near = [
            document["construction"]
            for document, known in self._handed
            if known is not None and math.isclose(known, score, rel_tol=1e-5, abs_tol=1e-9)
        ]
        return any(objects.alike(json.loads(text), each) for each in near)

    def _keep(self, score: float, text: str) -> None:
        head = {"problem": self._problem} if self._problem else {}
        head_text = objects.as_text({**head, "parameters": self._params})
        construction = json.loads(text)
        document = zlib.compress(f'{head_text[:-1]},"construction":{text}}}'.encode(), 1)
        self._best = score
        self._unsent = found = {
            "score": score,
            "packed": document,
            "params": self._params,
            "size": self._work.get("size", {}),
            "summary": objects.describe(construction),
            "reals": sum(type(number) is float for number in objects.numbers(construction)),
        }
        try:  # the object is kept even if it cannot be drawn
            found["picture"] = self._draw(construction).encode() if self._draw else None
        except Exception as error:  # noqa: BLE001
            self._reporter.note("picture", f"It could not be drawn: {error!r:.200}")
        self._reports += 1
        self._bytes += len(document) + len(found.get("picture") or b"")
        if self._reports == 1 or (self._reports <= _FREE_REPORTS and self._bytes <= _FREE_BYTES):
            self.flush()

    def flush(self) -> None:
        if self._unsent:
            with _undisturbed():
                self._reporter.tell(construction=self._unsent)
                self._unsent = None
            if self._work.get("seed") and not self._work.get("verify"):
                self._reporter.pass_on()

    def stage(self, call: Callable[..., Any]) -> Callable[[Any], Any] | None:
        """Return what takes the place of ``score(program)`` in this evaluation, if anything."""
        if self._work.get("verify"):
            return lambda _: self._verify()
        if self._work.get("polish"):
            return lambda _: self._polish(**self._work["polish"])
        if self._order.holdout or not self._order.may_improve:
            return None
        names = _arguments_of_improve(*next(iter(self._order.files.items())))
        return (lambda _: self._improve(call, names)) if names else None

    def _verify(self) -> Any:
        if not self._handed:
            raise Invalid("A better construction has taken this one's place.")
        forgives = "slack" in inspect.signature(self._verifier).parameters
        self._reporter.tell(check=_VERIFIED)
        construction = self._handed[0][0]["construction"]
        return self._named(self.submit(construction, **({"slack": SLACK} if forgives else {})))

    def _polish(self, steps: float, heat: float, most_s: float, repeatable: bool) -> Any:
        def measure(construction: Any) -> float | None:
            try:
                return self._score(self._verifier(construction, self._params))
            except Exception:  # noqa: BLE001 (a verifier may raise anything for a wrong object)
                return None

        if self._handed and (score := self._handed[0][1]) is not None:
            start = json.loads(objects.as_text(self._handed[0][0]["construction"]))
            rng, seconds = Random(self._seed()), min(self._seconds(), most_s)
            if repeatable:  # so few steps that the clock need not cut them short
                steps = min(steps, 0.4 * seconds / rough_seconds(measure, start))
                seconds = 0.8 * (self._ends_at - time.monotonic())
            found = polish(
                start, score, measure, steps=int(steps), heat=heat, seconds=seconds, rng=rng
            )
            self._offer(found)
        return self._result()

    def _seed(self) -> int:
        return int(self._work.get("seed", self._order.seed))

    def _seconds(self) -> float:
        return max(min(self._order.allowance_s, 0.8 * (self._ends_at - time.monotonic())), 0.01)

    def _improve(self, call: Callable[..., Any], names: list[str]) -> Any:
        known = list(self._handed)
        best = known.pop(0)[0]["construction"] if known and known[0][1] is not None else None
        others = [
            {"params": it["parameters"], "construction": it["construction"]} for it, _ in known
        ]
        seconds, started = self._seconds(), time.monotonic()
        values = self._params, best, others, self._seed(), seconds, self._offer
        arguments = {name: values[_ARGUMENTS.index(name)] for name in names}
        left_s = self._ends_at - started
        try:
            with _alarm(min(2 * seconds + 5, max(0.9 * left_s, left_s - 5))):
                returned = call("improve", **arguments)
            if returned is not None:
                self._offer(returned)
        except _TimeIsUp:
            late = f"Timeout: improve() was stopped, well past its {seconds:.3g} s."
            if self._best == -math.inf:
                raise Failure(f"{late} It had submitted nothing valid.") from None
            self._reporter.note("error", f"{late} What it had submitted counts.", cause=True)
        except Failure as error:
            if self._best == -math.inf:
                raise
            self._reporter.note("error", error.details or str(error), cause=True)
        used = f"improve() used {time.monotonic() - started:.2g} of its {seconds:.3g} s"
        self._reporter.note("Search", f"{used}, and submitted {self._submissions} objects.")
        if self._refusal and self._best > -math.inf:
            self._reporter.note("The last refused object", str(self._refusal))
        return self._result()

    def _offer(self, construction: Any) -> float | None:
        """Return an object's score, or None if it is invalid."""
        self._submissions += 1
        try:
            return self._score(self.submit(construction))
        except Invalid as refusal:
            self._refusal = refusal
        except Exception as error:  # noqa: BLE001 (a verifier may raise anything for a wrong object)
            self._refusal = Invalid(f"The verifier raised {type(error).__name__}: {error}")
        return None

    def _result(self) -> Any:
        if self._own:
            return self._named(self._own[1])
        if self._best == -math.inf and not self._work.get("polish"):
            raise self._refusal or Invalid("improve() submitted no construction.")
        nothing = "It only handed back an object that it was given, which earns no credit."
        if self._work.get("floor") is None:
            raise Invalid(nothing)
        self._reporter.note("Result", nothing, cause=True)
        return self._named(self._work["floor"])

    def _named(self, result: Any) -> Any:
        return result if isinstance(result, dict) else {self._order.objective or "score": result}


def _arguments_of_improve(path: str, text: str) -> list[str]:
    """Return those that ``improve`` asks for. One without ``submit`` is the program's own."""
    if not (path.endswith(".py") and "def improve" in text):
        return []
    names: list[str] = []
    for node in ast.parse(text.lstrip("\ufeff")).body:
        if isinstance(node, ast.FunctionDef) and node.name == "improve":
            names = [each.arg for each in (*node.args.args, *node.args.kwonlyargs)]
    return [name for name in names if name in _ARGUMENTS] if "submit" in names else []


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    def ring(*_: object) -> None:
        raise _TimeIsUp

    before = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.01))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Put the alarm off, since half a message would spoil the whole report."""
    is_main = threading.current_thread() is threading.main_thread()
    left_s = signal.setitimer(signal.ITIMER_REAL, 0)[0] if is_main else 0
    try:
        yield
    finally:
        if left_s:
            signal.setitimer(signal.ITIMER_REAL, left_s)
