"""Where a file's imports and functions are, as ranges of line indexes."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from pygments.token import String

from cladist.core.errors import InputError
from cladist.source.blocks import BOM, Block, split_lines
from cladist.source.tokens import is_a, is_comment, lexer_for

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_BRACED = re.compile(r".*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|cs|go|java|js|jsx|mjs|rs|ts|tsx)", re.I)
_IMPORT = re.compile(r"(#\s*include\b|import\b|(pub +)?use\b|using\b)")
_CYTHON = re.compile(
    r"\s*(?:(?:cdef +)?class +(?P<kind>\w+)"
    r"|(?:async +def|c?p?def) +(?:\([^()]*\)|[^=(])*?\b(?P<function>\w+) *\((?![^()]*\) *\w+ *\())"
)
_PREAMBLE = re.compile(r"\s*$|package\b|#!|#\s*(pragma|ifndef|define +\w+\s*$)")


def spans_of(path: str, text: str, names: Sequence[str]) -> list[Block]:
    """Return the block of the imports, and then those of the named functions."""
    if path.lower().endswith(".py"):
        return _python_spans(path, text, names)
    if path.lower().endswith((".pyx", ".pxi")):
        return _cython_spans(path, text, names)
    if _BRACED.fullmatch(path):
        return _braced_spans(path, text, names)
    raise InputError(
        f"Functions cannot be found in the language of {path}. Give --evolve {path} alone: all of "
        "it evolves, or what is between its EVOLVE-BLOCK-START and EVOLVE-BLOCK-END comments."
    )


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text.removeprefix(BOM))


def definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Definition]]:
    """Yield the functions, classes and methods, each with its dotted name."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield prefix + child.name, child
            if isinstance(child, ast.ClassDef):
                yield from definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from definitions(child, prefix)


def lines_of(node: ast.stmt) -> Block:
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
    return Block(first - 1, node.end_lineno or node.lineno)


def _python_spans(path: str, text: str, names: Sequence[str]) -> list[Block]:
    try:
        module = parse(text)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not Python that can be parsed here: {error}.") from None
    known = list(definitions(module))
    spans = [_python_imports(module, split_lines(text.removeprefix(BOM)))]
    for name in names:
        wanted = choose_name(path, name, [dotted for dotted, _ in known])
        nodes = [node for dotted, node in known if dotted == wanted]
        spans += [lines_of(node) for node in [n for n in nodes if not _is_overload(n)] or nodes]
    return spans


def choose_name(path: str, name: str, known: Sequence[str]) -> str:
    """Return the dotted name that is meant. A method needs no class if no other has its name."""
    methods = sorted({dotted for dotted in known if dotted.endswith(f".{name}")})
    if name in known or len(methods) == 1:
        return name if name in known else methods[0]
    close = methods or get_close_matches(name, dict.fromkeys(known), n=5, cutoff=0)
    cure = f"Choose one such as: {', '.join(close)}." if close else "Give the path alone."
    raise InputError(f"{path} has {'more than one' if methods else 'no'} function {name}. {cure}")


def _is_overload(node: Definition) -> bool:
    return any(ast.unparse(each).rpartition(".")[2] == "overload" for each in node.decorator_list)


def _python_imports(module: ast.Module, lines: Sequence[str]) -> Block:
    """Return the leading imports, or their place. What has to come first is left out."""
    body = module.body
    fixed = int(ast.get_docstring(module) is not None)
    fixed += sum(getattr(node, "module", None) == "__future__" for node in body)
    imports = []
    for node in body[fixed:]:
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.append(lines_of(node))
        elif any(isinstance(each, Definition) for each in ast.walk(node)):
            break
    if imports:
        return Block(imports[0].start, imports[-1].end)
    if fixed:
        place = lines_of(body[fixed - 1]).end
    else:
        place = next((at for at, line in enumerate(lines) if not line.startswith("#")), 0)
    return Block(place, place)


