"""The prompt sampler: a fixed part that providers can cache, then one request."""

from collections.abc import Callable, Sequence
from random import Random

from cladist.core.attempts import Brief
from cladist.core.models import Prompt, Reply
from cladist.core.scoring import choose_objective
from cladist.core.task import Task
from cladist.propose import prompt_parts as parts
from cladist.propose import prompt_templates as words
from cladist.propose.prompt_parts import bullet, clip, fitting, section, tokens
from cladist.propose.prompt_system import HEADING_TOKENS, MIN_PART_TOKENS, fixed_part

_SHORT_CODE_TOKENS = 800
_MAX_REWRITE_TOKENS = 8_000
_INSIGHT_TOKENS = 700
_CHILD_INSIGHT_TOKENS = 200
_EXPLAINED_FAILURES = 2
_NOTE_TOKENS = 1_000
_TRIED = "Already tried on this program (do not repeat)"
_LESSONS = "Lessons from this run"


class PromptBuilder:
    """Builds a task's prompts. Raises ``InputError`` for a bad template or too small a budget."""

    def __init__(self, task: Task) -> None:
        self._settings = task.settings
        self._templates = words.Templates(task.settings.prompt)
        self._frozen = parts.frozen_of(task.files)
        self.system, self.max_tokens, self.notices = fixed_part(task, self._templates)

    def build(self, brief: Brief, rng: Random) -> Prompt:
        """Return the prompt for one edit. The parent's blocks and the hints are never cut."""
        values = dict.fromkeys(self._templates.in_request, "") | self._templates.draw(rng)
        values["hints"] = section("Hints from the user", _notes(brief, "hint"), "\n")
        values["program"] = section("Current program", [parts.blocks_of(brief.parent.files)])
        values["results"] = self._results(brief, [])
        values |= self._task(brief, crossing=False)

        def add(name: str, render: Callable[[Sequence[str]], str], items: Sequence[str]) -> bool:
            if name not in self._templates.in_request:
                return False
            used = tokens(self.system) + tokens(self._templates.request(values))
            kept = fitting(items, self.max_tokens - used - HEADING_TOKENS)
            values[name] = render(kept)
            return bool(kept)

        blocks, results = values["program"], brief.parent.evaluation
        alternatives = _alternatives(brief)
        add("program", lambda kept: "\n\n".join([blocks, *kept]), self._own_frozen(brief))
        add(
            "results",
            lambda kept: self._results(brief, kept),
            parts.insights_of(results, _INSIGHT_TOKENS),
        )
        crossing = brief.plan.detail.get("operator") == "crossover" and bool(alternatives)
        if crossing and add("inspirations", _numbered, alternatives[:1]):
            values |= self._task(brief, crossing=True)
            alternatives = []
        # Oldest first, so that a longer list starts as the shorter one did.
        add("tried", lambda kept: section(_TRIED, reversed(kept), "\n"), _tried(brief))
        add("lessons", lambda kept: section(_LESSONS, kept, "\n"), _notes(brief, "lesson"))
        if alternatives:
            add("inspirations", _numbered, alternatives)
        return Prompt(self.system, (self._templates.request(values),))

    def repair(self, prompt: Prompt, reply: str, why: str) -> Prompt:
        """Continue the conversation: say why the reply was refused, and ask for it again."""
        request = words.RESEND.format(why=why)
        room = self.max_tokens - tokens(prompt.text) - tokens(request) - HEADING_TOKENS
        # Providers refuse an empty turn.
        echo = clip(reply.strip(), max(room, MIN_PART_TOKENS)) or "(no text)"
        return Prompt(prompt.system, (*prompt.turns, Reply(echo), request))

    def _own_frozen(self, brief: Brief) -> list[str]:
        """A program that the user added may differ from the first one outside its blocks."""
        if not self._settings.prompt.full_program:
            return []
        return [
            f"This program has its own fixed code in {parts.code(path, text)}"
            for path, text in parts.frozen_of(brief.parent.files).items()
            if text != self._frozen.get(path)
        ]

    def _results(self, brief: Brief, insights: Sequence[str]) -> str:
        evaluation = brief.parent.evaluation
        if evaluation is None:
            return ""
        lines = [parts.outcome_line(brief.parent, brief.objective)]
        if objective := choose_objective(evaluation.metrics, brief.objective):
            lines.append(f"The objective is {parts.one_line(objective)}: higher is better.")
        # A serial run must not depend on the clock.
        if evaluation.duration_s and not self._settings.serial:
            seconds = float(f"{evaluation.duration_s:.2g}")
            lines.append(f"Its evaluation took {seconds:g} s.")
        return section("Its results", ["\n".join(lines), *insights])

    def _task(self, brief: Brief, *, crossing: bool) -> dict[str, str]:
        """Return the ``task`` placeholder, and an empty ``goal`` if the task has its own."""
        operator = brief.plan.detail.get("operator")
        failed = brief.parent.evaluation is not None and not brief.parent.evaluation.correct
        again, opening = brief.plan.detail.get("again"), brief.plan.detail.get("opening")
        advice, ideas = _notes(brief, "advice"), _notes(brief, "idea")
        directions = [
            ""
            if opening is None
            else words.FIRST_APPROACHES[opening % len(words.FIRST_APPROACHES)],
            words.CROSSOVER.format(partner="alternative 1") if crossing else "",
            words.MEND if failed and operator == "repair" else "",
            "\n".join([words.IDEA_AGAIN if again else words.IDEA, *ideas]) if ideas else "",
        ]
        paragraphs = [
            "\n".join([words.ADVICE, *advice]) if advice else "",
            *directions,
            words.ASK_FOR[self._form(operator, tokens(parts.blocks_of(brief.parent.files)))],
        ]
        task = {"task": "\n\n".join(filter(None, paragraphs))}
        users_goal = "goal" in self._settings.prompt.phrasings
        return task | {"goal": ""} if any(directions) and not users_goal else task

    def _form(self, operator: object, size: int) -> str:
        if self._settings.prompt.edit_format != "auto":
            return self._settings.prompt.edit_format
        if operator == "diff" or size > _MAX_REWRITE_TOKENS:
            return "diff"
        return "rewrite" if operator == "rewrite" or size <= _SHORT_CODE_TOKENS else "either"


