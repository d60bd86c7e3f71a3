"""The built-in problems: where each is, what it needs, and a copy of it to edit."""

import re
import shutil
import tomllib
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from cladist.problems.verifiers.tools import missing

ROOT = Path(__file__).parent
"""The problems' evaluators import ``verifiers`` from here."""
_REQUIRED_TOOL = re.compile(r'\brequire\("(\w+)"\)')
_SHARED_IMPORT = re.compile(r"^from (?:verifiers)?\.(\w+) import ", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class BuiltInProblem:
    name: str
    title: str
    objective: str
    params: dict[str, Any]
    missing: list[str]
    """For each tool that this machine lacks, how to install it."""


def names() -> list[str]:
    """Return the built-in problems' names, in alphabetical order."""
    return sorted(settings.parent.name for settings in ROOT.glob("*/cladist.toml"))


def folder(name: str) -> Path:
    """Return a built-in problem's task folder, or raise LookupError with the cure."""
    known = names()
    if name in known:
        return ROOT / name
    close = get_close_matches(name.lower(), known, n=1)
    cure = f"Did you mean {close[0]}?" if close else "`ae problems list` names them all."
    raise LookupError(f"There is no built-in problem {name!r}. {cure}")


def read(name: str, file: str) -> str:
    return (folder(name) / file).read_text("utf-8")


def entry(name: str) -> BuiltInProblem:
    """Describe a problem without running its evaluator."""
    settings = tomllib.loads(read(name, "cladist.toml"))
    tools = _REQUIRED_TOOL.findall(read(name, "evaluator.py"))
    return BuiltInProblem(
        name=name,
        title=read(name, "problem.md").partition("\n")[0].removeprefix("# "),
        objective=settings["objective"],
        params=settings.get("params", {}),
        missing=[message for tool in tools if (message := missing(tool))],
    )


def copy(name: str, destination: Path) -> None:
    """Write a problem's files, and the verifiers that they import, into a folder."""
    for path, target in sources(name).items():
        (destination / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, destination / target)  # not the mode: an install may be read-only


def sources(name: str) -> dict[Path, Path]:
    """Return the files that a copy needs, each with its place there."""
    source = folder(name)
    own = [path for path in source.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    targets = {path: path.relative_to(source) for path in own}
    return targets | {path: path.relative_to(ROOT) for path in _verifiers_of(own)}


def _verifiers_of(files: list[Path]) -> set[Path]:
    needed: set[Path] = set()
    pending = [path for path in files if path.suffix == ".py"]
    while pending:
        for module in _SHARED_IMPORT.findall(pending.pop().read_text("utf-8")):
            found = {ROOT / "verifiers" / f"{stem}.py" for stem in (module, "__init__")}
            pending += found - needed
            needed |= found
    return needed
