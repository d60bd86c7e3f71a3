"""The prompt sampler: a fixed part that providers can cache, then one request."""

import json
from collections.abc import Callable, Mapping, Sequence
from random import Random

from cladist.core.attempts import Brief
from cladist.core.errors import InputError
from cladist.core.models import Prompt
from cladist.core.scoring import choose_objective
from cladist.core.task import Task
from cladist.propose import prompt_parts as parts
from cladist.propose import prompt_templates as words
from cladist.propose.prompt_parts import bullet, clip, fitting, section, tokens
from cladist.source.blocks import has_marker

ALLOWANCE_TOKENS = 24_000
"""What a prompt may hold besides the problem and the blocks, unless ``max_tokens`` is set."""

_MIN_REQUEST_TOKENS = 200
_HEADING_TOKENS = 25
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
        self._frozen = _frozen_files(task.files)
        self.notices: list[str] = []
        """What did not fit, for the user to know."""

        fixed = {
            "problem": _problem(task),
            "context": "",
            "frozen": "",
            "rules": section("Rules", map(bullet, _rules(task)), "\n"),
            "format": _format(task),
        }
        blocks = tokens(parts.blocks_of(task.files))
        needed = tokens(self._templates.system(fixed)) + blocks + _MIN_REQUEST_TOKENS
        self.max_tokens = task.settings.prompt.max_tokens or needed + blocks + ALLOWANCE_TOKENS
        if needed > self.max_tokens:
            raise InputError(
                f"The problem and the evolve blocks alone take about {needed:,} tokens, and "
                f"prompt.max_tokens is {self.max_tokens:,}. Raise it, remove it, or mark less code."
            )
        # The rest is kept for feedback, and for the program to grow.
        spare = self.max_tokens - needed
        room = spare - min(spare // 2, blocks + ALLOWANCE_TOKENS // 3)
        self.system = self._templates.system(fixed | self._background(task, room))
        """The part that is the same in every prompt of the run."""

    def build(self, brief: Brief, rng: Random) -> Prompt:
        """Return the prompt for one edit. The parent's blocks and the hints are never cut."""
        values = dict.fromkeys(self._templates.in_request, "") | self._templates.draw(rng)
        values["hints"] = section("Hints from the user", _notes(brief, "hint"), "\n")
        values["program"] = section("Current program", [parts.blocks_of(brief.parent.files)])
        values["results"] = self._results(brief, [])
        values["task"] = self._task(brief, crossing=False)

        def add(name: str, render: Callable[[Sequence[str]], str], items: Sequence[str]) -> bool:
            if name not in self._templates.in_request:
                return False
            used = tokens(self.system) + tokens(self._templates.request(values))
            kept = fitting(items, self.max_tokens - used - _HEADING_TOKENS)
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
            values["task"] = self._task(brief, crossing=True)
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
        room = self.max_tokens - tokens(prompt.text) - tokens(request) - _HEADING_TOKENS
        # Providers refuse an empty turn.
        echo = clip(reply.strip(), max(room, _MIN_REQUEST_TOKENS)) or "(no text)"
        return Prompt(prompt.system, (*prompt.turns, echo, request))

    def _background(self, task: Task, room: int) -> dict[str, str]:
        """Share the room: first the code around the blocks, then context, then the other files."""
        frozen = self._frozen if task.settings.prompt.full_program else {}
        around = {path: text for path, text in frozen.items() if has_marker(task.files[path])}
        texts = [
            *(("frozen", path, text) for path, text in around.items()),
            *(("context", title, text) for title, text in task.context.items() if text.strip()),
            *(("frozen", path, text) for path, text in frozen.items() if path not in around),
        ]
        shown: dict[str, list[str]] = {"frozen": [], "context": []}
        cut = []
        room -= 2 * _HEADING_TOKENS
        for index, (name, title, text) in enumerate(texts):
            if name not in self._templates.in_system:
                continue
            # One long text may take two thirds of the room, so that later ones still show.
            later = sum(tokens(it) + _HEADING_TOKENS for _, _, it in texts[index + 1 :])
            share = max(room - later, room * 2 // 3) - tokens(title) - _HEADING_TOKENS
            if tokens(text) > share:
                cut.append(title)
            if share >= min(tokens(text), _MIN_REQUEST_TOKENS):
                shown[name].append(parts.code(title, clip(text, share)))
                room -= tokens(shown[name][-1]) + 1
        if cut:
            self.notices.append(
                f"Prompts have no room for all of {parts.one_line(', '.join(cut))}. "
                f"To show more, set prompt.max_tokens above {self.max_tokens}."
            )
        return {
            "context": section("Context (read-only)", shown["context"]),
            "frozen": section("Fixed code (read-only; the blocks follow later)", shown["frozen"]),
        }

    def _own_frozen(self, brief: Brief) -> list[str]:
        """A program that the user added may differ from the first one outside its blocks."""
        if not self._settings.prompt.full_program:
            return []
        return [
            f"This program has its own fixed code in {parts.code(path, text)}"
            for path, text in _frozen_files(brief.parent.files).items()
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
        if evaluation.duration_s >= 1 and not self._settings.serial:
            lines.append(f"Its evaluation took {evaluation.duration_s:.0f} s.")
        return section("Its results", ["\n".join(lines), *insights])

    def _task(self, brief: Brief, *, crossing: bool) -> str:
        operator = brief.plan.detail.get("operator")
        failed = brief.parent.evaluation is not None and not brief.parent.evaluation.correct
        advice, ideas = _notes(brief, "advice"), _notes(brief, "idea")
        paragraphs = [
            "\n".join(["Advice on how to go about it:", *advice]) if advice else "",
            words.CROSSOVER if crossing else "",
            words.MEND if failed and operator == "repair" else "",
            "\n".join([words.IDEA, *ideas]) if ideas else "",
            words.ASK_FOR[self._form(operator, tokens(parts.blocks_of(brief.parent.files)))],
        ]
        return "\n\n".join(filter(None, paragraphs))

    def _form(self, operator: object, size: int) -> str:
        if self._settings.prompt.edit_format != "auto":
            return self._settings.prompt.edit_format
        if operator == "diff" or size > _MAX_REWRITE_TOKENS:
            return "diff"
        return "rewrite" if operator == "rewrite" or size <= _SHORT_CODE_TOKENS else "either"


def _frozen_files(files: Mapping[str, str]) -> dict[str, str]:
    return {path: frozen for path, text in files.items() if (frozen := parts.frozen_of(text))}


def _problem(task: Task) -> str:
    params = {name: value for name, value in task.settings.params.items() if name[:1] != "_"}
    listed = clip(json.dumps(params, ensure_ascii=False, sort_keys=True), _NOTE_TOKENS)
    described = (bullet(f"{path}: {text}") for path, text in task.descriptions.items() if text)
    paragraphs = [task.problem.strip(), f"Parameters: {listed}" if params else ""]
    return section("Problem", [*paragraphs, "\n".join(described)])


def _rules(task: Task) -> list[str]:
    settings = task.settings
    rules = [words.ONLY_BLOCKS]
    if task.scorer is not None:  # the limits of a remote evaluator are unknown
        memory = settings.evaluation.memory_mb
        limits = f"{settings.evaluation.timeout:g} s" + (f" and {memory} MB" if memory else "")
        rules.append(f"A whole evaluation must stay within {limits}.")
    for rubric in settings.rubrics:
        rules.append(f"A reviewer grades {rubric.name}: {rubric.criteria}")
    if settings.search.tune:
        rules.append(words.TUNING)
    return rules


def _format(task: Task) -> str:
    forced = task.settings.prompt.edit_format
    forms = [text for form, text in words.FORMS.items() if forced in ("auto", form)]
    several = sum(map(has_marker, task.files.values())) > 1
    return section("How to write an edit", [words.SUMMARY, *forms, words.NAME_FILES * several])


def _notes(brief: Brief, kind: str) -> list[str]:
    texts = [note.text for note in brief.notes if note.kind == kind and note.text.strip()]
    return [bullet(text if kind == "hint" else clip(text, _NOTE_TOKENS)) for text in texts]


def _tried(brief: Brief) -> list[str]:
    """Return an item for each child, newest first. The latest failures show their output."""
    items: dict[str, str] = {}
    explained = 0
    for child in brief.children:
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
