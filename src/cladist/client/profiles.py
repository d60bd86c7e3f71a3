"""Saved settings for working with a server."""

import tempfile
from pathlib import Path

from pydantic import ValidationError

from cladist.core.errors import InputError
from cladist.core.home import home
from cladist.core.settings.base import Section


class Profile(Section):
    server: str | None = None
    token: str | None = None
    """It belongs to ``server``, and goes to no other."""
    ca_file: str | None = None
    project: str | None = None
    location: str = "global"
    collection: str = "default_collection"
    engine: str = "default"
    session: str = "default"
    models: tuple[str, ...] = ()
    model: str | None = None
    """One model or one of Google's presets. ``models`` comes first."""

    @property
    def collection_name(self) -> str:
        project = self.project or "default"
        return f"projects/{project}/locations/{self.location}/collections/{self.collection}"

    @property
    def session_name(self) -> str:
        # The other two are how Google's command says "any session".
        session = "default" if self.session in ("-", "[create new]") else self.session
        return f"{self.collection_name}/engines/{self.engine}/sessions/{session}"


class Profiles(Section):
    active: str = "default"
    saved: dict[str, Profile] = {}


def profiles_path() -> Path:
    return home() / "profiles.json"


def read_profiles() -> Profiles:
    path = profiles_path()
    try:
        return Profiles.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return Profiles()
    except (ValidationError, UnicodeError):  # its own message could show a token
        raise InputError(f"{path} is damaged. Delete it, and run ae config again.") from None


def write_profiles(profiles: Profiles) -> None:
    write_secret(profiles_path(), profiles.model_dump_json(indent=2, exclude_defaults=True))


def write_secret(path: Path, text: str) -> None:
    """Replace a file in one step with one that only its owner can read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
    Path(file.name).replace(path)
