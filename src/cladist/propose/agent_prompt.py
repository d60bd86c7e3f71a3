"""What an agent is told, and the tools that it is offered."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from cladist.core.attempts import Brief, Note, Program
from cladist.core.models import Prompt, Tool
from cladist.core.task import Task
from cladist.propose import prompt_parts as parts
from cladist.propose.prompt import PromptBuilder

SCRIPTS = "helpers"
"""The folder in which an agent finds the scripts that earlier attempts left."""

_HOW = """\
# How you work

You have tools, and a private copy of the {what}. Change its files, try things in the shell, and \
call `evaluate` to have the files scored as they are. Each evaluated version is kept, so a worse \
one loses nothing. A command may take {timeout:g} s. The shell has no network, and the evaluator \
and its inputs are out of reach.

Every turn is paid for, so make several tool calls in one turn where you can, such as an edit and \
then `evaluate`. The code below is what the files hold now, so you need not read it again. You \
have up to {turns} turns and {evaluations} evaluations. Stop as soon as you see no further gain, \
with a short reply that calls no tool."""
_HIDDEN_MARKERS = """

The marker lines are shown only here, to say what may change. They are not in the files."""
_OPEN = """

The blocks are only where a profile found most of the time. You may change any source file, and \
add new ones. Tests, benchmarks and the settings of the build and of CI are frozen."""
_NEW_FILES = """

You may also add source files, and use them from the blocks."""
_COMMANDS = """

In the shell, the user's own commands work: {commands}."""


def _tool(name: str, description: str, /, required: int, **arguments: tuple[str, str]) -> Tool:
    properties = {key: {"type": it[0], "description": it[1]} for key, it in arguments.items()}
    schema = {"type": "object", "properties": properties, "required": list(arguments)[:required]}
    return Tool(name, description, schema)


_PATH = ("string", "Relative to your copy.")
TOOLS = (
    _tool(
        "read_file",
        "Give a text file. A long one comes a part at a time.",
        1,
        path=_PATH,
        first_line=("integer", "Where to start, counting from 1."),
    ),
    _tool("write_file", "Write a whole file.", 2, path=_PATH, content=("string", "Its text.")),
    _tool(
        "edit_file",
        "Replace one passage of a file.",
        3,
        path=_PATH,
        old=("string", "Exact text that occurs once in the file."),
        new=("string", "What takes its place."),
    ),
    _tool(
        "run",
        "Run a shell command in your copy, and give its exit code and output.",
        1,
        command=("string", "For /bin/sh."),
    ),
    _tool(
        "evaluate",
        "Score the files as they are now, and keep them as a program.",
        1,
        description=("string", "One line on what this version changes."),
    ),
    _tool(
        "history",
        "List the best and the latest programs of the whole run, or show one with its code.",
        0,
        program=("integer", "A program's number."),
    ),
    _tool(
        "leave_note",
        "Pass a lesson, and perhaps a helper script, on to later attempts.",
        1,
        text=("string", "What you have learned that the code does not show."),
        script=("string", "The path of a file of yours that they would find useful."),
    ),
)


class AgentPrompts(PromptBuilder):
    def __init__(self, task: Task) -> None:
        limits, repository = task.settings.agent, task.settings.repository
        how = _HOW.format(
            what="repository" if task.checkout else "program",
            timeout=task.settings.evaluation.timeout,
            turns=limits.turns,
            evaluations=limits.evaluations,
        )
        names = ("build", "test", "benchmark")
        commands = [f"{it} with `{text}`" for it in names if (text := getattr(repository, it))]
        how += _HIDDEN_MARKERS * bool(task.unmarked)
        if task.checkout:
            how += _OPEN if task.checkout.manifest.open else _NEW_FILES
        super().__init__(
            task, how + _COMMANDS.format(commands="; ".join(commands)) * bool(commands)
        )

    def opening(self, brief: Brief, history: Sequence[Program], rng: Random) -> Prompt:
        """Return the start of the conversation."""
        lines = [history_line(each, brief.objective) for each in history if each.number]
        scripts = [f"- {SCRIPTS}/{script_of(it)[0]}" for it in brief.notes if it.kind == "script"]
        before = [
            parts.section("The run so far", lines, "\n"),
            parts.section("Scripts that earlier attempts left for you", scripts, "\n"),
        ]
        prompt = self.build(replace(brief, children=()), rng)
        request = "\n\n".join([*filter(None, before), str(prompt.turns[0])])
        return Prompt(prompt.system, (request,), TOOLS)

    def _closing(self, brief: Brief) -> str:
        return "Work with your tools, and evaluate each version that may be better."


def history_line(program: Program, objective: str | None) -> str:
    what = parts.one_line(program.description, 160)
    return f"- Program {program.number}: {what} => {parts.outcome_line(program, objective)}"


def script_of(note: Note) -> tuple[str, str]:
    """Return the name and the text of a script that is kept as a note."""
    name, _, text = note.text.partition("\n")
    return name, text
