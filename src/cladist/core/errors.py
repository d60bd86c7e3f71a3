"""The errors that we expect. Each message says what happened and what to do."""

from typing import Literal

EditReason = Literal[
    "ambiguous",
    "bad_markers",
    "no_change",
    "no_edit",
    "not_found",
    "outside_block",
    "truncated",
    "unknown_file",
]


class CladistError(Exception):
    """An expected error: shown to the user as its message, with no traceback."""

    exit_code = 1
    status: int | None = None
    """The HTTP status, if it was a server that refused."""


class InputError(CladistError):
    """A wrong path, flag, marker or setting."""

    exit_code = 2


class NotFound(InputError):
    """No such experiment or program."""


class AlreadyExists(InputError):
    """The name is taken."""


class WrongState(InputError):
    """The experiment or program is not in a state that allows this."""


class StaleLease(WrongState):
    """The lock token is not the job's current one."""


class StoreError(CladistError):
    """The database cannot be read or written. What it has committed is safe."""


class StoreAway(StoreError):
    """The database is locked or cannot be reached, which waiting may cure."""


class EditError(CladistError):
    """A reply that cannot be applied. ``reason`` is a label; the message explains it."""

    def __init__(self, reason: EditReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class ModelRefused(CladistError):
    """A fault that waiting cannot cure, such as a refused key or an unknown model."""


class PromptTooLong(ModelRefused):
    """The prompt does not fit in the model's context."""


class ToolsRefused(ModelRefused):
    """The model or its server does not take tool calls."""

    def __init__(self, message: str, said: str = "") -> None:
        super().__init__(message)
        self.said = said
        """The server's own words."""


class ModelOutage(CladistError):
    """The provider kept failing until the retries ran out, or until the run began to stop."""


class OutOfCalls(CladistError):
    """The budget allows no further model call."""


class ExperimentEnded(CladistError):
    """The experiment takes no further trial: a limit is reached, or it has been stopped."""


class EvaluatorFault(CladistError):
    """The task or the machine cannot judge programs now, through no fault of a candidate."""


class MachineLost(CladistError):
    """The machine that was evaluating a job went away."""
