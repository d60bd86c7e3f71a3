"""``ae init``."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from cladist.cli import output
from cladist.tasks.template import write_template

_Template = Literal[
    "solution", "constructor", "search", "co-evolution", "construction", "object", "callback"
]
_TEMPLATE_HELP = (
    "What evolves: the solution as text, a function that constructs it, a search with a time "
    "budget, a search that is handed the best solution so far, a search whose best object is the "
    "result, a class whose object the evaluator holds, "
    "or a function that calls one of the evaluator's."
)


def init(
    folder: Annotated[Path, Parameter(help="Where to write it.")],
    /,
    *,
    template: Annotated[
        _Template,
        Parameter(help=_TEMPLATE_HELP),
    ] = "constructor",
) -> None:
    """Write a new task that runs as it is. No file is overwritten."""
    names = [path.name for path in write_template(template, folder)]
    # A bare name could be taken for a flag.
    where = shlex.quote(f"./{folder}" if str(folder).startswith("-") else str(folder))
    output.result(
        {"folder": str(folder.resolve()), "template": template, "files": names},
        f"Wrote {', '.join(names)} to {folder}.\nRun it with: ae run {where}",
    )
