"""``ae mcp`` and ``ae skills``, with which a user's own agent works."""

import asyncio
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from cladist.cli import output
from cladist.cli.context import context
from cladist.cli.sources import open_store
from cladist.core.errors import InputError
from cladist.core.home import store_location

skills = App(name="skills", help="Install the skill that teaches a coding agent to use Cladist.")
_FOLDERS = (Path(".agents/skills"), Path(".claude/skills"))


def mcp() -> None:
    """Serve Cladist's tools to a coding agent, over standard input and output."""
    from cladist.mcp.tools import serve

    with open_store() as store:
        asyncio.run(serve(store, store_location(context.store)))


@skills.command
def install(
    folder: Annotated[
        Path | None,
        Parameter(help="A folder of skills. By default, .agents and .claude."),
    ] = None,
    /,
    *,
    force: Annotated[bool, Parameter(help="Replace a skill of that name that differs.")] = False,
) -> None:
    """Write the skill, as FOLDER/cladist/SKILL.md."""
    text = (files("cladist.mcp") / "SKILL.md").read_bytes()
    paths = [each / "cladist" / "SKILL.md" for each in ([folder] if folder else _FOLDERS)]
    for path in paths:
        if path.exists() and path.read_bytes() != text and not force:
            raise InputError(f"{path} exists, and differs from the skill. To replace it: --force")
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
    written = list(map(str, paths))
    output.result({"output": written}, f"Wrote {' and '.join(written)}.")
