"""The smallest commands: engines, completion and the version."""

import os
from pathlib import Path
from typing import Literal, cast, get_args

from cyclopts import App

from cladist.cli import output
from cladist.cli.sources import connect
from cladist.core.errors import InputError

Shell = Literal["bash", "zsh", "fish"]

engine = App(name="engine", help="List a server's engines.")
completion = App(name="completion", help="Complete commands and flags in a shell.")


@engine.command(name="list")
def list_engines() -> None:
    """List a server's engines. Any other id works as well."""
    with connect() as server:
        found = server.api("GET", f"{server.target.collection_name}/engines")["engines"]
    rows = [(each["name"].rpartition("/")[2], each["displayName"]) for each in found]
    output.result(found, lambda: output.table(("ID", "NAME"), rows))


@completion.command
def show(shell: Shell | None = None, /) -> None:
    """Print the completion script."""
    from cladist.cli.main import app

    output.exact("script", app.generate_completion(shell=shell or _own_shell()))


@completion.command
def install(shell: Shell | None = None, /) -> None:
    """Write the completion script to where the shell looks for it."""
    from cladist.cli.main import app

    path = app.install_completion(shell=shell or _own_shell())
    output.result({"output": str(path)}, f"Wrote {path}. It works in each new shell.")


def _own_shell() -> Shell:
    name = Path(os.environ.get("SHELL", "")).name
    if name not in get_args(Shell):
        raise InputError(f"Name the shell: {', '.join(get_args(Shell))}.")
    return cast(Shell, name)


def version() -> None:
    """Print the version."""
    from importlib.metadata import version

    output.result({"version": (number := version("cladist"))}, f"ae {number}")
