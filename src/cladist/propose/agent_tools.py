"""An agent's tools, and the copy of the program that they work on."""

import json
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cladist.core.attempts import Advice, Brief, Note, Program, Proposal, ToolStep
from cladist.core.errors import EditError
from cladist.core.models import ToolCall, ToolResult
from cladist.core.protocols import Attempt
from cladist.core.task import Task
from cladist.propose import prompt_parts as parts
from cladist.propose.agent_prompt import SCRIPTS, TOOLS, history_line, script_of
from cladist.source.blocks import line_ending, split_lines
from cladist.source.patch import changed_lines
from cladist.source.working_copy import program_from

_OUTPUT_TOKENS = 3_000
_FILE_TOKENS = 8_000
_INSIGHT_TOKENS = 600
_NOTE_CHARS = 1_200
_SCRIPT_CHARS = 20_000
_PATH_BYTES = 255
_MOST_NOTES = 3
_MOST_CHARS = 8 * 2**20
"""What an attempt's own files may hold together. The rest stays only in its workspace."""
_TYPES = {"string": str, "integer": int}
_SCHEMAS = {tool.name: tool.parameters for tool in TOOLS}


class Misuse(Exception):
    """A call that cannot be carried out. The message tells the model what to do instead."""


@dataclass(slots=True)
class _Done:
    text: str
    files: Mapping[str, str | None] = field(default_factory=dict)
    program: int | None = None
    failed: bool = False


class AgentTools:
    """Its state follows from the steps alone, so the stored ones rebuild it."""

    def __init__(self, task: Task, brief: Brief, attempt: Attempt) -> None:
        self._task, self._brief, self._attempt = task, brief, attempt
        scripts = dict(script_of(note) for note in brief.notes if note.kind == "script")
        self._files: dict[str, str | None] = {
            **{f"{SCRIPTS}/{name}": text for name, text in scripts.items()},
            **task.as_saved(brief.parent.files),
        }
        self._versions = {brief.parent.number: dict(brief.parent.files)}
        self._notes: list[Note] = []
        self.evaluations = 0

    @property
    def advice(self) -> Advice:
        return Advice(tuple(self._notes))

    async def use(self, call: ToolCall, remark: str = "") -> ToolResult:
        """Carry out a call, unless its step is stored. The result ends with the ``remark``."""

        async def carry_out() -> ToolStep:
            try:
                arguments = _arguments(call)
                shown = str(next(iter(arguments.values()), ""))
                self._attempt.report(f"{call.name} {shown}")
                done: _Done = await getattr(self, f"_{call.name}")(**arguments)
            except (Misuse, EditError) as error:
                done = _Done(f"Error: {error}", failed=True)
            text = "\n\n".join(filter(None, [done.text, remark]))
            result = ToolResult(call.id, call.name, text, done.failed)
            return ToolStep(result, done.files, done.program)

        step = await self._attempt.use_tool(carry_out)
        self._files.update(step.files)
        if step.program is not None:
            self.evaluations += 1
            self._versions[step.program] = self.program()
        if call.name == "leave_note" and not step.result.failed:
            self._notes += self._notes_of(**_arguments(call))
        return step.result

    def program(self) -> dict[str, str]:
        """Return the program as the files have it now, or raise ``EditError``."""
        return program_from(self._brief.parent.files, self._files, self._task)

    def is_evaluated(self, files: Mapping[str, str]) -> bool:
        return files in self._versions.values()

    def parent_of(self, files: Mapping[str, str]) -> int:
        """Return the version that these files are nearest to, since an agent may go back."""

        def distance(number: int) -> int:
            old = self._versions[number]
            pairs = [(old.get(path, ""), text) for path, text in files.items()]
            return sum(len(list(changed_lines(*it, context=0))) for it in pairs if it[0] != it[1])

        return min(reversed(self._versions), key=distance)

    async def _read_file(self, path: str, first_line: int = 1) -> _Done:
        lines, start = split_lines(await self._text(_inside(path))), max(first_line, 1) - 1
        end, room = start, _FILE_TOKENS
        while end < len(lines) and (room > 0 or end == start):
            room -= parts.tokens(lines[end])
            end += 1
        text = parts.clip("".join(lines[start:end]), 2 * _FILE_TOKENS) or "(nothing)"
        more = f"\n[Lines {start + 1} to {end} of {len(lines)}. Go on with first_line={end + 1}.]"
        return _Done(text + more * (end < len(lines)))

    async def _write_file(self, path: str, content: str) -> _Done:
        name = _inside(path)
        others = [it for it, text in self._files.items() if text is not None]
        if any(f"{it}/".startswith(f"{name}/") != f"{name}/".startswith(f"{it}/") for it in others):
            raise Misuse(f"{name} is a folder, or lies inside a file. Choose another path.")
        if content.encode(errors="ignore").decode() != content or "\0" in content:
            raise Misuse("The content holds a NUL or a broken character.")
        if not self._fitting({name: content}):
            raise Misuse("Your files would be too large. Have a command make large data.")
        return _Done(f"Wrote {name}.", {name: content})

    async def _edit_file(self, path: str, old: str, new: str) -> _Done:
        text = await self._text(_inside(path))
        if old not in text and (ending := line_ending(text)) != "\n":
            old, new = (each.replace("\n", ending) for each in (old, new))
        if (count := text.count(old) if old else 0) != 1:
            cure = "Add lines around it." if count else "Read the file, and copy the text exactly."
            raise Misuse(f"`old` occurs {count} times in {path}, and must occur once. {cure}")
        return await self._write_file(path, text.replace(old, new))

    async def _run(self, command: str) -> _Done:
        if "\0" in command:
            raise Misuse("The command holds a NUL.")
        output = await self._attempt.run(self._files, command, reads=False)
        text = f"Exit code {output.exit_code}\n{parts.clip(output.text, _OUTPUT_TOKENS)}"
        return _Done(text.rstrip(), self._fitting(output.files))

    async def _evaluate(self, description: str) -> _Done:
        if self.evaluations >= self._task.settings.agent.evaluations or not self._attempt.has_room:
            raise Misuse("This attempt has no evaluation left. Finish now.")
        files = self.program()
        proposal = Proposal(files, parts.one_line(description, 240))
        program, is_new = await self._attempt.evaluate(proposal, self.parent_of(files))
        lines = [self._outcome(program)]
        if not is_new:
            lines.insert(0, "These files have been evaluated before.")
        if own := [it for it, text in self._files.items() if it not in files and text is not None]:
            named = parts.one_line(", ".join(own), 200)
            lines.append(f"These are no part of the program, and were left out: {named}")
        return _Done("\n\n".join(lines), program=program.number)

    async def _history(self, program: int | None = None) -> _Done:
        if program is not None and not 0 <= program < 10**9:
            raise Misuse(f"There is no program {program}.")
        found, objective = await self._attempt.programs(program), self._brief.objective
        if program is None:
            return _Done("\n".join(history_line(each, objective) for each in found))
        if not found:
            raise Misuse(f"There is no program {program}. Call history with no number for a list.")
        code = parts.clip(parts.blocks_of(found[0].files), 2 * _FILE_TOKENS)
        return _Done(f"{self._outcome(found[0])}\n\n{code}")

    async def _leave_note(self, text: str, script: str | None = None) -> _Done:
        if sum(note.kind == "lesson" for note in self._notes) >= _MOST_NOTES:
            raise Misuse(f"An attempt may leave {_MOST_NOTES} notes.")
        self._notes_of(text, script)
        return _Done("Later attempts will see it.")

    def _notes_of(self, text: str, script: str | None = None) -> list[Note]:
        if not script:
            return [Note("lesson", parts.one_line(text, _NOTE_CHARS))]
        code, name = self._files.get(_inside(script)), posixpath.basename(_inside(script))
        if code is None or len(code) > _SCRIPT_CHARS:
            raise Misuse(
                f"`script` must be a file of yours, of {_SCRIPT_CHARS:,} characters at most."
            )
        return [*self._notes_of(f"{text} ({SCRIPTS}/{name})"), Note("script", f"{name}\n{code}")]

    def _outcome(self, program: Program) -> str:
        weak = parts.weak_instances(program, self._brief.leader or self._brief.parent)
        return "\n".join(
            [
                f"Program {program.number}: {parts.outcome_line(program, self._brief.objective)}",
                *(["Its weakest instances:", *weak] if weak else []),
                *parts.insights_of(program.evaluation, _INSIGHT_TOKENS),
            ]
        )

    async def _text(self, name: str) -> str:
        if name not in self._files:
            output = await self._attempt.run(self._files, name, reads=True)
            if output.exit_code:
                raise Misuse(output.text)
            return output.text
        if (text := self._files[name]) is None:
            raise Misuse(f"{name} has been deleted.")
        return text

    def _fitting(self, changed: Mapping[str, str | None]) -> dict[str, str | None]:
        """Return the changes that there is room for, with those of the program's own files."""
        room = _MOST_CHARS - sum(
            len(it or "") for name, it in self._files.items() if name not in changed
        )
        kept = {}
        for name, text in changed.items():
            if name in self._brief.parent.files or len(text or "") <= room:
                kept[name], room = text, room - len(text or "")
        return kept


