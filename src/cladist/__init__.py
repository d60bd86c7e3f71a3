"""Evolve programs with language models, and verify the gain.

The names in ``__all__`` are the public Python interface. Everything else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cladist.core.errors import CladistError, EditError, ExperimentEnded
    from cladist.evaluate.child.candidate import Candidate, Invalid
    from cladist.experiment.ask_tell import AsyncOpenExperiment, Trial, open_experiment_async
    from cladist.experiment.blocking import OpenExperiment, open_experiment
    from cladist.experiment.evolve import evolve, evolve_async, resume, resume_async
    from cladist.experiment.outcomes import TrialOutcome
    from cladist.runner.result import Result
    from cladist.source.edits import apply_reply

__all__ = [
    "AsyncOpenExperiment",
    "Candidate",
    "CladistError",
    "EditError",
    "ExperimentEnded",
    "Invalid",
    "OpenExperiment",
    "Result",
    "Trial",
    "TrialOutcome",
    "apply_reply",
    "evolve",
    "evolve_async",
    "open_experiment",
    "open_experiment_async",
    "resume",
    "resume_async",
]

# Loaded on first use, so that `ae --help` and evaluators do not pay for the whole package.
_HOMES = {
    "AsyncOpenExperiment": "cladist.experiment.ask_tell",
    "Trial": "cladist.experiment.ask_tell",
    "open_experiment_async": "cladist.experiment.ask_tell",
    "OpenExperiment": "cladist.experiment.blocking",
    "open_experiment": "cladist.experiment.blocking",
    "TrialOutcome": "cladist.experiment.outcomes",
    "ExperimentEnded": "cladist.core.errors",
    "Candidate": "cladist.evaluate.child.candidate",
    "CladistError": "cladist.core.errors",
    "EditError": "cladist.core.errors",
    "Invalid": "cladist.evaluate.child.candidate",
    "Result": "cladist.runner.result",
    "apply_reply": "cladist.source.edits",
    "evolve": "cladist.experiment.evolve",
    "evolve_async": "cladist.experiment.evolve",
    "resume": "cladist.experiment.evolve",
    "resume_async": "cladist.experiment.evolve",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'cladist' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
