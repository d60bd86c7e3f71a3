"""Digests that tell whether a program has been seen before."""

import ast
import builtins
import hashlib
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from pygments.lexer import Lexer
from pygments.token import Comment, Error, Text

from cladist.source.blocks import BOM, split_lines
from cladist.source.tokens import MAX_LEXED_CHARS, has_open_comment, is_a, is_comment, lexer_for

# Only languages whose comments and spacing we know to be inert. All others are compared exactly.
_FREE_FORM = {"c", "cpp", "cuda", "csharp", "java", "rust"}
_BY_LINES = {"go", "javascript", "kotlin", "lua", "swift", "systemverilog", "typescript", "verilog"}
_READS_ITS_LAYOUT = re.compile(r'__LINE__|\bline!|import "C"|\\u00')
_DIRECTIVE = re.compile(
    r"^#!|^\W*(?:go:|\+build|@)|\b(?:synthesis|synopsys|pragma|verilator|\w+_case)\b"
)
_JOINS = re.compile(r"""[\w.'"]{2}|[-+*/%&|^<>=!:.#?]{2}""")
_PYTHON_HEADER = re.compile(r"#!|\s*#.*coding[:=]")
_SEES_NAMES = {"dir", "eval", "exec", "locals", "vars", "f_locals", "co_varnames", "query", "*"}
_BUILTINS = frozenset(dir(builtins))


def fingerprint(files: Mapping[str, str], *, loose: bool) -> str:
    """Return a hex digest. A loose one ignores comments, layout and Python's local names."""
    parts = [
        (path, _loose_digest(path, text) if loose else _digest(text))
        for path, text in sorted(files.items())
    ]
    return _digest(repr(parts))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


@lru_cache(maxsize=256)  # most of a child's files are its parent's
def _loose_digest(path: str, text: str) -> str:
    source = text.removeprefix(BOM)
    if path.lower().endswith(".py"):
        essence = _python_essence(source)
    else:
        lexer = lexer_for(path)
        essence = _lexed_essence(source, lexer) if lexer else None
    return _digest(text) if essence is None else "~" + _digest(essence)


@dataclass(slots=True)
class _Scope:
    """The module, or an outermost function with all that is nested in it."""

    uses: list[tuple[int, str]] = field(default_factory=list)
    """Each variable, with its place in the output."""
    assigned: set[str] = field(default_factory=set)
    fixed: set[str] = field(default_factory=set)
    """Names that others can see: parameters, imports, definitions and declared globals."""
    has_class: bool = False


def _python_essence(source: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            words, module, functions = _flatten(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    visible = _BUILTINS | module.fixed | module.assigned
    if _SEES_NAMES.isdisjoint(words):
        for scope in functions:
            local = set() if scope.has_class else scope.assigned - scope.fixed - visible
            numbers: dict[str, int] = {}
            for place, name in scope.uses:
                if name in local:
                    words[place] = f"${numbers.setdefault(name, len(numbers))}"
    header = [line.strip() for line in split_lines(source[:500])[:2] if _PYTHON_HEADER.match(line)]
    return "\0".join(header + words)


def _flatten(tree: ast.AST) -> tuple[list[str], _Scope, list[_Scope]]:
    """Write a tree out as words, and note where its variables are."""
    words: list[str] = []
    module = _Scope()
    functions = []
    stack: list[tuple[object, _Scope]] = [(tree, module)]
    while stack:
        node, scope = stack.pop()
        if isinstance(node, ast.Name):
            scope.uses.append((len(words), node.id))
            words.append(node.id)
            if isinstance(node.ctx, ast.Store):
                scope.assigned.add(node.id)
        elif isinstance(node, ast.Constant):
            words.append(f"={node.value!r}")
        elif isinstance(node, ast.Attribute):
            words += [".", node.attr]
            stack.append((node.value, scope))
        elif isinstance(node, ast.keyword):
            words.append(f":{node.arg}")
            stack.append((node.value, scope))
        elif isinstance(node, list):
            words.append(f"[{len(node)}")
            stack += [(item, scope) for item in node]
        elif isinstance(node, ast.AST):
            words.append(f"({type(node).__name__}")
            if isinstance(node, ast.Global):
                module.fixed.update(node.names)
            elif isinstance(node, ast.ClassDef):
                scope.has_class = True
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and scope is module:
                module.fixed.add(node.name)
                functions.append(scope := _Scope())
            stack += [(getattr(node, name, None), scope) for name in node._fields]
        else:
            words.append(str(node))
            scope.fixed.add(str(node).partition(".")[0])
    return words, module, functions


def _lexed_essence(source: str, lexer: Lexer) -> str | None:
    """Return the tokens, with a space or a line break only where it could matter."""
    free_form = not _FREE_FORM.isdisjoint(lexer.aliases)
    known = free_form or not _BY_LINES.isdisjoint(lexer.aliases)
    slow = len(source) > MAX_LEXED_CHARS or has_open_comment(source)
    if not known or slow or _READS_ITS_LAYOUT.search(source):
        return None
    words = ["\n"]
    gap = ""
    in_directive = False
    for _, kind, value in lexer.get_tokens_unprocessed(source.replace("\r\n", "\n") + "\n"):
        if is_a(kind, Error):
            return None
        # Pygments gives the bare kind to what follows "#if 0", even in "#if 0 || X".
        remark = is_comment(kind) and kind is not Comment and not _DIRECTIVE.search(value)
        if remark or not value or (is_a(kind, Text) and value.isspace()):
            gap += value
            continue
        if "\n" in gap and (in_directive or not free_form):
            words.append("\n")
        elif gap and (in_directive or not free_form or _JOINS.match(words[-1][-1] + value[0])):
            words.append(" ")
        words.append(value)
        gap, in_directive = "", is_a(kind, Comment) and not value.endswith("\n")
    return "".join(words).strip()
