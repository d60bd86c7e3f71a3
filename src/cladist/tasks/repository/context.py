"""What the model reads besides the blocks: the benchmark, what the code uses and what calls it."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from cladist.core.errors import InputError
from cladist.core.settings import Settings
from cladist.source.blocks import split_lines
from cladist.source.editable import is_test
from cladist.tasks.files import read_text
from cladist.tasks.repository.targets import Targets
from cladist.tasks.repository.uses import Index

_ROOM = {"benchmark": 5_000, "used": 12_000, "callers": 4_000, "tests": 3_000}
"""Characters for each kind of context."""
_LONGEST_PIECE = 4_000
_MOST_READ = 3_000
_AROUND = 6
_CALLABLE = re.compile(r"^\S[^\n=(;]*?(\w+)\([^;{}]*\{", re.MULTILINE)
_C_FAMILY = {".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp"}
_USED, _CALLS = "(used by the evolving code)", "(calls the evolving code)"

Piece = tuple[str, str, str, str]
"""A kind of context, a path, a title and a text."""


def gather_context(
    root: Path,
    paths: Collection[str],
    targets: Targets,
    benchmark: Sequence[str],
    shown: Collection[str],
) -> dict[str, str]:
    """Choose from ``paths``, the nearest first. Leave out the files that are ``shown`` anyway."""
    scripts = _read(root, [path for path in benchmark if path not in shown])
    texts = _read(root, [*targets, *_nearest(paths, targets)])
    room = dict(_ROOM)
    context: dict[str, str] = {}
    pieces = [("benchmark", "", f"{path} (the benchmark)", text) for path, text in scripts.items()]
    pieces += [*_python_pieces(texts, targets), *_other_pieces(texts, targets)]
    for kind, path, title, text in pieces:
        if len(text) > _LONGEST_PIECE:
            text = text[:_LONGEST_PIECE].rpartition("\n")[0] + "\n[cut for length]\n"
        if is_test(path) or "tests" in Path(path).parts:
            kind = "tests"
        known = path in shown or path in scripts or any(text in each for each in context.values())
        if len(text) <= room[kind] and not known:
            room[kind] -= len(text)
            context[title] = text
    return context


def shown_whole(settings: Settings, targets: Targets) -> list[str]:
    """Return the program's files that a prompt has in full anyway."""
    return [path for path in targets if settings.prompt.full_program or not targets[path]]


def without_files(context: Mapping[str, str], paths: Collection[str]) -> dict[str, str]:
    """Return the context less all that it has from these files."""
    starts = tuple(f"{path}{gap}" for path in paths for gap in (" ", ":", ","))
    return {title: text for title, text in context.items() if not f"{title} ".startswith(starts)}


def _nearest(paths: Collection[str], targets: Targets) -> list[str]:
    suffixes = {Path(path).suffix for path in targets} - {""}
    suffixes |= _C_FAMILY if suffixes & _C_FAMILY else set()
    home = next(iter(targets))
    kin = sorted(path for path in paths if path.endswith(tuple(suffixes)))
    return sorted(kin, key=lambda path: -len(os.path.commonpath([home, path])))[:_MOST_READ]


def _read(root: Path, paths: Sequence[str]) -> dict[str, str]:
    texts = {}
    for path in dict.fromkeys(paths):
        with suppress(InputError):  # binary, too large or outside: of no use to a model
            texts[path] = read_text(root, path)
    return texts


def _python_pieces(texts: Mapping[str, str], targets: Targets) -> Iterator[Piece]:
    python = {path: text for path, text in texts.items() if path.endswith(".py")}
    index = Index(python, {path: names for path, names in targets.items() if path in python})
    for kind, role, parts in (("used", _USED, index.used()), ("callers", _CALLS, index.callers())):
        for part in parts:
            yield kind, part.path, f"{part.path}: {part.dotted} {role}", part.source


def _other_pieces(texts: Mapping[str, str], targets: Targets) -> Iterator[Piece]:
    """Yield the files that the code mentions, and the lines around its calls."""
    own = {path: names for path, names in targets.items() if not path.endswith(".py")}
    mentioned = {word for path in own for word in re.findall(r"\w+", texts[path])}
    names = {
        re.split(r"\.|::", name)[-1]
        for path, functions in own.items()
        for name in functions or _CALLABLE.findall(texts[path])
    } - {"main"}
    call = re.compile(rf"\b(?:{'|'.join(sorted(names))})\(")
    for path, text in texts.items() if own else ():
        if Path(path).stem in mentioned and not is_test(path):
            yield "used", path, f"{path} {_USED}", text
        elif names and (found := call.search(text)):
            at = text.count("\n", 0, found.start())
            source = "".join(split_lines(text)[max(at - _AROUND, 0) : at + _AROUND + 1])
            yield "callers", path, f"{path}, near line {at + 1} {_CALLS}", source
