"""Leases, results and runs, as Cladist's own workers and commands send them."""

from base64 import urlsafe_b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from cladist.core.errors import InputError
from cladist.core.evaluation import MAX_STAGES, Evaluation, Lease
from cladist.core.settings.base import Section
from cladist.wire.programs import check_path, check_size
from cladist.wire.reading import read_json

MAX_RESULT_BYTES = 256 * 2**20
LONGEST_POLL_S = 30.0
_MAX_NAME = 256


class Body(Section):
    model_config = Section.model_config | {
        "allow_inf_nan": True,
        "val_json_bytes": "base64",
    }

    def plain(self) -> dict[str, Any]:
        """Return the values for ``json``, which takes any text and any float."""
        values: dict[str, Any] = _encoded(self.model_dump(exclude_unset=True))
        return values

    @classmethod
    def read(cls, body: bytes | Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(read_json(body) if isinstance(body, bytes) else body)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{'.'.join(map(str, first['loc'])):.100}: {first['msg']}.") from None


def _encoded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _encoded(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_encoded(each) for each in value]
    if isinstance(value, bytes):
        return urlsafe_b64encode(value).decode()
    return str(value) if isinstance(value, Path) else value


class Wanted(Body):
    count: int = Field(1, ge=1)
    lease_s: float = Field(gt=0, allow_inf_nan=False)
    wait_s: float = Field(0, ge=0, le=LONGEST_POLL_S)
    state: str | None = None
    """The experiment's state as the worker knows it. A change ends the wait too."""


class Granted(Body):
    leases: list[Lease] = []
    state: str
    message: str | None = None
    confirming: bool = False


class Held(Body):
    program: int = Field(ge=0, lt=10**9)
    token: str = Field(max_length=_MAX_NAME)


class Renewal(Held):
    lease_s: float = Field(ge=0, allow_inf_nan=False)
    """Zero gives the job back."""


class Submission(Held):
    evaluation: Evaluation

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        check_evaluation(self.evaluation)
        return self


class Doubted(Body):
    programs: list[int] = Field(max_length=100_000)


def check_evaluation(evaluation: Evaluation) -> None:
    for name in (*evaluation.metrics, *evaluation.instances):
        check_size("A metric's name", name, _MAX_NAME)
    check_files(evaluation.artifacts)
    if not all(abs(each.score) < float("inf") for each in evaluation.constructions):
        raise InputError("A construction's score must be a finite number.")
    times = evaluation.timings_s.values()
    in_range = 0 <= evaluation.passed <= 1 and 0 <= evaluation.stages_left <= MAX_STAGES
    if not (in_range and all(0 <= seconds < float("inf") for seconds in times)):
        raise InputError("An evaluation's passed, stages_left or timings_s is out of range.")


def check_files(files: Mapping[str, object]) -> None:
    for name in files:
        check_path(name)
