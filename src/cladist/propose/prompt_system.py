"""The part of the prompt that stays the same for a whole run."""

import json
from typing import NamedTuple

from cladist.core.errors import InputError
from cladist.core.task import Task
from cladist.propose import prompt_parts as parts
from cladist.propose import prompt_templates as words
from cladist.propose.prompt_constructions import construction_rules
from cladist.propose.prompt_parts import bullet, clip, section, tokens
from cladist.source.blocks import has_marker

ALLOWANCE_TOKENS = 24_000
"""What a prompt may hold besides the problem and the blocks, unless ``max_tokens`` is set."""
HEADING_TOKENS = 25
MIN_PART_TOKENS = 200

_PARAMS_TOKENS = 1_000


class FixedPart(NamedTuple):
    text: str
    max_tokens: int
    """The limit of a whole prompt."""
    notices: list[str]
    """What did not fit, for the user to know."""


def fixed_part(task: Task, templates: words.Templates, how: str = "") -> FixedPart:
    """Fit the system text to the budget, or raise ``InputError`` if no request could follow it.

    ``how`` takes the place of the instructions for writing an edit.
    """
    rules = section("Rules", map(bullet, _rules(task)), "\n")
    machine = section("The machine", [task.machine])
    values = {
        "problem": _problem(task),
        "context": "",
        "frozen": "",
        "rules": "\n\n".join(filter(None, [construction_rules(task), rules, machine])),
        "format": how or _format(task),
    }
    blocks = tokens(parts.blocks_of(task.files))
    needed = tokens(templates.system(values)) + blocks + MIN_PART_TOKENS
    limit = task.settings.prompt.max_tokens or needed + blocks + ALLOWANCE_TOKENS
    if needed > limit:
        raise InputError(
            f"The problem and the evolve blocks alone take about {needed:,} tokens, and "
            f"prompt.max_tokens is {limit:,}. Raise it, remove it, or mark less code."
        )
    # Some room is kept for feedback, and for the program to grow.
    spare = limit - needed
    room = spare - min(spare // 2, blocks + ALLOWANCE_TOKENS // 3)
    texts = [it for it in _background(task) if it.placeholder in templates.in_system]
    shown, cut = _share(texts, room - 2 * HEADING_TOKENS)
    values["context"] = section("Context (read-only)", shown["context"])
    values["frozen"] = section("Fixed code (read-only; the blocks follow later)", shown["frozen"])
    notice = (
        f"Prompts have no room for all of {parts.one_line(', '.join(cut))}. "
        f"To show more, set prompt.max_tokens above {limit}."
    )
    return FixedPart(templates.system(values), limit, [notice] if cut else [])


class _Background(NamedTuple):
    placeholder: str
    title: str
    body: str


def _background(task: Task) -> list[_Background]:
    """Return the code around the blocks, then the context, then the files without blocks."""
    files = parts.frozen_of(task.files) if task.settings.prompt.full_program else {}
    frozen = [_Background("frozen", path, text) for path, text in files.items()]
    return [
        *(it for it in frozen if has_marker(task.files[it.title])),
        *(
            _Background("context", title, text)
            for title, text in task.context.items()
            if text.strip()
        ),
        *(it for it in frozen if not has_marker(task.files[it.title])),
    ]


def _share(texts: list[_Background], room: int) -> tuple[dict[str, list[str]], list[str]]:
    """Return what is shown, by placeholder, and the titles of the texts that were cut."""
    shown: dict[str, list[str]] = {"frozen": [], "context": []}
    cut = []
    later = sum(tokens(it.body) + HEADING_TOKENS for it in texts)
    for placeholder, title, body in texts:
        size = tokens(body)
        later -= size + HEADING_TOKENS
        # One long text may take two thirds of the room, so that later ones still show.
        share = max(room - later, room * 2 // 3) - tokens(title) - HEADING_TOKENS
        if size > share:
            cut.append(title)
        if share >= min(size, MIN_PART_TOKENS):
            shown[placeholder].append(parts.code(title, clip(body, share)))
            room -= tokens(shown[placeholder][-1]) + 1
    return shown, cut


def _problem(task: Task) -> str:
    params = {name: value for name, value in task.settings.params.items() if name[:1] != "_"}
    listed = clip(json.dumps(params, ensure_ascii=False, sort_keys=True), _PARAMS_TOKENS)
    described = (bullet(f"{path}: {text}") for path, text in task.descriptions.items() if text)
    paragraphs = [
        task.problem.strip(),
        f"Parameters: {listed}" if params else "",
        "\n".join(described),
    ]
    return section("Problem", paragraphs).replace("# Problem\n\n# ", "# Problem: ", 1)


def _rules(task: Task) -> list[str]:
    settings = task.settings
    return [
        words.ONLY_BLOCKS,
        *(_harness_rules(task) if task.scorer or task.machine else []),  # else they are unknown
        *(f"A reviewer grades {it.name}: {it.criteria}" for it in settings.rubrics),
        *([words.TUNING] if settings.search.tune else []),
    ]


def _harness_rules(task: Task) -> list[str]:
    limits = task.settings.evaluation
    rules = [f"A whole evaluation must stay within {limits.timeout:g} s and {limits.memory_mb} MB."]
    python = any(path.endswith(".py") and has_marker(text) for path, text in task.files.items())
    if python and (names := limits.forbidden_names):
        allowed = " A method of the same name, such as re.compile, is allowed."
        rules.append(f"New code may not use: {', '.join(names)}.{allowed * ('compile' in names)}")
    if python and not task.checkout:
        rules.append(words.PLAIN_VALUES)
    if task.checkout:
        rules.append("New code must pass the repository's own linter, and may add no dependency.")
    if build := task.settings.repository.build:
        rules.append(f"Each version is built with `{build}`.")
    return rules


def _format(task: Task) -> str:
    forced = task.settings.prompt.edit_format
    forms = [text for form, text in words.FORMS.items() if forced in ("auto", form)]
    if sum(map(has_marker, task.files.values())) > 1:
        forms.append(words.NAME_FILES)
    return section("How to write an edit", [words.SUMMARY, *forms])
