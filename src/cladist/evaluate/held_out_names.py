"""Finds the file names that an evaluator has only for ``holdout()``, by reading its source.

Tracing misses a file that the evaluator reads while it is imported.
"""

import ast
from collections.abc import Iterable
from pathlib import PurePath

_OTHER_HOOKS = ("evaluate", "score", "validate", "test_", "verify_construction")


def held_out_names(source: bytes) -> set[str]:
    try:
        body = ast.parse(source).body
    except SyntaxError:  # it is written for a later Python than ours
        return set()
    binders: dict[str, list[ast.stmt]] = {}
    for statement in body:
        for name in _bound(statement):
            binders.setdefault(name, []).append(statement)

    def texts(roots: Iterable[str]) -> set[str]:
        reached = [statement for root in roots for statement in binders.get(root, ())]
        for statement in reached:
            for name in _names(statement, ast.Load) - _bound(statement):
                reached += [each for each in binders.get(name, ()) if each not in reached]
        nodes = (node for each in reached for node in ast.walk(each))
        values = (node.value for node in nodes if isinstance(node, ast.Constant))
        return {PurePath(value).name for value in values if isinstance(value, str)}

    return texts(["holdout"]) - texts(name for name in binders if name.startswith(_OTHER_HOOKS))


def _bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    return _names(statement, ast.Store)


def _names(statement: ast.stmt, use: type[ast.expr_context]) -> set[str]:
    nodes = ast.walk(statement)
    return {it.id for it in nodes if isinstance(it, ast.Name) and isinstance(it.ctx, use)}
