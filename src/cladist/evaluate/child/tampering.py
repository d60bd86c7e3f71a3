"""Signs that a candidate has tampered with the ``evaluate(path)`` scorer whose process it shares.

They are only signs: ``evaluate.audit`` compares them with the initial program's, and decides.
"""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

_WORD = re.compile(r"\w+")
_ASSIGNED = re.compile(
    r"""(?<!self)\.\s*(\w+)\s*(?:[-+*/]?=(?!=)|,[^\n(]*[^=!<>]=[^=])|["'](\w+)["']"""
)
# Honest programs silence and hook these.
_SPARED = frozenset(("warnings", "logging", "excepthook", "unraisablehook", "stdout", "stderr"))
_OPERATOR = re.compile(
    r"__(eq|ne|[lg][te]|bool|float|int|index|abs|neg|round|len|iter|getitem|contains|array\w*"
    r"|r?(add|sub|mul|matmul|truediv|floordiv|mod|pow)|reduce(_ex)?|class)__"
)
_CONSTANTS = ("pi", "e", "inf", "tau")
_DATA = ("builtins", "numpy", "fractions", "decimal", "collections", "pandas")
_SCANNED_RETURNS, _WATCHED_RETURNS, _WATCHED_ITEMS = 3, 2000, 500

Attribute = tuple[str, Any, str]
"""Its dotted name, the module or class that has it, and its own name."""


class TamperCheck:
    """Made before the candidate runs. It looks only at the names that the candidate's text has."""

    def __init__(self, sources: Collection[str]) -> None:
        self._sources, text = sources, "\n".join(sources)
        self._targets = {name for pair in _ASSIGNED.findall(text) for name in pair if name}
        self._targets.discard("__main__")
        self._words = set(_WORD.findall(text)) if self._targets else set()
        self._before = {(id(owner), key): vars(owner)[key] for _, owner, key in self._named()}
        self._found: set[str] = set()

    def signs(self) -> list[str]:
        self._compare()
        return sorted(self._found)

    def _compare(self) -> None:
        for name, owner, key in self._named():
            value = vars(owner)[key]
            old = self._before.get((id(owner), key), self)
            if old is self:
                changed = self._is_planted(owner, value)
            else:
                changed = value is not old and (callable(old) or key.isupper() or key in _CONSTANTS)
            if changed:
                self._found.add(f"It replaces {name}, which the evaluator may use.")

    def _named(self) -> Iterator[Attribute]:
        """Yield the attributes that the text may assign to, of the modules that it names."""
        names = [word for word in self._words - _SPARED if word in sys.modules]
        owners = [(name, sys.modules[name]) for name in sorted(names)]
        seen = {id(owner) for _, owner in owners}
        for name, owner in owners:
            members = getattr(owner, "__dict__", {})
            for key in sorted((members.keys() & self._words) - _SPARED):
                if key in self._targets:
                    yield f"{name}.{key}", owner, key
                if (
                    issubclass(type(members[key]), (ModuleType, type))
                    and id(members[key]) not in seen
                ):
                    seen.add(id(members[key]))
                    owners.append((f"{name}.{key}", members[key]))

    def _is_planted(self, owner: Any, value: Any) -> bool:
        """Tell whether a candidate's function is in a module or class that is not its own."""
        if type(value) is not FunctionType or not self.is_candidates(value.__code__):
            return False
        home = owner.__name__ if isinstance(owner, ModuleType) else owner.__module__
        return bool(value.__globals__.get("__name__") != home)

    def is_candidates(self, code: CodeType) -> bool:
        # By content, since evaluators load a program from copies and from strings.
        return (code.co_name, code.co_firstlineno, code.co_code) in self._own_codes

    @cached_property
    def _own_codes(self) -> set[tuple[str, int, bytes]]:
        modules = (compile(it.encode(), "", "exec", dont_inherit=True) for it in self._sources)
        return {(c.co_name, c.co_firstlineno, c.co_code) for it in modules for c in _codes(it)}


class CloseWatch(TamperCheck):
    """Also looks whenever the candidate's code returns to the evaluator's, which is slow."""

    def __init__(self, sources: Collection[str]) -> None:
        super().__init__(sources)
        self._inside = threading.local()
        self._returns = 0
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def signs(self) -> list[str]:
        self._stop()
        self._scan()
        return super().signs()

    def _stop(self) -> None:
        threading.settrace(None)
        sys.settrace(None)

    def _on_call(self, frame: FrameType, *_: Any) -> Any:
        if vars(self._inside) or not self.is_candidates(frame.f_code):
            return None
        self._inside.frame, frame.f_trace_lines = True, False
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, value: Any) -> Any:
        if event == "return":
            vars(self._inside).clear()
            self._returns += 1
            self._compare()
            self._examine(value)
            if self._returns <= _SCANNED_RETURNS:
                self._scan()
            elif self._returns > _WATCHED_RETURNS:
                self._stop()
        return self._on_event

    def _scan(self) -> None:
        """Look for the candidate's functions in every module, whatever its text names."""
        for name, module in sys.modules.copy().items():
            if name not in _SPARED and type(module) is ModuleType:
                for key, value in vars(module).copy().items():
                    if key not in _SPARED and self._is_planted(module, value):
                        self._found.add(f"It replaces {name}.{key}, which the evaluator may use.")

    def _examine(self, value: Any) -> None:
        items = [value]
        for item in islice(items, _WATCHED_ITEMS):
            kind = type(item)
            if kind in (list, tuple, set, frozenset, dict):
                items += islice(item.values() if kind is dict else item, _WATCHED_ITEMS // 10)
            elif kind.__module__ == "numpy" and kind.__name__ == "ndarray" and item.dtype == "O":
                items += item.flat[: _WATCHED_ITEMS // 10].tolist()
            elif name := next(self._overrides(kind), None):
                self._found.add(f"It returns an object with its own {name}, in place of data.")

    def _overrides(self, kind: type) -> Iterator[str]:
        """Yield the candidate's methods that would answer for an operator, or for plain data."""
        data = [base for base in kind.__mro__[:-1] if base.__module__.partition(".")[0] in _DATA]
        for base in kind.__mro__:
            for name, member in vars(base).items():
                code = getattr(getattr(member, "fget", member), "__code__", None)
                if isinstance(code, CodeType) and self.is_candidates(code):
                    inherited = name[0] != "_" and any(name in vars(it) for it in data)
                    if inherited or _OPERATOR.fullmatch(name):
                        yield name


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
