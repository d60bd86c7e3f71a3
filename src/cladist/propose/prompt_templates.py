"""The prompt's wording, and the templates that lay it out."""

from collections.abc import Collection, Mapping
from random import Random
from string import Template

from cladist.core.errors import InputError
from cladist.core.settings.prompt import PromptSettings
from cladist.source.blocks import BOM, END, START
from cladist.source.replies import HUNK_FORM

SYSTEM = """\
You are an expert improving a program step by step. Each version is run and scored \
automatically, and the best ones are built on. Gains must come from solving the problem better: \
results are verified, so exploiting the evaluator earns nothing.

$problem

$context

$frozen

$rules

$format"""

REQUEST = """\
$hints

$lessons

$program

$results

$tried

$inspirations

# Your task

$goal

$task"""

GOAL = "Work out what most limits the score, and make the change that should raise it most."

ONLY_BLOCKS = (
    f"Only the code between {START} and {END} lines can change. Put any new import or helper "
    "there, and keep the names and signatures that the rest relies on."
)
PLAIN_VALUES = "Return plain values, and do not patch modules or inspect the stack."
TUNING = (
    "Constants may be tuned for you afterwards, the more so the quicker the program runs. Mark "
    "each one worth tuning with a trailing comment, as in `decay = 0.9  # tune: 0.5..0.99` (write "
    "2.0 for a real number and 2 for a whole one)."
)

SUMMARY = (
    "First reason about the results and what limits them. Then write one line, "
    "`Summary: <what changes, specifically>`, and the edit. "
    "Never shorten code with a comment such as `... rest unchanged`."
)
FORMS = {
    "diff": (
        f"An edit as hunks is one or more of these:\n\n{HUNK_FORM}\n\n"
        "Each SEARCH is a few whole lines that occur once in the blocks. Hunks apply in order."
    ),
    "rewrite": (
        f"An edit as a rewrite is one code fence with all of a file's blocks, each from its "
        f"{START} line to its {END} line. Leave the fixed code out, and write no other fence."
    ),
}
NAME_FILES = (
    "Put the file's path alone on the line above each hunk or fence. One edit may change several "
    "files; leave out those that stay the same."
)
ASK_FOR = {
    "diff": "Reply with the summary line and hunks.",
    "rewrite": "Reply with the summary line and a rewrite.",
    "either": "Reply with the summary line and hunks, or a rewrite if most of the code changes.",
}

FIRST_APPROACHES = (
    "Use the strongest method that you know for this kind of problem, even if it replaces most "
    "of the current code.",
    "Try a different family of methods from the current program's, one that could beat it.",
    "Build a method on what is special about this problem: its structure, sizes and limits.",
    "Borrow a method from another field, one that an expert here would not think of first.",
)
CROSSOVER = (
    "Combine the current program with {partner}: find what each does better, and write one "
    "program that has both strengths."
)
MEND = (
    "The current program fails, as its results show. Find the cause and fix it, keeping the "
    "approach."
)
ADVICE = "Advice on how to go about it:"
IDEA = "Implement this approach fully, even if it replaces most of the current code:"
IDEA_AGAIN = (
    "The current program is a first attempt at this approach. Work out from its results what "
    "holds it back, and improve it within the approach:"
)
RESEND = (
    "None of that reply was applied. {why}\n\n"
    "The current program is unchanged. Send the summary line and the whole edit again, corrected."
)


class Templates:
    """The user's templates and phrasings over the built-in ones, checked on construction."""

    def __init__(self, settings: PromptSettings) -> None:
        self._system = _normal(settings.templates.get("system", SYSTEM))
        self._request = _normal(settings.templates.get("request", REQUEST))
        self._phrasings = {"goal": {GOAL: 1.0}, **settings.phrasings}
        parts = _placeholders("request", REQUEST) - {"goal"}
        self.in_system = _checked("system", self._system, _placeholders("system", SYSTEM))
        self.in_request = _checked("request", self._request, parts | self._phrasings.keys())
        if "program" not in self.in_request:
            raise InputError("The request template has no $program, so a model would see no code.")
        for name in settings.phrasings:
            if name in parts or name not in self.in_request:
                raise InputError(
                    f"prompt.phrasings.{name} would have no effect. Name it goal, or give it a "
                    "new name and use that as a placeholder in the request template."
                )

    def draw(self, rng: Random) -> dict[str, str]:
        """Choose one text for each phrasing, whatever order the settings were stored in."""
        chosen = {}
        for name, weighted in sorted(self._phrasings.items()):
            texts = sorted(weighted)
            [chosen[name]] = rng.choices(texts, [weighted[text] for text in texts])
        return chosen

    def system(self, values: Mapping[str, str]) -> str:
        return _fill(self._system, values)

    def request(self, values: Mapping[str, str]) -> str:
        return _fill(self._request, values)


def _normal(text: str) -> str:
    return text.removeprefix(BOM).replace("\r\n", "\n").strip()


def _placeholders(name: str, text: str) -> set[str]:
    template = Template(text)
    if not template.is_valid():
        raise InputError(f"The {name} template has a stray $. Write $$ for a dollar sign.")
    return set(template.get_identifiers())


def _checked(name: str, text: str, known: Collection[str]) -> set[str]:
    if not text:
        raise InputError(f"The {name} template is empty. Write one, or remove the setting.")
    used = _placeholders(name, text)
    if unknown := sorted(used.difference(known)):
        raise InputError(
            f"The {name} template has the unknown placeholder ${unknown[0]}. It can use "
            f"{', '.join(f'${it}' for it in sorted(known))}, and $$ for a dollar sign."
        )
    return used


def _fill(template: str, values: Mapping[str, str]) -> str:
    """Fill in the placeholders, and drop the paragraphs that come out empty."""
    paragraphs = (Template(text).substitute(values) for text in template.split("\n\n"))
    return "\n\n".join(text for text in paragraphs if text.strip())
