"""What evolving Python uses, and what calls it, as far as names can tell."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import TypeGuard

from cladist.source.blocks import split_lines
from cladist.tasks.repository.spans import choose_name, definitions, lines_of, parse

_MOST_PARSED = 40
_DEPTH = 2
_AROUND = 10


@dataclass(frozen=True, eq=False)
class Part:
    """A function, a class, a method or a global."""

    path: str
    dotted: str
    node: ast.stmt
    source: str

    @property
    def name(self) -> str:
        return self.dotted.rpartition(".")[2]

    @property
    def owner(self) -> str:
        """The class that it is in, if any."""
        return self.dotted.rpartition(".")[0].rpartition(".")[2]


class Index:
    """Parses only the files that have a wanted name in them."""

    def __init__(self, texts: Mapping[str, str], targets: Mapping[str, Collection[str]]) -> None:
        """``texts`` come nearest first, and include the ``targets``."""
        self._texts, self._targets = texts, targets
        self._parsed: dict[str, list[Part]] = {}

    @cached_property
    def evolving(self) -> list[Part]:
        found = []
        for path, names in self._targets.items():
            parts = self._parts(path)
            wanted = {choose_name(path, name, [p.dotted for p in parts]) for name in names}
            found += [p for p in parts if (p.dotted in wanted if names else not p.owner)]
        return found

    def used(self) -> Iterator[Part]:
        """Yield a method's class, then what the code names, and then what that names."""
        family = self._family()
        own = [part for part in family if any(_is_in(each, part) for each in self.evolving)]
        setups = [p for kin in family for p in self._parts(kin.path) if _is_setup(p, kin)]
        layer = self.evolving
        seen = {*layer, *own}
        yield from own
        for _ in range(_DEPTH):
            layer = [p for p in self._named_by(layer, family, setups) if p not in seen]
            seen.update(layer)
            yield from (part for part in layer if not self._evolves(part))

    def callers(self) -> Iterator[Part]:
        """Yield the functions that call the code. A method's need to know of its class."""
        kin = {part.name for part in self._family()}
        names = {part.owner if part.name[:2] == "__" else part.name for part in self.evolving}
        plain = kin | {part.name for part in self.evolving if not part.owner}
        for part in self._search(r"\b({})\(", names - {"", "main"}):
            knows = any(name in self._texts[part.path] for name in kin)
            bases = _names(*getattr(self._class_of(part), "bases", ()))
            related = part.owner in kin or any(each.owner in bases for each in self.evolving)
            for call in (node.func for node in ast.walk(part.node) if isinstance(node, ast.Call)):
                name = getattr(call, "attr", None) or getattr(call, "id", "")
                fits = related if _is_on_self(call) else name in plain or knows
                if name in names and fits and not (_is_class(part) or self._evolves(part)):
                    yield _around(part, call.lineno)
                    break

    def _named_by(self, users: list[Part], family: list[Part], setups: list[Part]) -> list[Part]:
        code = [part.node for part in users if not _is_class(part) or part in self.evolving]
        nodes = [node for each in code for node in ast.walk(each)]
        on_self = {node.attr for node in nodes if _is_on_self(node)}
        # What __init__ stores in an attribute may be a function to call.
        fillers = [(p, value) for p in setups for value in _stored(p.node, on_self)]
        nodes += [node for _, value in fillers for node in ast.walk(value)]
        on_self = {node.attr for node in nodes if _is_on_self(node)}
        homes = {part.path for part in users} | {part.path for part, _ in fillers}
        imported = {name for path in homes for name in _imported(self._texts[path])}
        bare = {node.id for node in nodes if isinstance(node, ast.Name)}
        dotted = {n.attr for n in nodes if isinstance(n, ast.Attribute) and not _is_on_self(n)}
        kin = {part.name for part in family}

        def is_used(part: Part) -> bool:
            if part.owner:
                elsewhere = part.owner in imported and part.name in dotted
                return part.name in on_self if part.owner in kin else elsewhere
            if part.name in bare and (part.path in homes or part.name in imported):
                return True
            return part.name in dotted and PurePosixPath(part.path).stem in imported

        found = self._search(r"(?:def|class) ({0})\b|^({0}) *[:=]", on_self | bare | dotted)
        return [*dict.fromkeys(part for part, _ in fillers), *filter(is_used, found)]

    def _family(self) -> list[Part]:
        """Return the classes of the evolving methods, and their bases."""
        family = [
            part
            for path in self._targets
            for part in self._parts(path)
            if any(_is_in(each, part) for each in self.evolving)
        ]
        for child in family:
            bases = _names(*getattr(child.node, "bases", ()))
            bases |= {old for old, new in _aliases(self._texts[child.path]) if new in bases}
            found = self._search(r"class ({})\b", bases)
            family += [p for p in found if p.name in bases and _is_class(p) and p not in family]
        return family

    def _class_of(self, method: Part) -> ast.stmt | None:
        return next((p.node for p in self._parts(method.path) if _is_in(method, p)), None)

    def _evolves(self, part: Part) -> bool:
        return any(part is each or _is_in(part, each) for each in self.evolving)

    def _search(self, form: str, names: Collection[str]) -> Iterator[Part]:
        pattern = re.compile(form.format("|".join(sorted(names))), re.MULTILINE)
        hits = [path for path, text in self._texts.items() if names and pattern.search(text)]
        return (part for path in hits[:_MOST_PARSED] for part in self._parts(path))

    def _parts(self, path: str) -> list[Part]:
        if path not in self._parsed:
            self._parsed[path] = list(_parts_of(path, self._texts[path]))
        return self._parsed[path]


