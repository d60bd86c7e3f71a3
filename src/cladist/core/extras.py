"""What to say when an optional part is not installed."""

import json
import shlex
import sys
from importlib.metadata import Distribution, distribution
from urllib.parse import unquote, urlsplit

from cladist.core.errors import InputError


def missing_extra(extra: str, needed_by: str) -> InputError:
    command = shlex.join(install_command(distribution("cladist"), extra))
    return InputError(f"{needed_by} needs the extra {extra}. Install it with: {command}")


def install_command(ours: Distribution, extra: str) -> list[str]:
    """Add an extra to this Python, from the folder, wheel or commit that Cladist came from."""
    if (ours.read_text("INSTALLER") or "").strip() == "uv":  # its environments have no pip
        install = ["uv", "pip", "install", "--python", sys.executable]
    else:
        install = [sys.executable, "-m", "pip", "install"]
    origin = json.loads(ours.read_text("direct_url.json") or "{}")  # PEP 610
    if not origin:
        return [*install, f"cladist[{extra}]=={ours.version}"]  # met by what is installed
    url = origin["url"]
    if origin.get("dir_info", {}).get("editable"):
        return [*install, "--editable", f"{unquote(urlsplit(url).path)}[{extra}]"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return [*install, f"cladist[{extra}] @ {url}"]
