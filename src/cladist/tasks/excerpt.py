"""What a piece of Python needs from the module around it."""

import ast
import symtable
from collections.abc import Iterator


def used_names(source: str) -> set[str]:
    """Return the global names that the code reads."""

    def read(table: symtable.SymbolTable) -> Iterator[str]:
        for symbol in table.get_symbols():
            if symbol.is_referenced() and (symbol.is_global() or table.get_type() == "module"):
                yield symbol.get_name()
        for child in table.get_children():
            yield from read(child)

    return set(read(symtable.symtable(source, "<excerpt>", "exec")))


def needed_statements(body: list[ast.stmt], expression: ast.expr) -> list[ast.stmt]:
    """Return the statements, in order, that the expression depends on."""
    imported = {name for node in body if _is_import(node) for name in _bound(node)}
    wanted = used_names(ast.unparse(expression))
    needed = {node for node in body if _prepares_imports(node)}
    while True:
        for node in needed:
            wanted |= used_names(ast.unparse(node))
        more = {node for node in body if (_bound(node) | (_changed(node) - imported)) & wanted}
        if more <= needed:
            return [node for node in body if node in needed]
        needed |= more


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _prepares_imports(node: ast.stmt) -> bool:
    if isinstance(node, ast.ImportFrom):
        return node.module == "__future__" or node.names[0].name == "*"
    return isinstance(node, ast.Expr) and ast.unparse(node).startswith("sys.path.")


def _bound(node: ast.stmt) -> set[str]:
    try:
        symbols = symtable.symtable(ast.unparse(node), "<excerpt>", "exec").get_symbols()
    except SyntaxError:  # it makes sense only in its function
        return set()
    return {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}


def _changed(node: ast.stmt) -> set[str]:
    """Return the name in ``name.method(...)`` or ``name[key] = ...``."""
    match node:
        case (
            ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name))))
            | ast.Assign(targets=[ast.Subscript(value=ast.Name(id=name))])
        ):
            return {name}
    return set()
