"""The prompt sampler: a fixed part that providers can cache, then one request."""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random

from cladist.core.attempts import Brief, Program
from cladist.core.models import Prompt, Reply
from cladist.core.scoring import choose_objective
from cladist.core.task import Task
from cladist.propose import prompt_parts as parts
from cladist.propose import prompt_templates as words
from cladist.propose.prompt_constructions import best_so_far
from cladist.propose.prompt_parts import bullet, clip, fitting, section, tokens
from cladist.propose.prompt_system import HEADING_TOKENS, MIN_PART_TOKENS, fixed_part
from cladist.source.replies import fenced

_SHORT_CODE_TOKENS = 800
_MAX_REWRITE_TOKENS = 8_000
_INSIGHT_TOKENS = 700
_INSIGHTS_TOKENS = 2_800
"""For all of the parent's insights, where that gives each more."""
_ALTERNATIVES_TOKENS = 4_000
_CHILD_INSIGHT_TOKENS = 200
_EXPLAINED_FAILURES = 2
_NOTE_TOKENS = 1_000
_TRIED = "Already tried on this program (do not repeat)"
_LEADER = "The best program so far, which is the one to beat"
_LESSONS = "Lessons from this run"


class PromptBuilder:
    """Builds a task's prompts. Raises ``InputError`` for a bad template or too small a budget."""

    def __init__(self, task: Task, how: str = "") -> None:
        self._settings = task.settings
        self._best_so_far = partial(best_so_far, task)
        self._templates = words.Templates(task.settings.prompt)
        self._frozen = parts.frozen_of(task.files)
        self.system, self.max_tokens, self.notices = fixed_part(task, self._templates, how)

    def build(self, brief: Brief, rng: Random) -> Prompt:
        """Return the prompt for one edit. The parent's blocks and the hints are never cut."""
        values = dict.fromkeys(self._templates.in_request, "") | self._templates.draw(rng)
        values["hints"] = section("Hints from the user", _notes(brief, "hint"), "\n")
        values["program"] = section("Current program", [parts.blocks_of(brief.parent.files)])
        values["results"] = self._results(brief, [])
        values |= self._task(brief)

        def room() -> int:
            used = tokens(self.system) + tokens(self._templates.request(values))
            return self.max_tokens - used - HEADING_TOKENS

        def add(name: str, render: Callable[[Sequence[str]], str], items: Sequence[str]) -> bool:
            if name not in self._templates.in_request or not any(items):
                return False
            kept = fitting(items, room())
            values[name] = render(kept)
            return bool(kept)

        blocks, results = values["program"], brief.parent.evaluation
        add("program", lambda kept: "\n\n".join([blocks, *kept]), self._own_frozen(brief))
        leader = ""
        if "inspirations" in self._templates.in_request:
            # It leaves a third of the room to feedback, which a long program would crowd out.
            values["inspirations"] = leader = _leader(brief, room() * 2 // 3)

        def others(kept: Sequence[str]) -> str:
            return "\n\n".join(filter(None, [leader, _numbered(kept)]))

        share = _INSIGHTS_TOKENS // max(len(results.insights), 1) if results else 0
        each = max(min(share, room() // 4), _INSIGHT_TOKENS)
        feedback = [_weak_spots(brief), *parts.insights_of(results, each)]
        add("results", lambda kept: self._results(brief, kept), feedback)
        alternatives = _alternatives(brief)
        if brief.plan.detail.get("operator") == "crossover":
            partner = brief.inspirations[0] if brief.inspirations else None
            if leader and _is_leader(partner, brief):
                values |= self._task(brief, partner="the best program")
                alternatives = []
            elif alternatives and add("inspirations", others, alternatives[:1]):
                values |= self._task(brief, partner="alternative 1")
                alternatives = []
        # Oldest first, so that a longer list starts as the shorter one did.
        add("tried", lambda kept: section(_TRIED, reversed(kept), "\n"), _tried(brief))
        add("lessons", lambda kept: section(_LESSONS, kept, "\n"), _notes(brief, "lesson"))
        if alternatives := fitting(alternatives, _ALTERNATIVES_TOKENS):
            add("inspirations", others, alternatives)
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
        if brief.parent.parent is not None and brief.parent.description:
            lines.append(f"Its last change: {parts.one_line(brief.parent.description)}")
        # A serial run must not depend on the clock.
        if evaluation.duration_s and not self._settings.serial:
            seconds = float(f"{evaluation.duration_s:.2g}")
            lines.append(f"Its evaluation took {seconds:g} s.")
        results = section("Its results", ["\n".join(lines), *insights])
        return "\n\n".join(filter(None, [results, self._best_so_far(brief)]))

    def _task(self, brief: Brief, partner: str = "") -> dict[str, str]:
        """Return the ``task`` placeholder, and an empty ``goal`` if the task has its own."""
        operator = brief.plan.detail.get("operator")
        failed = brief.parent.evaluation is not None and not brief.parent.evaluation.correct
        again, opening = brief.plan.detail.get("again"), brief.plan.detail.get("opening")
        advice, ideas = _notes(brief, "advice"), _notes(brief, "idea")
        directions = [
            ""
            if opening is None
            else words.FIRST_APPROACHES[opening % len(words.FIRST_APPROACHES)],
            words.CROSSOVER.format(partner=partner) if partner else "",
            words.MEND if failed and operator == "repair" else "",
            "\n".join([words.IDEA_AGAIN if again else words.IDEA, *ideas]) if ideas else "",
        ]
        paragraphs = [
            "\n".join([words.ADVICE, *advice]) if advice else "",
            *directions,
            self._closing(brief),
        ]
        task = {"task": "\n\n".join(filter(None, paragraphs))}
        users_goal = "goal" in self._settings.prompt.phrasings
        return task | {"goal": ""} if any(directions) and not users_goal else task

    def _closing(self, brief: Brief) -> str:
        size = tokens(parts.blocks_of(brief.parent.files))
        return words.ASK_FOR[self._form(brief.plan.detail.get("operator"), size)]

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


def _weak_spots(brief: Brief) -> str:
    items = parts.weak_instances(brief.parent, brief.leader)
    count = len(brief.parent.evaluation.instances) if brief.parent.evaluation else 0
    return "\n".join([f"Its weakest instances, of {count}:", *items]) if items else ""


def _leader(brief: Brief, room: int) -> str:
    """Return the run's best program, unless that is the parent. It is cut only if it must be."""
    if brief.leader is None or brief.plan.detail.get("blind") or room < MIN_PART_TOKENS:
        return ""
    shown = _beside_parent(brief.leader, brief)
    if tokens(shown) > room:
        shown = fenced(clip(shown, room - HEADING_TOKENS))
    return section(_LEADER, [shown])


def _is_leader(program: Program | None, brief: Brief) -> bool:
    return bool(program and brief.leader and program.files == brief.leader.files)


def _alternatives(brief: Brief) -> list[str]:
    others = [other for other in brief.inspirations if not _is_leader(other, brief)]
    return list(filter(None, (_beside_parent(other, brief) for other in others)))


def _beside_parent(other: Program, brief: Brief) -> str:
    """Return another program's results and code, or nothing if its code is the parent's."""
    code = parts.difference(brief.parent.files, other.files)
    change = f"\nIts last change: {parts.one_line(other.description)}" * bool(other.description)
    return f"{parts.outcome_line(other, brief.objective)}{change}\n\n{code}" if code else ""


def _numbered(alternatives: Sequence[str]) -> str:
    return section(
        "Other programs from this run, to borrow from",
        (f"Alternative {number}: {text}" for number, text in enumerate(alternatives, start=1)),
    )
