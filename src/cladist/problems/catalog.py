"""Where the built-in problems are."""

from difflib import get_close_matches
from pathlib import Path

ROOT = Path(__file__).parent
"""The problems' evaluators import ``verifiers`` from here."""


def names() -> list[str]:
    """Return the built-in problems' names, in alphabetical order."""
    return sorted(settings.parent.name for settings in ROOT.glob("*/cladist.toml"))


def folder(name: str) -> Path:
    """Return a built-in problem's task folder, or raise LookupError with the cure."""
    known = names()
    if name in known:
        return ROOT / name
    close = get_close_matches(name.lower(), known, n=1)
    cure = f"Did you mean {close[0]}?" if close else "`ae problems list` names them all."
    raise LookupError(f"There is no built-in problem {name!r}. {cure}")