def _parts_of(path: str, text: str) -> Iterator[Part]:
    try:
        module = parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return
    lines = split_lines(text)
    named: list[tuple[str, ast.stmt]] = list(definitions(module))
    for statement in module.body:
        match statement:
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                named.append((name, statement))
    for dotted, node in named:
        start, end = lines_of(node)
        if isinstance(node, ast.ClassDef):  # its methods are shown where they are used
            others = (
                n for n in node.body if isinstance(n, ast.FunctionDef) and n.name != "__init__"
            )
            end = next((lines_of(method).start for method in others), end)
        yield Part(path, dotted, node, "".join(lines[start:end]).rstrip() + "\n")


def _around(part: Part, line: int) -> Part:
    """Shorten a long caller to the lines around its call."""
    lines, at = split_lines(part.source), line - 1 - lines_of(part.node).start
    near = "".join(lines[max(at - _AROUND, 0) : at + _AROUND])
    return replace(part, source=near) if len(lines) > 4 * _AROUND else part


def _is_class(part: Part) -> bool:
    return isinstance(part.node, ast.ClassDef)


def _is_in(part: Part, outer: Part) -> bool:
    return part.path == outer.path and part.dotted.startswith(f"{outer.dotted}.")


def _is_setup(part: Part, outer: Part) -> bool:
    return part.name == "__init__" and _is_in(part, outer)


def _is_on_self(node: ast.AST) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("self", "cls")


def _stored(setup: ast.stmt, attributes: Collection[str]) -> Iterator[ast.expr]:
    for node in ast.walk(setup):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if any(_is_on_self(target) and target.attr in attributes for target in targets):
                yield node.value


def _names(*nodes: ast.expr) -> set[str]:
    return set(re.findall(r"\w+", " ".join(map(ast.unparse, nodes))))


def _aliases(text: str) -> Iterable[tuple[str, str]]:
    return re.findall(r"(\w+) as (\w+)", text)


def _imported(text: str) -> set[str]:
    lists = re.findall(r"^\s*(?:from \S+ )?import (\([^)]*|.*)", text, re.MULTILINE)
    return set(re.findall(r"\w+", " ".join(lists)))
