"""Model-free changes to Python blocks. They know arithmetic, and nothing of any problem.

Each change splices text at one node of the syntax tree, so comments and layout stay as they are.
"""

import ast
from collections.abc import Callable, Mapping
from random import Random
from textwrap import shorten
from typing import NamedTuple

from cladist.core.attempts import Brief, Proposal, Rejected
from cladist.core.protocols import Ask
from cladist.propose.syntax import (
    Module,
    is_number,
    names_in,
    parameters,
    parse,
    read_module,
    unbound_at,
)
from cladist.source.blocks import has_marker
from cladist.source.traits import is_python

_TRIES = 30
_LONGEST_GRAFT = 50
_SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(1, 6)
_LEVELS: Mapping[type, int] = {
    ast.Add: _SUM,
    ast.Sub: _SUM,
    ast.Mult: _PRODUCT,
    ast.Div: _PRODUCT,
    ast.USub: _SIGN,
    ast.Pow: _POWER,
}
_WRAPPERS = ("abs({})", "-{}", "{} ** 2", "abs({}) ** 0.5", "1.0 / (1.0 + abs({}))")
_ATOMS = (ast.Name, ast.Constant, ast.Call, ast.Subscript, ast.Attribute)


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class Mutation:
    """The changes that can be made at one site. Each returns None where it does not fit."""

    def __init__(self, module: Module, donor: Module, rng: Random) -> None:
        self._module, self._donor, self._rng = module, donor, rng
        self._site = rng.choice(module.sites)

    def change_number(self) -> Splice | None:
        if not is_number(self._site.node):
            return None
        value = ast.literal_eval(self._site.node)
        if isinstance(value, int) and self._rng.random() < 0.5:
            return self._put(str(value + self._rng.choice((-1, 1))))
        return self._put(_rounded((value or 0.1) * self._factor()))

    def scale(self) -> Splice | None:
        node, parent, _ = self._site
        # A product that has a number already needs no second one.
        if is_number(node) or _is_scaled(node) or _is_scaled(parent):
            return None
        return self._put(f"{_rounded(self._factor())} * {self._old(_PRODUCT)}")

    def add_term(self) -> Splice:
        term = self._term(_PRODUCT)
        if self._rng.random() < 0.4:
            term += f" {self._rng.choice('*/')} {self._term(_SIGN)}"
        return self._add(term)

    def add_threshold(self) -> Splice:
        limit = self._term(_SUM) if self._rng.random() < 0.5 else self._weight()
        return self._add(f"({self._term(_SUM)} {self._rng.choice('<>')} {limit})")

    def swap_operator(self) -> Splice | None:
        node = self._site.node
        if not isinstance(node, ast.BinOp):
            return None
        sign = self._rng.choice("+-*/")
        level = _SUM if sign in "+-" else _PRODUCT
        left = _operand(self._module, node.left, level)
        return self._put(f"{left} {sign} {_operand(self._module, node.right, level + 1)}")

    def wrap(self) -> Splice | None:
        if is_number(self._site.node):
            return None
        wrapper = self._rng.choice(_WRAPPERS)
        return self._put(wrapper.format(self._old(_SUM if "({})" in wrapper else _ATOM)))

    def replace(self) -> Splice:
        return self._put(self._term(_SUM))

    def hoist(self) -> Splice | None:
        node = self._site.node
        if not isinstance(node, ast.BinOp):
            return None
        return self._put(_operand(self._module, self._rng.choice((node.left, node.right)), _SUM))

    def turn_comparison(self) -> Splice | None:
        node = self._rng.choice(self._module.comparisons or [None])
        if node is None or not isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            return None
        start, end = self._module.span(node.left)[1], self._module.span(node.comparators[0])[0]
        between = self._module.text[start:end]
        sign = self._rng.choice(("<", "<=", ">", ">="))
        turned = between.replace("=", "").replace(">", "<").replace("<", sign)
        return None if "#" in between else Splice(start, end, turned)

    def edit_statement(self) -> Splice | None:
        """Delete a statement, or say it twice."""
        if not self._module.statements:
            return None
        node, body = self._rng.choice(self._module.statements)
        start, end = self._module.line_span(node)
        delete = len(body) > 1 and self._rng.random() < 0.7
        return Splice(start, end, "" if delete else self._module.text[start:end] * 2)

    def _old(self, level: int) -> str:
        return _operand(self._module, self._site.node, level)

    def _add(self, term: str) -> Splice:
        return self._put(f"{self._old(_SUM)} {self._rng.choice('+-')} {self._weight()} * {term}")

    def _term(self, level: int) -> str:
        """Return an expression of the donor's, or a parameter, that has a value at the site."""
        site, rng = self._site, self._rng
        known = names_in(site.scope).union(parameters(site.scope)) - unbound_at(site)
        if self._donor is self._module and parameters(site.scope) and rng.random() < 0.25:
            return rng.choice(parameters(site.scope))
        for other in rng.choices(self._donor.sites, k=_TRIES):
            text, names = _operand(self._donor, other.node, level), names_in(other.node)
            if names and names <= known and len(text) <= _LONGEST_GRAFT and "\n" not in text:
                return text
        return rng.choice(parameters(site.scope) or [self._weight()])

    def _factor(self) -> float:
        return self._rng.lognormvariate(0, self._rng.choice((0.05, 0.2, 0.7)))

    def _weight(self) -> str:
        return _rounded(10 ** self._rng.uniform(-2, 0.7))

    def _put(self, text: str) -> Splice:
        """Replace the site, with no more brackets around it than it needs."""
        node, parent, _ = self._site
        start, end = self._module.span(node)
        if not isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Attribute | ast.Subscript):
            return Splice(start, end, text)
        if self._module.text[start - 1] + self._module.text[end] == "()":
            start, end = start - 1, end + 1
        level = _level(parent)
        if isinstance(parent, ast.BinOp):
            level = _ATOM if level == _POWER else level + (node is parent.right)
        tree = parse(text)
        fits = tree and _level(getattr(tree.body[0], "value", tree)) >= (level or _ATOM)
        return Splice(start, end, text if fits else f"({text})")