def _cython_spans(path: str, text: str, names: Sequence[str]) -> list[Block]:
    """No parser is at hand, but a definition ends where the indentation does."""
    plain = "".join(f"{line.rstrip()}\n" for line in split_lines(text))
    lines, known = _bare_code(path, plain).split("\n")[:-1], dict[str, list[Block]]()
    owner, owner_end = "", 0
    for at, line in enumerate(lines):
        found = _CYTHON.match(line)
        if not found or (at < owner_end and not owner):
            continue
        end = _end_of_suite(lines, at)
        if end == at + 1 and not re.search(r"\)[^)]*:", line):  # a declaration
            continue
        start = at
        while start and lines[start - 1].lstrip().startswith("@"):
            start -= 1
        name = found["kind"] or found["function"]
        known.setdefault(f"{owner}.{name}" if at < owner_end else name, []).append(
            Block(start, end)
        )
        if at >= owner_end:
            owner, owner_end = found["kind"] or "", end
    first = min((spans[0].start for spans in known.values()), default=0)
    imports = [at for at in range(first) if re.match(r"(c?import|from)\b", lines[at])]
    head = Block(imports[0], _end_of_suite(lines, imports[-1])) if imports else Block(first, first)
    return [head, *(it for name in names for it in known[choose_name(path, name, list(known))])]


def _end_of_suite(lines: Sequence[str], start: int) -> int:
    def indent(line: str) -> int:
        return len(line) - len(line.lstrip())

    end, depth = start, 0
    for at, line in enumerate(lines[start:], start):
        if line.strip():
            if at > start and not depth and indent(line) <= indent(lines[start]):
                break
            depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
            end = at + 1
    return end


def _braced_spans(path: str, text: str, names: Sequence[str]) -> list[Block]:
    code = _bare_code(path, "".join(f"{line.rstrip()}\n" for line in split_lines(text)))
    lines = code.split("\n")
    spans = [_braced_imports(lines)]
    for name in names:
        last = re.escape(re.split(r"\.|::", name)[-1])
        starts = re.finditer(rf"(?<![\w.]){last}\s*(<[^(){{}};]*>)?\s*(?=\()", code)
        found = [span for start in starts if (span := _function_at(code, lines, start))]
        if not found:
            raise InputError(f"No function {name} was found in {path}. Give the path alone.")
        spans += found
    return spans


def _bare_code(path: str, text: str) -> str:
    """Return the text with blanks in place of comments and strings."""
    lexer = lexer_for(path)
    assert lexer is not None
    return "".join(
        re.sub(".", " ", value) if is_comment(kind) or is_a(kind, String) else value
        for _, kind, value in lexer.get_tokens_unprocessed(text.removeprefix(BOM))
    )


def _braced_imports(lines: Sequence[str]) -> Block:
    start = next((at for at, line in enumerate(lines) if not _PREAMBLE.match(line)), 0)
    end, depth = start, 0
    for at, line in enumerate(lines[start:], start):
        if depth or _IMPORT.match(line):
            depth += sum(map(line.count, "({")) - sum(map(line.count, ")}"))
            end = at + 1
        elif line.strip():
            break
    return Block(start, end)


def _function_at(code: str, lines: Sequence[str], name: re.Match[str]) -> Block | None:
    """Return the function whose name this is, or None for a call or a declaration."""
    first = code.count("\n", 0, name.start())
    before = code[code.rfind("\n", 0, name.start()) + 1 : name.start()]
    if re.search(r"[=!+|?]|\b(if|while|for|in|match|switch|return|new)\b", before):
        return None
    depth = 0
    for sign in re.compile(r"[][(){};]").finditer(code, name.end()):
        depth += (sign[0] in "([{") - (sign[0] in ")]}")
        if depth < 0 or (depth == 0 and sign[0] == ";"):
            return None
        if depth == 0 and sign[0] == "}":
            while first and re.fullmatch(r"\s*(#\[.*|[^#\s].*(?<![;{}:\s]))\s*", lines[first - 1]):
                first -= 1  # a return type, a template or an annotation
            return Block(first, code.count("\n", 0, sign.end()) + 1)
    return None