def _notes(brief: Brief, kind: str) -> list[str]:
    texts = [note.text for note in brief.notes if note.kind == kind and note.text.strip()]
    return [bullet(text if kind == "hint" else clip(text, _NOTE_TOKENS)) for text in texts]


def _tried(brief: Brief) -> list[str]:
    """Return an item for each child, newest first. The latest failures show their output."""
    items: dict[str, str] = {}
    explained = 0
    # The best-of-n baseline makes its attempts independently.
    for child in () if brief.plan.detail.get("blind") else brief.children:
        line = parts.tried_line(child, brief.parent, brief.objective)
        if line and line not in items:
            failed = child.evaluation is not None and not child.evaluation.correct
            explained += failed
            shown = failed and explained <= _EXPLAINED_FAILURES
            insights = parts.insights_of(child.evaluation, _CHILD_INSIGHT_TOKENS) if shown else []
            items[line] = "\n".join([line, *insights[:2]])
    return list(items.values())


def _alternatives(brief: Brief) -> list[str]:
    shown = []
    for other in brief.inspirations:
        if code := parts.difference(brief.parent.files, other.files):
            shown.append(f"{parts.outcome_line(other, brief.objective)}\n\n{code}")
    return shown


def _numbered(alternatives: Sequence[str]) -> str:
    return section(
        "Other programs from this run, to borrow from",
        (f"Alternative {number}: {text}" for number, text in enumerate(alternatives, start=1)),
    )