_Change = Callable[[Mutation], Splice | None]
_MUTATIONS: Mapping[_Change, float] = {
    Mutation.change_number: 5,
    Mutation.scale: 3,
    Mutation.add_term: 3,
    Mutation.add_threshold: 2,
    Mutation.swap_operator: 3,
    Mutation.wrap: 1.5,
    Mutation.replace: 1,
    Mutation.hoist: 2,
    Mutation.turn_comparison: 0.5,
    Mutation.edit_statement: 0.5,
}
_CROSSINGS: Mapping[_Change, float] = {Mutation.replace: 2, Mutation.add_term: 1}


class MutationProposer:
    """One random change to the parent. With an inspiration, a graft of one of its expressions."""

    async def propose(self, brief: Brief, ask: Ask, rng: Random) -> Proposal | Rejected:
        modules = _modules(brief.parent.files)
        donors = _modules(brief.inspirations[0].files) if brief.inspirations else {}
        for _ in range(_TRIES if modules else 0):
            [path] = rng.choices(list(modules), [len(each.sites) for each in modules.values()])
            module = modules[path]
            changes = _CROSSINGS if path in donors else _MUTATIONS
            [change] = rng.choices(list(changes), list(changes.values()))
            splice = change(Mutation(module, donors.get(path, module), rng))
            if splice is None:
                continue
            text = module.text[: splice.start] + splice.text + module.text[splice.end :]
            if text != module.text and parse(text):
                return Proposal({**brief.parent.files, path: text}, _describe(module, splice))
        return Rejected("no_edit", "The Python blocks hold no arithmetic to change.")


def _modules(files: Mapping[str, str]) -> dict[str, Module]:
    return {
        path: module
        for path, text in files.items()
        if is_python(path) and has_marker(text) and (module := read_module(text)) and module.sites
    }


def _level(node: ast.AST) -> int:
    """Return how tightly an expression binds, or 0 if it always needs brackets."""
    if isinstance(node, ast.BinOp | ast.UnaryOp):
        return _LEVELS.get(type(node.op), 0)
    return _ATOM if isinstance(node, _ATOMS) else 0


def _operand(module: Module, node: ast.expr, level: int) -> str:
    """Return a node's text for a place that binds as tightly as ``level``."""
    source = module.source(node)
    bare = _level(node) >= level and node.lineno == node.end_lineno
    return source if bare else f"({source})"


def _is_scaled(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and _level(node) == _PRODUCT and is_number(node.left)


def _rounded(value: float) -> str:
    return repr(float(f"{value:.4g}"))


def _describe(module: Module, splice: Splice) -> str:
    old, new = (
        shorten(text, 70, placeholder=" ...")
        for text in (module.text[splice.start : splice.end], splice.text)
    )
    return f"Change `{old}` to `{new}`" if new else f"Delete `{old}`"
