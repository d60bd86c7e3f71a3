"""What Google's own clients need to talk to this server."""

import json
import shlex
from contextlib import suppress
from pathlib import Path

import certifi

from cladist.server.slow_models import ADVICE
from cladist.server.tls import Identity, write_private
from cladist.store.tokens import new_secret

_CREDENTIALS = "google-credentials.json"
_PROJECT = "123456"  # for any project that is not a number, Google's ae runs gcloud


def kept_token(folder: Path) -> str:
    """Return the token of the last start, so that running clients ride out a restart."""
    path = folder / "google-token"
    with suppress(FileNotFoundError):
        if token := path.read_text().strip():
            return token
    token = new_secret()
    write_private(path, token.encode())
    return token


def set_up(folder: Path, url: str, token: str, identity: Identity) -> dict[str, str]:
    """Write the credentials and the certificates to trust, and return the clients' variables."""
    # This type never needs a refresh, so google-auth contacts nobody.
    credentials = {
        "type": "external_account_authorized_user",
        "token": token,
        "expiry": "2999-01-01T00:00:00Z",
        "token_url": f"{url}/token",
    }
    write_private(folder / _CREDENTIALS, json.dumps(credentials, indent=2).encode())
    bundle = folder / "ca-bundle.pem"  # it replaces the public roots, so it holds them too
    bundle.write_bytes(
        Path(certifi.where()).read_bytes() + b"\n" + identity.certificate.read_bytes()
    )
    return {
        "GOOGLE_APPLICATION_CREDENTIALS": str(folder / _CREDENTIALS),
        "REQUESTS_CA_BUNDLE": str(bundle),
        "HTTPLIB2_CA_CERTS": str(bundle),
        "BASE_URL": url.removeprefix("https://"),
        "PROJECT_ID": _PROJECT,
        "LOCATION": "global",
        "GE_APP_ID": "default",
    }


def lines_to_paste(url: str, variables: dict[str, str]) -> list[str]:
    return [
        "# For Google's clients, paste these lines into their shell:",
        *(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
        "# Google's own ae command also needs this, once:",
        f"# ae config --project={_PROJECT} --engine=default --base-url={url}",
        f"# {ADVICE}",
    ]
