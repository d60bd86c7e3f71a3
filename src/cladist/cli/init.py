"""``ae init``."""

import shlex
from pathlib import Path
from typing import Literal

from cladist.cli import output
from cladist.tasks.template import write_template


def init(
    folder: Path,
    /,
    *,
    template: Literal["solution", "constructor", "search", "co-evolution"] = "constructor",
) -> None:
    """Write a new task that runs as it is. No file is overwritten.

    Parameters
    ----------
    folder
        Where to write it.
    template
        What evolves: the solution as text, a function that constructs it, a search with a time
        budget, or a search that is handed the best solution so far.
    """
    names = [path.name for path in write_template(template, folder)]
    # A bare name could be taken for a flag.
    where = shlex.quote(f"./{folder}" if str(folder).startswith("-") else str(folder))
    output.result(
        {"folder": str(folder.resolve()), "template": template, "files": names},
        f"Wrote {', '.join(names)} to {folder}.\nRun it with: ae run {where}",
    )
