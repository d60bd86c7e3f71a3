"""What the model reads besides the blocks: the benchmark, what the code uses and what calls it."""

import ast
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from cladist.core.errors import InputError
from cladist.source.blocks import bodies, split_lines
from cladist.tasks.files import plain_text, read_text
from cladist.tasks.repository.spans import definitions, lines_of, parse
from cladist.tasks.repository.targets import Targets, is_test

_ROOM = {"benchmark": 5_000, "used": 12_000, "callers": 5_000, "tests": 4_000}
"""Characters for each kind of context."""
_LONGEST_PIECE = 4_000
_LONG_FILE = 16_000
"""A prompt may cut the middle out of a longer file, so its parts are offered too."""
_MOST_READ, _MOST_PARSED = 3_000, 60
_AROUND = 6
_WORD = re.compile(r"[^\W\d]\w+")
_DEFINED = re.compile(r"^[ \t]*(?:(?:async +)?def|class) +(\w+)|^(\w+) *[:=]", re.MULTILINE)
_CALLABLE = re.compile(r"^\S[^\n=(;]*?(\w+)\([^;{}]*\{", re.MULTILINE)
_C_FAMILY = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp")

Piece = tuple[str, str, str]
"""A kind of context, a title and a text."""


def gather_context(
    root: Path,
    paths: Collection[str],
    targets: Targets,
    program: Mapping[str, str],
    benchmark: Sequence[str],
) -> dict[str, str]:
    """Choose from ``paths``, the nearest first. ``program`` is marked."""
    # Where functions evolve, the first block holds the imports of the whole file.
    blocks = (bodies(text)[bool(targets[path]) :] for path, text in program.items())
    code = plain_text("\n".join(body for found in blocks for body in found))
    texts = _read(root, _nearest(paths, targets))
    pieces = [("benchmark", f"{n} (the benchmark)", t) for n, t in _read(root, benchmark).items()]
    others = {
        path: text
        for path, text in texts.items()
        if (path not in program and path not in benchmark)
        or (targets.get(path) and len(text) > _LONG_FILE)
    }
    pieces += _used(code, program, others)
    pieces += _callers(_offered(targets, code), others, code)

    room, context = dict(_ROOM), {}
    for kind, title, text in pieces:
        if len(text) > _LONGEST_PIECE:
            text = text[:_LONGEST_PIECE].rpartition("\n")[0] + "\n[cut for length]\n"
        if len(text) <= room[kind] and title not in context:
            room[kind] -= len(text)
            context[title] = text
    return context


def _nearest(paths: Collection[str], targets: Targets) -> list[str]:
    suffixes = {Path(path).suffix for path in targets}
    suffixes |= set(_C_FAMILY) if suffixes & set(_C_FAMILY) else set()
    home = next(iter(targets))
    kin = sorted(path for path in paths if path.endswith(tuple(filter(None, suffixes))))
    return sorted(kin, key=lambda path: -len(os.path.commonpath([home, path])))[:_MOST_READ]


def _read(root: Path, paths: Sequence[str]) -> dict[str, str]:
    texts = {}
    for path in paths:
        with suppress(InputError):  # binary, too large or outside: of no use to a model
            texts[path] = read_text(root, path)
    return texts


def _used(code: str, program: Mapping[str, str], texts: Mapping[str, str]) -> Iterator[Piece]:
    """Yield the definitions of the code's names, in the files that the program mentions."""
    words = set(_WORD.findall(code))
    mentioned = set(_WORD.findall("\n".join(program.values())))
    imports = re.findall(r"^\s*from \S+ import (\([^)]*|.*)", "\n".join(program.values()), re.M)
    imported = set(_WORD.findall("\n".join(imports)))
    parsed = 0
    for path, text in texts.items():
        named = Path(path).stem in mentioned or path in program
        if is_test(path) or parsed == _MOST_PARSED:
            continue
        if not path.endswith(".py"):
            yield from [("used", f"{path} (used by the evolving code)", text)] * named
        elif wanted := _defined(text) & (words if named else words & imported):
            parsed += 1
            for name, _, source in _python_parts(text):
                if name.rpartition(".")[2] in wanted and source.strip() not in code:
                    yield "used", f"{path}: {name} (used by the evolving code)", source


def _defined(text: str) -> set[str]:
    return {name for pair in _DEFINED.findall(text) for name in pair if not name.startswith("__")}


def _offered(targets: Targets, code: str) -> set[str]:
    """Return the names by which other code calls what evolves."""
    given = (name.removesuffix(".__init__") for functions in targets.values() for name in functions)
    names = {re.split(r"\.|::", name)[-1] for name in given}
    if not all(targets.values()):
        names |= set(re.findall(r"^(?:def|class) +(\w+)", code, re.M) or _CALLABLE.findall(code))
    return names - {"main"}


def _callers(names: Collection[str], texts: Mapping[str, str], code: str) -> Iterator[Piece]:
    call = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(names)))})\(")
    hits = [path for path, text in texts.items() if names and call.search(text)]
    for path in hits[:_MOST_PARSED]:
        kind = "tests" if is_test(path) or "tests" in Path(path).parts else "callers"
        if path.endswith(".py"):
            for name, node, source in _python_parts(texts[path]):
                calls = (ast.unparse(n.func) for n in ast.walk(node) if isinstance(n, ast.Call))
                own = isinstance(node, ast.ClassDef) or source.strip() in code
                if not own and call.search(source) and any(call.search(f"{c}(") for c in calls):
                    yield kind, f"{path}: {name} (calls the evolving code)", source
        else:
            lines = split_lines(texts[path])
            at = next(at for at, line in enumerate(lines) if call.search(line))
            source = "".join(lines[max(at - _AROUND, 0) : at + _AROUND + 1])
            yield kind, f"{path}, near line {at + 1} (calls the evolving code)", source


def _python_parts(text: str) -> Iterator[tuple[str, ast.stmt, str]]:
    """Yield the name, the node and the source of each definition and global."""
    try:
        module = parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return
    parts: list[tuple[str, ast.stmt]] = list(definitions(module))
    for node in module.body:
        match node:
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                parts.append((name, node))
    lines = split_lines(text)
    for name, part in parts:
        yield name, part, "".join(lines[slice(*lines_of(part))])
