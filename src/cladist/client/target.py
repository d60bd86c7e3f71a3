"""Which server a command works with, and which token that server may be sent."""

import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from cladist.client.profiles import Profile, Profiles, read_profiles
from cladist.core.access import is_loopback
from cladist.core.errors import InputError

NO_SERVER = "none"

_DOTENV_LINE = re.compile(r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*["']?([^\s"'#]+)""", re.M)
_DOTENV_KEYS = {
    "PROJECT_ID": "project",
    "LOCATION": "location",
    "COLLECTION": "collection",
    "ENGINE": "engine",
    "SESSION": "session",
    "MODEL": "model",
    "BASE_URL": "server",
}


def server_url(text: str) -> str | None:
    """Return a server's URL in one spelling, or None for this machine's store."""
    text = text.strip()
    if text.lower() in ("", NO_SERVER):
        return None
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"https://{text}")
        plain = text.isprintable() and not re.search(r"[@?#\s\\]", text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and plain:
            path = url.path.rstrip("/").removesuffix("/v1alpha")
            return f"{url.scheme}://{url.netloc.lower()}{path}"
    # The text is not repeated, since it may hold a password.
    raise InputError(
        "Write the server as in http://127.0.0.1:8080 or https://HOST, with no password or query. "
        "A token goes in CLADIST_TOKEN."
    )


def resolve(flags: Mapping[str, str | None], notify: Callable[[str], None]) -> Profile:
    """Lay ``./.env``, the variables and the flags over the active profile."""
    profiles = read_profiles()
    profile = profiles.saved.get(profiles.active, Profile())
    given = {name: value for name, value in flags.items() if value is not None}
    # Other programs have a .env too, and without a project it cannot be meant for this one.
    dotenv = _read_dotenv()
    dotenv = dotenv if "project" in given | dotenv or profile.project else {}

    variable = os.environ.get("CLADIST_SERVER") or None
    named = given.get("server", variable)
    chosen = profile.server if named is None else server_url(named)
    server = chosen
    if named is None and "server" in dotenv:
        server = _trusted(dotenv["server"], profiles, notify) or chosen

    own = next((it for it in (profile, *profiles.saved.values()) if it.server == server), Profile())
    token = None
    if server:
        tokens_server = server_url(variable) if variable else chosen
        token = os.environ.get("CLADIST_TOKEN") if server == tokens_server else None
        token = token or own.token or _google_token(server)
    ca_file = os.environ.get("CLADIST_CA_FILE") or own.ca_file
    access = {
        "server": server,
        "token": token,
        "ca_file": ca_file or os.environ.get("REQUESTS_CA_BUNDLE") or None,
    }
    return profile.model_copy(update=dotenv | given | access)


def _read_dotenv() -> dict[str, str]:
    with suppress(OSError):  # none, or a virtual environment of that name
        text = Path(".env").read_text(encoding="utf-8-sig", errors="replace")
        found = _DOTENV_LINE.findall(text)
        return {_DOTENV_KEYS[name]: value for name, value in found if name in _DOTENV_KEYS}
    return {}


def _trusted(text: str, profiles: Profiles, notify: Callable[[str], None]) -> str | None:
    """A folder that came from anywhere must not choose where the user's code goes."""
    with suppress(InputError):
        server = server_url(text)
        host = urlsplit(server or "").hostname or ""
        if is_loopback(host) or any(it.server == server for it in profiles.saved.values()):
            return server
        if server and not host.endswith(".googleapis.com"):
            notify(f"BASE_URL in ./.env is ignored. To use it: ae config --server {server}")
    return None


def _google_token(server: str) -> str | None:
    """Return the token that ``ae serve --google-clients`` wrote, if that was for this server."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        found = json.loads(Path(os.environ["GOOGLE_APPLICATION_CREDENTIALS"]).read_bytes())
        if found["token_url"] == f"{server}/token":
            return str(found["token"])
    return None
