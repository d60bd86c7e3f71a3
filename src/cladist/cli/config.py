"""``ae config``."""

import getpass
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from cladist.cli import output
from cladist.cli.context import context
from cladist.cli.sources import connect, is_remote, target
from cladist.client.bodies import model_list
from cladist.client.profiles import Profile, Profiles, read_profiles, write_profiles
from cladist.client.target import server_url
from cladist.core.access import project_of
from cladist.core.errors import InputError, NotFound

app = App(name="config", help="Save the server to work with, in a profile.")

_UNSET = "(not set)"


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ProfileFlags:
    base_url: Annotated[str | None, Parameter(show=False)] = None
    token: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """The server's token. With -, it is read from the standard input."""
    ca_file: Path | None = None
    """The server's certificate, or its private authority's."""
    collection: str | None = None
    engine: str | None = None
    session: str | None = None
    """With the collection and the engine, it only groups experiments."""
    models: list[str] | None = None
    """The server's models for new experiments: NAME or name=NAME,weight=W. May be repeated."""
    model: Annotated[str | None, Parameter(show=False)] = None


@app.default
def save(
    *,
    name: Annotated[str | None, Parameter(help="The profile (default: the active one).")] = None,
    flags: ProfileFlags = ProfileFlags(),
) -> None:
    """Save --server, --project, --location and the flags below. With none, show the settings."""
    changes = _changes(flags)
    if not changes and name is None:
        show()
        return
    profiles = read_profiles()
    name = name or profiles.active
    old = profiles.saved.get(name, Profile())
    if changes.get("server", old.server) != old.server:
        changes = {"token": None, "ca_file": None} | changes  # they were the old server's
    profile = Profile.model_validate(old.model_dump() | changes)
    if profile.token and not profile.server:
        raise InputError("A token belongs to one server. Add --server URL.")
    write_profiles(Profiles(active=profiles.active, saved=profiles.saved | {name: profile}))
    use = f" To use it: ae config switch {name}" * (name != profiles.active)
    output.result(_shown(name, profile), f"Saved the profile {name}.{use}")


@app.command
def show() -> None:
    """Show the settings in effect, from flags, variables, ./.env and the profile."""
    found = _shown(read_profiles().active, target())
    output.result(found, "\n".join(f"{name:14}{value}" for name, value in found.items()))


@app.command(name="list")
def list_profiles() -> None:
    """List the profiles."""
    profiles = read_profiles()
    found = [{"name": name, "active": name == profiles.active} for name in profiles.saved]
    rows = [
        (name, "yes" * (name == profiles.active), profile.server or "none")
        for name, profile in profiles.saved.items()
    ]
    empty = "No profiles yet. Save one with: ae config --server URL"
    output.result(found, lambda: output.table(("NAME", "ACTIVE", "SERVER"), rows, empty))


@app.command
def switch(name: str, /) -> None:
    """Make a profile the active one."""
    saved = read_profiles().saved
    if name not in saved and name != Profiles().active:
        raise NotFound(f"There is no profile {name}. See: ae config list")
    write_profiles(Profiles(active=name, saved=saved))
    output.result({"name": name, "active": True}, f"The active profile is {name}.")


@app.command
def test() -> None:
    """Check that the server answers, and takes the token for the project."""
    with connect() as server:
        server.api("GET", f"{server.target.collection_name}/engines")
    output.result({"success": True, "server": server.url}, f"Connected to {server.url}.")


@app.command
def discover() -> None:
    """List the projects in which the token sees experiments."""
    names = []
    if is_remote():
        with connect() as server:
            found = server.request("GET", "/catalog/experiments")
        names = sorted({project_of(each["name"]) for each in found})
    value = {
        "gcloud_found": False,
        "gcloud_path": None,
        "project": target(quiet=True).project,
        "projects": [{"projectId": name, "name": name} for name in names],
    }
    output.result(value, "\n".join(names) or "No projects yet. Any name makes one.")


def _changes(flags: ProfileFlags) -> dict[str, Any]:
    given = vars(flags) | {"project": context.project, "location": context.location}
    changes = {name: value for name, value in given.items() if value is not None}
    if (server := changes.pop("base_url", context.server)) is not None:
        changes["server"] = server_url(server)
    if flags.token == "-":
        changes["token"] = _read_token()
    if flags.ca_file:
        changes["ca_file"] = str(flags.ca_file.absolute())
    model_list(flags.models or [])
    return changes


def _read_token() -> str:
    """Take the first line that is not blank. The command that fed a pipe may have failed."""
    lines = [getpass.getpass("Token: ")] if sys.stdin.isatty() else sys.stdin
    for line in lines:
        if token := line.removeprefix("\ufeff").strip():
            return token
    raise InputError("No token came from the standard input, so nothing was saved.")


def _shown(name: str, profile: Profile) -> dict[str, str]:
    return {
        "Profile": name,
        "Project": profile.project or "default",
        "Location": profile.location,
        "Collection": profile.collection,
        "Engine": profile.engine,
        "Session": profile.session,
        "Model": profile.model or _UNSET,
        "Models": ", ".join(profile.models) or _UNSET,
        "Base URL": profile.server or _UNSET,
        "Token": "(set)" if profile.token else _UNSET,
        "CA File": profile.ca_file or _UNSET,
    }
