"""Runs in the candidate's process, and keeps the moving of data apart from the timed call."""

from gc import collect  # bound before the candidate could replace them
from pickle import loads

_SCALARS = {int, float, complex, bool, str, bytes, type(None)}
_CONTAINERS = {list, tuple, set, frozenset}
_LIBRARIES = ("numpy", "scipy", "pandas", "fractions", "decimal", "collections")


class Driver:
    def __init__(self, solver):
        self._solver, self._problem, self._answer = solver, None, None

    def load(self, data):
        self._problem, self._answer = loads(data), None
        collect()

    def solve(self):
        self._answer = self._solver.solve(self._problem)

    def answer(self):
        _require_plain([self._answer])
        return self._answer


def _require_plain(items):
    """A subclass could put its work off until the answer is read."""
    for item in items if not _SCALARS.issuperset(map(type, items)) else ():
        kind = type(item)
        if kind is dict:
            _require_plain(item.values())
        elif kind in _CONTAINERS:
            _require_plain(item)
        elif kind not in _SCALARS and not kind.__module__.startswith(_LIBRARIES):
            raise TypeError(f"The answer holds a {kind.__name__}, which is no plain value.")
