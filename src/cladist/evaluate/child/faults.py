"""How a failure is put into words."""

from __future__ import annotations

import traceback
from pathlib import Path

_OURS = str(Path(__file__).parent)


class Invalid(Exception):
    """Raised by an evaluator for a wrong program. ``credit`` is how near it came, from 0 to 1."""

    def __init__(self, message: str = "The program is invalid.", credit: float = 0.0) -> None:
        super().__init__(message)
        # Full credit is for correct programs, and NaN earns none.
        self.credit = min(float(credit), 1 - 1e-9) if credit > 0 else 0.0


class Failure(Exception):
    """The candidate raised, crashed or was refused."""

    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        self.details = details


class Raised(Failure):
    """An exception of the candidate's, with the name of its nearest built-in class."""

    def __init__(self, message: str, details: str = "", builtin: str = "Exception") -> None:
        super().__init__(message, details)
        self.builtin = builtin


def headline(error: BaseException) -> str:
    if isinstance(error, (Invalid, Failure)):
        return str(error)
    text = str(error)
    if not text and isinstance(error, AssertionError):
        text = traceback.extract_tb(error.__traceback__)[-1].line or ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def trace(error: BaseException, folder: Path) -> str:
    """Return a traceback that quotes the candidate's lines, but never the evaluator's."""
    if isinstance(error, Failure):
        return error.details or str(error)
    notes = getattr(error, "__notes__", [])
    if isinstance(error, Invalid):
        return "\n".join([str(error), *notes])
    lines = []
    for frame in traceback.extract_tb(error.__traceback__):
        if not frame.filename.startswith((_OURS, "<frozen")):
            lines.append(f'File "{frame.filename}", line {frame.lineno}, in {frame.name}')
            if folder in Path(frame.filename).resolve().parents:
                lines[-1] += f"\n    {frame.line}"
    return "\n".join([*list(dict.fromkeys(lines))[-8:], headline(error), *notes])
