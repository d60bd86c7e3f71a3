"""A Python file as the mutator sees it: the nodes in its blocks, and their place in the text."""

import ast
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from cladist.source.blocks import BOM, blocks_in, split_lines

Node = ast.expr | ast.stmt
Scope = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)
# Changing an index, a shape, a type or a text almost never gives a program that runs.
_CLOSED_FIELDS = ("slice", "annotation", "returns", "decorator_list", "iter", "func", "pattern")
_SIMPLE_STATEMENTS = (ast.Assign, ast.AugAssign, ast.Expr, ast.Break, ast.Continue)


class NumericExpression(NamedTuple):
    """An expression whose value is probably a number, or an array of numbers."""

    node: ast.expr
    parent: ast.AST
    scope: Scope


def parse(text: str) -> ast.Module | None:
    """Return the syntax tree, or None if this interpreter cannot read the text."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.removeprefix(BOM))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class Module:
    def __init__(self, text: str, tree: ast.Module) -> None:
        self.text = text
        self.lines = split_lines(text)
        self._starts = [0, *accumulate(map(len, self.lines))]
        self._blocks = blocks_in(self.lines)
        self.sites: list[NumericExpression] = []
        self.comparisons: list[ast.Compare] = []
        self.statements: list[tuple[ast.stmt, list[ast.stmt]]] = []
        """Each with the body that holds it."""
        for node, parent, scope in _walk(tree):
            if isinstance(node, Node) and self.in_block(node):
                self._collect(node, parent, scope)

    def in_block(self, node: Node) -> bool:
        last = node.end_lineno or node.lineno
        return any(start < node.lineno and last <= end for start, end in self._blocks)

    def span(self, node: Node) -> tuple[int, int]:
        end = self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return self._offset(node.lineno, node.col_offset), end

    def source(self, node: Node) -> str:
        return self.text[slice(*self.span(node))]

    def line_span(self, node: ast.stmt) -> tuple[int, int]:
        return self._starts[node.lineno - 1], self._starts[node.end_lineno or node.lineno]

    def _offset(self, line: int, utf8_column: int) -> int:
        text = self.lines[line - 1]
        bom = len(BOM.encode()) if line == 1 and text.startswith(BOM) else 0
        return self._starts[line - 1] + len(text.encode()[: bom + utf8_column].decode())

    def _collect(self, node: Node, parent: ast.AST, scope: Scope) -> None:
        if isinstance(node, ast.Compare):
            self.comparisons.append(node)
        if isinstance(node, ast.expr) and _is_numeric(node, parent):
            self.sites.append(NumericExpression(node, parent, scope))
        elif isinstance(node, _SIMPLE_STATEMENTS) and not _is_docstring(node):
            body = getattr(parent, "body", [])
            if node in body and not self.lines[node.lineno - 1][: node.col_offset].strip():
                self.statements.append((node, body))


@lru_cache(maxsize=32)
def read_module(text: str) -> Module | None:
    """Parse a file. The same few parents are read again and again."""
    tree = parse(text)
    return Module(text, tree) if tree else None


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def parameters(scope: Scope) -> list[str]:
    if isinstance(scope, ast.Module):
        return []
    arguments = scope.args.posonlyargs + scope.args.args + scope.args.kwonlyargs
    return [argument.arg for argument in arguments if argument.arg not in ("self", "cls")]


def unbound_at(site: NumericExpression) -> set[str]:
    """Return the scope's own names that have no value yet where the site stands."""
    early, late = set(parameters(site.scope)), set[str]()
    for node in ast.walk(site.scope):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            (early if node.lineno < site.node.lineno else late).add(node.id)
    return late - early


def is_number(node: ast.AST) -> bool:
    value = node.value if isinstance(node, ast.Constant) else None
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def _walk(tree: ast.Module) -> Iterator[tuple[ast.AST, ast.AST, Scope]]:
    """Yield the nodes that are open to change, each with its parent and its scope."""
    stack: list[tuple[ast.AST, Scope]] = [(tree, tree)]
    while stack:
        parent, scope = stack.pop()
        scope = parent if isinstance(parent, Scope) else scope
        for field, value in ast.iter_fields(parent):
            for child in value if isinstance(value, list) else [value]:
                closed = field in _CLOSED_FIELDS or isinstance(child, ast.JoinedStr)
                if isinstance(child, ast.AST) and not closed and not _steers(child, parent):
                    yield child, parent, scope
                    stack.append((child, scope))


def _steers(node: ast.AST, parent: ast.AST) -> bool:
    """Does the node decide when a while loop ends? An endless loop costs a whole timeout."""
    if not isinstance(parent, ast.While):
        return False
    stores = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    stored = {each.id for each in stores if isinstance(each.ctx, ast.Store)}
    return node is parent.test or bool(stored & names_in(parent.test))


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.UnaryOp):
        return isinstance(node.op, ast.USub)
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, _ARITHMETIC):
        return False
    return not any(_is_collection(side) for side in (node.left, node.right))


def _is_collection(node: ast.AST) -> bool:
    text = isinstance(node, ast.Constant) and not is_number(node)
    return text or isinstance(node, ast.List | ast.Tuple | ast.Dict | ast.JoinedStr | ast.ListComp)


def _is_numeric(node: ast.expr, parent: ast.AST) -> bool:
    if _is_collection(node) or isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        return False
    if _is_arithmetic(node) or _is_arithmetic(parent):
        return True
    if isinstance(node, ast.Constant):
        return isinstance(node.value, float) or not isinstance(parent, ast.Call | ast.Tuple)
    return isinstance(parent, ast.Return | ast.AugAssign)


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
