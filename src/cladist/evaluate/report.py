"""From what a watchdog saw to an Evaluation. A candidate may have written any of it."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Annotated, Any

from pydantic import Field, FiniteFloat, NonNegativeFloat, ValidationError

from cladist.core.constructions import DOCUMENT, PICTURE, Construction
from cladist.core.evaluation import MAX_INSIGHTS, MAX_STAGES, Evaluation, Gate
from cladist.core.settings.base import Section, Share
from cladist.evaluate.child.candidate import is_file_name
from cladist.evaluate.child.results import MAX_INSTANCES, MAX_METRICS
from cladist.evaluate.sanitizer import Sanitizer
from cladist.sandbox import frames
from cladist.sandbox.denials import explain_denial
from cladist.sandbox.processes import describe_exit

MAX_MESSAGES = 20_000


class _Found(Section):
    score: FiniteFloat
    packed: bytes
    params: dict[str, Any]
    size: dict[str, Any]
    summary: str
    reals: int
    picture: bytes | None = None


class ReportMessage(Section):
    """One message of a scorer."""

    model_config = Section.model_config | {"allow_inf_nan": True}

    seal: str | None = None
    """The same in all of a scorer's messages. A candidate that writes here does not know it."""
    gate: Gate | None = None
    at_s: NonNegativeFloat = 0
    passed: Share | None = None
    invalid: bool = False
    metrics: Annotated[dict[str, float | None], Field(max_length=MAX_METRICS)] | None = None
    stages_left: Annotated[int, Field(ge=0, le=MAX_STAGES)] = 0
    instances: Annotated[dict[str, FiniteFloat], Field(max_length=MAX_INSTANCES)] | None = None
    check: str | None = None
    signs: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    cause: tuple[str, str] | None = None
    note: tuple[str, str] | None = None
    artifact: tuple[str, bytes] | None = None
    construction: _Found | None = None
    tried: tuple[FiniteFloat | None, ...] = ()
    """The scores of a batch's next variants."""
    error: str | None = None
    done: bool = False


@dataclass(frozen=True, slots=True)
class Findings:
    """What a scorer tells the audit."""

    signs: tuple[str, ...] = ()
    """Of tampering."""
    events: tuple[str, ...] = ()
    """Of the stand-in."""


@dataclass(frozen=True, slots=True)
class _WithFindings(Evaluation):
    findings: Findings = Findings()


def findings_of(evaluation: Evaluation) -> Findings:
    return evaluation.findings if isinstance(evaluation, _WithFindings) else Findings()


def without_findings(evaluation: Evaluation) -> Evaluation:
    return Evaluation(**_values(evaluation)) if type(evaluation) is _WithFindings else evaluation


def _values(evaluation: Evaluation) -> dict[str, Any]:
    return {it.name: getattr(evaluation, it.name) for it in fields(Evaluation)}


@dataclass
class _Report:
    """The messages so far, taken together."""

    entered: dict[Gate, float] = field(default_factory=lambda: {Gate.VALIDATION: 0.0})
    passed: float = 0.0
    invalid: bool = False
    result: ReportMessage | None = None
    causes: list[tuple[str, str]] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)
    artifacts: dict[str, bytes] = field(default_factory=dict)
    error: str | None = None
    done: bool = False
    first: ReportMessage | None = None
    instances: dict[str, float] = field(default_factory=dict)
    check: str | None = None
    findings: Findings = Findings()
    found: _Found | None = None
    tried: list[float | None] = field(default_factory=list)

    def add(self, message: ReportMessage) -> None:
        self.first = self.first or message
        if message.seal != self.first.seal:
            raise frames.BadFrame("the message is not the scorer's")
        if message.instances is not None:
            self.instances = message.instances
        if message.signs or message.events:
            self.findings = Findings(message.signs, message.events)
        self.found = message.construction or self.found
        self.check = message.check or self.check
        if message.gate:
            self.entered[message.gate] = message.at_s
        if message.passed is not None:
            self.passed = message.passed
        if message.metrics is not None:
            self.result = message
        if message.cause:
            self.causes.append(message.cause)
        if message.note:
            self.notes.append(message.note)
        if message.artifact and is_file_name(message.artifact[0]):
            self.artifacts[message.artifact[0]] = message.artifact[1]
        self.error = self.error if message.error is None else message.error or "It failed."
        self.invalid |= message.invalid
        self.done |= message.done
        self.tried += message.tried

    def timings_s(self, wall_s: float) -> dict[str, float]:
        marks = [
            *((gate.value, min(at, wall_s)) for gate, at in self.entered.items()),
            ("", wall_s),
        ]
        return {gate: max(end - start, 0) for (gate, start), (_, end) in pairwise(marks)}


