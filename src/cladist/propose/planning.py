"""The proposer that asks a model for ideas, lessons and advice on a run."""

import re
from collections.abc import Sequence
from random import Random

from cladist.core.attempts import Advice, Brief, Note, Proposal
from cladist.core.models import Prompt
from cladist.core.protocols import Ask
from cladist.propose import prompt_parts as parts
from cladist.propose.model_edit import read_edit
from cladist.propose.prompt import PromptBuilder
from cladist.propose.prompt_parts import bullet, fitting, one_line, section, tokens
from cladist.source.replies import prose_of

_REQUESTS = {
    "lesson": (
        "Up to 4 lines that start with `LESSON:`. Each is one fact that these results show about "
        "what works or fails here."
    ),
    "idea": (
        "3 lines that start with `IDEA:`, the most promising first. Progress has stalled, so each "
        "is an approach that differs from the others and from all that was tried. Give enough "
        "detail, in at most 120 words, for a programmer who sees only that line and the program."
    ),
    "advice": (
        "1 line that starts with `ADVICE:`. It is a standing instruction on how to go about an "
        "edit, to be added to later requests."
    ),
}
_REVISIONS = {
    "lesson": " They replace the earlier lessons, so keep those that still hold.",
    "advice": " Improve on earlier advice that brought gains.",
}
_MOST = {"lesson": 4, "idea": 3, "advice": 1}
_RESULTS = {"won": " (brought gains)", "lost": " (brought no gain)", "": ""}
_LABELLED = re.compile(r"[\s\d.)#*`>-]*+(idea|lesson|advice)[\s\d*`]*+:[\s*`]*+(.*)", re.IGNORECASE)
_NOTE_CHARS = 1_200
_INSIGHT_TOKENS = 500


class Planner:
    """One call that reviews the run. The plan's inspirations are its latest attempts."""

    def __init__(self, prompts: PromptBuilder) -> None:
        self._prompts = prompts

    async def propose(self, brief: Brief, ask: Ask, rng: Random) -> Proposal | Advice:
        kinds = brief.plan.detail["kinds"]
        reply = await ask(Prompt(self._prompts.system, (self._request(brief, kinds),)), "plan")
        if notes := _read_notes(reply.text, kinds):
            return Advice(notes)
        # The call is paid for, so an edit that came in place of notes is as good as any other.
        edit = read_edit(brief.parent.files, reply)
        return edit if isinstance(edit, Proposal) else Advice(())

    def _request(self, brief: Brief, kinds: Sequence[str]) -> str:
        best, objective = brief.parent, brief.objective
        hints = [bullet(note.text) for note in brief.notes if note.kind == "hint"]
        head = [
            section("Hints from the user", hints, "\n"),
            section("Current program", [parts.blocks_of(best.files)]),
            f"It is the best so far: {parts.outcome_line(best, objective)}",
        ]
        revisions = {note.kind: _REVISIONS.get(note.kind, "") for note in brief.notes}
        wanted = [
            bullet(text + revisions.get(kind, ""))
            for kind, text in _REQUESTS.items()
            if kind in kinds
        ]
        task = section("Your task", ["Review the run. Write no code this time, only:", *wanted])
        room = self._prompts.max_tokens - tokens("\n".join([self._prompts.system, *head, task]))
        optional = {
            "Its output": parts.insights_of(best.evaluation, _INSIGHT_TOKENS),
            "Its weakest instances": parts.weak_instances(best, None),
            "Latest attempts": _attempts(brief),
            "Earlier notes": _earlier(brief),
        }
        optional = {title: items for title, items in optional.items() if items}
        middle = [
            section(title, fitting(items, room // len(optional) - tokens(title) - 5), "\n")
            for title, items in optional.items()
        ]
        return "\n\n".join(filter(None, [*head, *middle, task]))


def _attempts(brief: Brief) -> list[str]:
    programs = {program.number: program for program in (*brief.children, *brief.inspirations)}
    return [
        f"- {one_line(program.description)} => {parts.outcome_line(program, brief.objective)}"
        for _, program in sorted(programs.items(), reverse=True)
        if program.description
    ]


def _earlier(brief: Brief) -> list[str]:
    notes = [note for note in brief.notes if note.kind != "hint"]
    return [
        f"- Earlier {note.kind}{_RESULTS[result]}: {one_line(note.text, 400)}"
        for note, result in zip(notes, brief.plan.detail["results"], strict=False)
    ]


def _read_notes(reply: str, kinds: Sequence[str]) -> tuple[Note, ...]:
    """Read labelled paragraphs, however the model numbered or emphasised them."""
    found: list[tuple[str, list[str]]] = []
    is_open = False
    for line in prose_of(reply):
        if labelled := _LABELLED.match(line):
            found.append((labelled[1].lower(), [labelled[2].strip()]))
            is_open = True
        elif is_open and line.strip():
            found[-1][1].append(line.strip())
        elif is_open:
            is_open = not any(found[-1][1])
    texts = [(kind, one_line(" ".join(lines), _NOTE_CHARS)) for kind, lines in found]
    return tuple(
        Note(kind, text)
        for kind in kinds
        for text in [text for label, text in texts if label == kind and text][: _MOST[kind]]
    )