def _arguments(call: ToolCall) -> dict[str, Any]:
    if (schema := _SCHEMAS.get(call.name)) is None:
        raise Misuse(f"There is no tool {call.name:.80}. The tools are: {', '.join(_SCHEMAS)}.")
    usage = ", ".join(f"{name} ({it['type']})" for name, it in schema["properties"].items())
    try:
        given = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError) as error:
        raise Misuse(f"The arguments are not valid JSON: {error}. It takes: {usage}.") from None
    if not isinstance(given, dict):
        raise Misuse(f"The arguments must be a JSON object with: {usage}.")
    given = {name: value for name, value in given.items() if value is not None}
    for name in [*schema["required"], *given]:
        wanted = schema["properties"].get(name)
        if wanted is None or type(given.get(name)) is not _TYPES[wanted["type"]]:
            fault = "unknown" if wanted is None else "missing, or of the wrong type"
            raise Misuse(f"The argument `{name:.80}` is {fault}. {call.name} takes: {usage}.")
    return {name: given[name] for name in schema["properties"] if name in given}


def _inside(path: str) -> str:
    name = posixpath.normpath(path)
    if name.startswith(("/", "../")) or name in (".", "..") or not name.isprintable():
        raise Misuse("Give a file's path inside your copy, relative to its top.")
    if len(name.encode()) > _PATH_BYTES:
        raise Misuse(f"A path may be {_PATH_BYTES} bytes long. Choose a shorter one.")
    return name
