"""From what a keeper saw to an Evaluation. A candidate may have written any of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, ValidationError

from cladist.core.evaluation import MAX_INSIGHTS, MAX_STAGES, Evaluation, Gate
from cladist.core.settings.base import Section, Share
from cladist.evaluate.child import frames
from cladist.evaluate.child.candidate import is_file_name
from cladist.evaluate.child.processes import describe_exit
from cladist.evaluate.child.results import MAX_METRICS
from cladist.evaluate.denials import explain_denial
from cladist.evaluate.insights import Editor

MAX_MESSAGES = 20_000


class News(Section):
    """One message of a scorer."""

    model_config = Section.model_config | {"allow_inf_nan": True}

    gate: Gate | None = None
    at_s: NonNegativeFloat = 0
    passed: Share | None = None
    invalid: bool = False
    metrics: Annotated[dict[str, float | None], Field(max_length=MAX_METRICS)] | None = None
    stages_left: Annotated[int, Field(ge=0, le=MAX_STAGES)] = 0
    cause: tuple[str, str] | None = None
    note: tuple[str, str] | None = None
    artifact: tuple[str, bytes] | None = None
    error: str | None = None
    done: bool = False


@dataclass
class _Story:
    """The messages so far, taken together."""

    entered: dict[Gate, float] = field(default_factory=lambda: {Gate.VALIDATION: 0.0})
    passed: float = 0.0
    invalid: bool = False
    result: News | None = None
    causes: list[tuple[str, str]] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)
    artifacts: dict[str, bytes] = field(default_factory=dict)
    error: str | None = None
    done: bool = False

    def add(self, news: News) -> None:
        if news.gate:
            self.entered[news.gate] = news.at_s
        if news.passed is not None:
            self.passed = news.passed
        if news.metrics is not None:
            self.result = news
        if news.cause:
            self.causes.append(news.cause)
        if news.note:
            self.notes.append(news.note)
        if news.artifact and is_file_name(news.artifact[0]):
            self.artifacts[news.artifact[0]] = news.artifact[1]
        self.error = self.error if news.error is None else news.error or "It failed."
        self.invalid |= news.invalid
        self.done |= news.done

    def timings_s(self, wall_s: float) -> dict[str, float]:
        marks = [
            *((gate.value, min(at, wall_s)) for gate, at in self.entered.items()),
            ("", wall_s),
        ]
        return {gate: max(end - start, 0) for (gate, start), (_, end) in pairwise(marks)}


def _read_story(ending: Mapping[str, Any]) -> _Story:
    story, fault = _Story(), ending.get("limit")
    try:
        for count, message in enumerate(frames.split(ending["report"]), start=1):
            if count > MAX_MESSAGES:
                fault = fault or f"It reported over {MAX_MESSAGES:,} notes, artifacts and results."
                break
            story.add(News.model_validate(message))
    except (frames.BadFrame, ValidationError):
        fault = fault or "The program wrote over the evaluator's report."
    if not fault and not (story.done and (story.error or story.result)):
        fault = f"The program {describe_exit(ending['code'])} before it was scored."
    if fault:
        # Whatever the evaluator raised after that is only its echo.
        story.causes = [("error", fault), *(c for c in story.causes if c[0] != "error")]
        story.error = fault
    return story


def read_verdict(ending: Mapping[str, Any], editor: Editor, *, confined: bool) -> Evaluation:
    story, folder = _read_story(ending), ending["folder"]
    output = [(name, ending[name].decode(errors="replace")) for name in ("stderr", "stdout")]
    said = [*story.causes, *story.notes][: 2 * MAX_INSIGHTS]
    texts = [text for _, text in (*said, *output)]
    denial = explain_denial("\n".join(texts), confined=confined)
    insights = editor.insights([*story.causes, *denial], story.notes, output, folder)
    timings_s = story.timings_s(ending["wall_s"])
    if story.error is None and story.result:
        metrics = story.result.metrics or {}
        return Evaluation(
            metrics={editor.label(name): value for name, value in metrics.items()},
            stages_left=story.result.stages_left,
            insights=insights,
            timings_s=timings_s,
            artifacts=story.artifacts,
        )
    gate = Gate.VERIFICATION if story.invalid else list(story.entered)[-1]
    return Evaluation(
        gate=gate,
        error=editor.line(story.error or "", folder),
        passed=min(story.passed, 1 - 1e-9) if gate is Gate.VERIFICATION else 0.0,
        insights=insights,
        timings_s=timings_s,
        artifacts=story.artifacts,
    )
