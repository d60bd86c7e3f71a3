"""Model-free changes to Python blocks. They know arithmetic, and nothing of any problem.

Each change splices text at one node of the syntax tree, so comments and layout stay as they are.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from random import Random
from textwrap import shorten
from typing import NamedTuple

from cladist.core.attempts import Brief, Proposal, Rejected
from cladist.core.protocols import Ask
from cladist.propose.syntax import (
    Module,
    Site,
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
_LONGEST_GRAFT = 120
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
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
        self._old = _operand(module, self._site.node)

    def change_number(self) -> Splice | None:
        if not is_number(self._site.node):
            return None
        value = ast.literal_eval(self._site.node)
        if isinstance(value, int) and self._rng.random() < 0.5:
            return self._put(str(value + self._rng.choice((-1, 1))))
        return self._put(_rounded((value or 0.1) * self._factor()))

    def scale(self) -> Splice | None:
        if is_number(self._site.node):
            return None
        return self._put(f"{_rounded(self._factor())} * {self._old}")

    def add_term(self) -> Splice:
        term = self._term()
        if self._rng.random() < 0.4:
            term += f" {self._rng.choice('*/')} {self._term()}"
        return self._put(f"{self._old} {self._rng.choice('+-')} {self._weight()} * {term}")

    def add_threshold(self) -> Splice:
        limit = self._term() if self._rng.random() < 0.5 else self._weight()
        test = f"({self._term()} {self._rng.choice('<>')} {limit})"
        return self._put(f"{self._old} {self._rng.choice('+-')} {self._weight()} * {test}")

    def swap_operator(self) -> Splice | None:
        node = self._site.node
        if not isinstance(node, ast.BinOp):
            return None
        left, right = (_operand(self._module, side) for side in (node.left, node.right))
        others = [sign for sign in "+-*/" if sign != _OPERATORS.get(type(node.op))]
        return self._put(f"{left} {self._rng.choice(others)} {right}")

    def wrap(self) -> Splice | None:
        if is_number(self._site.node):
            return None
        return self._put(self._rng.choice(_WRAPPERS).format(self._old))

    def replace(self) -> Splice:
        return self._put(self._term())

    def hoist(self) -> Splice | None:
        node = self._site.node
        if not isinstance(node, ast.BinOp):
            return None
        return self._put(_operand(self._module, self._rng.choice((node.left, node.right))))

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

    def _term(self) -> str:
        """Return an expression of the donor's, or a parameter, that has a value at the site."""
        site, rng = self._site, self._rng
        known = names_in(site.scope).union(parameters(site.scope)) - unbound_at(site)
        if self._donor is self._module and parameters(site.scope) and rng.random() < 0.25:
            return rng.choice(parameters(site.scope))
        for other in rng.choices(self._donor.sites, k=_TRIES):
            text, names = _operand(self._donor, other.node), names_in(other.node)
            if names and names <= known and len(text) <= _LONGEST_GRAFT and "\n" not in text:
                return text
        return rng.choice(parameters(site.scope) or [self._weight()])

    def _factor(self) -> float:
        return self._rng.lognormvariate(0, self._rng.choice((0.05, 0.2, 0.7)))

    def _weight(self) -> str:
        return _rounded(10 ** self._rng.uniform(-2, 0.7))

    def _put(self, text: str) -> Splice:
        start, end = self._module.span(self._site.node)
        if _needs_brackets(self._site, text, self._module.text[start - 1 : end + 1]):
            text = f"({text})"
        return Splice(start, end, text)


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


class Mutate:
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


def _operand(module: Module, node: ast.expr) -> str:
    source = module.source(node)
    return source if isinstance(node, _ATOMS) and "\n" not in source else f"({source})"


def _needs_brackets(site: Site, text: str, around: Sequence[str]) -> bool:
    binds = isinstance(site.parent, ast.BinOp | ast.UnaryOp | ast.Attribute | ast.Subscript)
    tree = parse(text)
    atom = tree and isinstance(getattr(tree.body[0], "value", None), _ATOMS)
    enclosed = (around[0], around[-1]) == ("(", ")")
    return binds and not atom and not enclosed


def _rounded(value: float) -> str:
    return repr(float(f"{value:.4g}"))


def _describe(module: Module, splice: Splice) -> str:
    old, new = (
        shorten(text, 70, placeholder=" ...")
        for text in (module.text[splice.start : splice.end], splice.text)
    )
    return f"Change `{old}` to `{new}`" if new else f"Delete `{old}`"
