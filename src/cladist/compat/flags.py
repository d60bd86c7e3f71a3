"""The flags that only Google's ``ae`` takes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from cladist.core.errors import InputError

ON_A_SERVER = Group("With a server, as in Google's ae", sort_key=1)

Score = Annotated[float, Parameter(help="Higher is better.", allow_leading_hyphen=True)]
Backend = Annotated[str, Parameter(show=False)]
Parent = Annotated[str | None, Parameter(help="The experiment, where PROGRAM is only a number.")]


@Parameter(name="*", show=False)
@dataclass(frozen=True, kw_only=True)
class ListFlags:
    """Accepted and not needed: a listing is always whole, and always fresh."""

    page_size: int = 0
    cached: Annotated[bool, Parameter(alias="-c")] = False


@Parameter(name="*", group=Group("A script in Google's format, in place of TASK", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class ScriptFlags:
    evaluator: Annotated[Path | None, Parameter(help="The script.")] = None
    program: Annotated[
        Path | None, Parameter(name=("--program-file", "--program-dir"), help="The program.")
    ] = None
    program_name: Annotated[str | None, Parameter(help="A stored program.")] = None
    experiment: Annotated[str | None, Parameter(show=False)] = None
    backend: Backend = "local"
    work_dir: Annotated[Path | None, Parameter(show=False)] = None


def check_backend(backend: str) -> None:
    if backend != "local":
        raise InputError(
            "The only --backend is local, where candidates run in a sandbox. For a container, "
            "add --set sandbox.tier=container --set sandbox.image=IMAGE."
        )


def program_reference(program: str, experiment: str | None) -> str:
    return f"{experiment}-{program}" if experiment and program.isdecimal() else program
