"""Evolve programs with language models, and verify the gain.

The names in ``__all__`` are the public Python interface. Everything else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cladist.core.errors import CladistError, EditError
    from cladist.evaluate.child.candidate import Candidate, Invalid
    from cladist.experiment import evolve, evolve_async, resume, resume_async
    from cladist.runner.result import Result
    from cladist.source.edits import apply_reply

__all__ = [
    "Candidate",
    "CladistError",
    "EditError",
    "Invalid",
    "Result",
    "apply_reply",
    "evolve",
    "evolve_async",
    "resume",
    "resume_async",
]

# Loaded on first use, so that `ae --help` and evaluators do not pay for the whole package.
_HOMES = {
    "Candidate": "cladist.evaluate.child.candidate",
    "CladistError": "cladist.core.errors",
    "EditError": "cladist.core.errors",
    "Invalid": "cladist.evaluate.child.candidate",
    "Result": "cladist.runner.result",
    "apply_reply": "cladist.source.edits",
    "evolve": "cladist.experiment",
    "evolve_async": "cladist.experiment",
    "resume": "cladist.experiment",
    "resume_async": "cladist.experiment",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'cladist' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
