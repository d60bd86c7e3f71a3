"""Names for what belongs to Cladist, so that a stored task outlives the install that wrote it."""

import sys
from pathlib import Path, PurePosixPath

PYTHON = "cladist:python"

_PACKAGE = Path(__file__).resolve().parents[1]
# A path takes the first symbol that fits it.
_PLACES = {
    "cladist:problems": _PACKAGE / "problems",
    "cladist:shims": _PACKAGE / "compat" / "adapters" / "shims",
    "cladist:adapters/cladist_repository.py": _PACKAGE / "tasks/adapters/cladist_repository.py",
    "cladist:adapters": _PACKAGE / "compat" / "adapters",
}


def to_symbol(path: str | Path) -> str:
    """Return the symbol of a path into this install, and any other path as it is."""
    for symbol, place in _PLACES.items():
        if Path(path).is_relative_to(place):
            return str(PurePosixPath(symbol, Path(path).relative_to(place)))
    return str(path)


def resolve(name: str) -> str:
    """Return the path in this install that a symbol stands for, and any other name as it is."""
    if name == PYTHON:
        return sys.executable
    for symbol, place in _PLACES.items():
        if PurePosixPath(name).is_relative_to(symbol):
            return str(place / PurePosixPath(name).relative_to(symbol))
    return name
