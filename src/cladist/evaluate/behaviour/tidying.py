"""Puts a candidate through the formatters and linters that its repository has set up."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cladist.core.task import Task
from cladist.evaluate.behaviour.observer import Observer

TIDIED = "tidied.json"
"""The artifact with a program's files as the formatters would have them, where that differs."""

_PYTHON, _C = (".py",), (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp")
_JS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx")
_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", ".pre-commit-config.yaml")
_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Linter:
    program: str
    suffixes: tuple[str, ...]
    own_files: str
    section: str = "(?!)"
    """What shows, in a file that tools share, that this one is in use."""
    fix: str | None = None
    lint: str | None = None


_RUFF = ("ruff", _PYTHON, "ruff.toml .ruff.toml", r"\[tool\.ruff|id: ruff")
_LINTERS = (
    Linter(*_RUFF, fix="check -q --force-exclude --fix-only"),
    Linter("isort", _PYTHON, ".isort.cfg", r"\[(tool[.:])?isort|id: isort", fix="-q"),
    Linter("black", _PYTHON, "", r"\[tool\.black|id: black", fix="-q"),
    Linter(*_RUFF, fix="format -q --force-exclude"),
    Linter("clang-format", _C, ".clang-format _clang-format", fix="-i"),
    Linter("gofmt", (".go",), "go.mod", fix="-w"),
    Linter("rustfmt", (".rs",), "Cargo.toml", fix="--edition 2021"),
    Linter("eslint", _JS, ".eslintrc* eslint.config.*", '"eslintConfig"', fix="--fix"),
    Linter("prettier", _JS, ".prettierrc* prettier.config.*", '"prettier"', fix="--write"),
    Linter(*_RUFF, lint="check -q --force-exclude --no-fix --output-format concise"),
    Linter("flake8", _PYTHON, ".flake8", r"\[flake8\]|id: flake8", lint=""),
    Linter("eslint", _JS, ".eslintrc* eslint.config.*", '"eslintConfig"', lint="--quiet"),
)
_COMPLAINT = re.compile(r"^(?:\S+:\d+:\d+:|\s+\d+:\d+\s+error) .*", re.MULTILINE)


def configured(root: Path) -> list[Linter]:
    paths = (root / name for name in _SHARED)
    shared = "\n".join(path.read_text(errors="replace") for path in paths if path.is_file())
    return [
        linter
        for linter in _LINTERS
        if re.search(linter.section, shared)
        or any(any(root.glob(name)) for name in linter.own_files.split())
    ]


class Tidier:
    """A file is held only to the standard that it met before."""

    def __init__(self, task: Task, original: Observer, candidate: Observer) -> None:
        assert task.scorer
        self._task, self._original, self._candidate = task, original, candidate
        self._linters = configured(task.scorer.root)
        self._known: dict[str, tuple[Sequence[Linter], Counter[str]]] = {}

    async def tidy(self, changed: Mapping[str, str]) -> tuple[dict[str, str], str]:
        """Return the files that the formatters change, and the complaints that remain."""
        paths = [it for it in changed if any(it.endswith(each.suffixes) for each in self._linters)]
        if paths:
            await self._candidate.load(changed, build=False)
        tidied, complaints = {}, []
        for path in paths:
            linters, allowed = await self._standard(path)
            found = [line for it in linters for line in await _apply(self._candidate, it, path)]
            if (text := await self._candidate.read(path)) and text != changed[path]:
                tidied[path] = text
            more = Counter(map(_rule, found)) - allowed
            complaints += [line for line in found if _rule(line) in more]
        return tidied, "\n".join(complaints[:_SHOWN])

    async def _standard(self, path: str) -> tuple[Sequence[Linter], Counter[str]]:
        """Return the tools that leave the original as it is, and what they say of it."""
        linters = [it for it in self._linters if path.endswith(it.suffixes)]
        if (text := self._task.original(path)) is None:
            return linters, Counter()
        if path not in self._known:
            kept, said = [], Counter[str]()
            for linter in linters:
                await self._original.load({})
                said.update(map(_rule, await _apply(self._original, linter, path)))
                kept += [linter] if await self._original.read(path) == text else []
            self._known[path] = kept, said
        return self._known[path]


async def _apply(observer: Observer, linter: Linter, path: str) -> list[str]:
    """A tool that is not installed does nothing, and has no complaint."""
    options = linter.lint if linter.fix is None else linter.fix
    words = f"{linter.program} {options} {shlex.quote('./' + path)}"
    command = f'PATH="node_modules/.bin:$PATH" {words}'
    _, output = await observer.shell(command)
    return _COMPLAINT.findall(output) if linter.fix is None else []


def _rule(complaint: str) -> str:
    return re.sub(r"\d+:\d+|\b\d+\b|\s+", " ", complaint)