def _gather(ending: Mapping[str, Any]) -> _Report:
    report, fault = _Report(), ending.get("limit")
    try:
        for count, message in enumerate(frames.split(ending["report"]), start=1):
            if count > MAX_MESSAGES:
                fault = fault or f"It reported over {MAX_MESSAGES:,} notes, artifacts and results."
                break
            report.add(ReportMessage.model_validate(message))
    except (frames.BadFrame, ValidationError):
        fault = fault or "The program wrote over the evaluator's report."
    if not fault and not (report.done and (report.error or report.result)):
        fault = f"The program {describe_exit(ending['code'])} before it was scored."
    if fault:
        # Whatever the evaluator raised after that is only its echo.
        report.causes = [("error", fault), *(c for c in report.causes if c[0] != "error")]
        report.error = fault
    return report


def read_report(ending: Mapping[str, Any], sanitizer: Sanitizer, *, confined: bool) -> Evaluation:
    report = _gather(ending)
    evaluation = _evaluation(report, ending, sanitizer, confined)
    if report.found:
        evaluation = _with_construction(evaluation, report.found, sanitizer)
    if report.findings == Findings():
        return evaluation
    findings = Findings(tuple(map(sanitizer.line, report.findings.signs)), report.findings.events)
    return _WithFindings(**_values(evaluation), findings=findings)


def batch_scores(ending: Mapping[str, Any]) -> list[float | None]:
    """Return the scores of the variants that were tried before the scorer ended, in any way."""
    return _gather(ending).tried


def constructions_in(start: bytes, sanitizer: Sanitizer) -> tuple[Construction, ...]:
    """Return the best object in the start of a report, whose last message may be cut."""
    found = _gather({"report": start, "limit": "It is still running."}).found
    return _with_construction(Evaluation(), found, sanitizer).constructions if found else ()


def _with_construction(evaluation: Evaluation, found: _Found, sanitizer: Sanitizer) -> Evaluation:
    document, summary = zlib.decompress(found.packed), sanitizer.line(found.summary)
    construction = Construction(
        found.score, document, found.params, found.size, summary, found.reals, found.picture
    )
    files = {DOCUMENT: document} | ({PICTURE: found.picture} if found.picture else {})
    artifacts = {**evaluation.artifacts, **files}
    return replace(evaluation, artifacts=artifacts, constructions=(construction,))


def _evaluation(
    report: _Report, ending: Mapping[str, Any], sanitizer: Sanitizer, confined: bool
) -> Evaluation:
    folder, check = ending["folder"], report.check and sanitizer.line(report.check)
    output = [(name, ending[name].decode(errors="replace")) for name in ("stderr", "stdout")]
    said = [*report.causes, *report.notes][: 2 * MAX_INSIGHTS]
    texts = [text for _, text in (*said, *output)]
    denial = explain_denial("\n".join(texts), confined=confined)
    insights = sanitizer.insights([*report.causes, *denial], report.notes, output, folder)
    timings_s = report.timings_s(ending["wall_s"])
    if report.error is None and report.result:
        metrics = report.result.metrics or {}
        return Evaluation(
            metrics={sanitizer.label(name): value for name, value in metrics.items()},
            stages_left=report.result.stages_left,
            insights=insights,
            timings_s=timings_s,
            artifacts=report.artifacts,
            instances={sanitizer.label(name): it for name, it in report.instances.items()},
            check=check,
        )
    gate = Gate.VERIFICATION if report.invalid else list(report.entered)[-1]
    return Evaluation(
        gate=gate,
        error=sanitizer.line(report.error or "", folder),
        passed=min(report.passed, 1 - 1e-9) if gate is Gate.VERIFICATION else 0.0,
        insights=insights,
        timings_s=timings_s,
        artifacts=report.artifacts,
        check=check,
    )
