"""Where toolchains keep their packages and settings, and what must never come with them."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

GO_BUILDS = ".cache/go-build"
"""Without it, each workspace compiles Go's whole library. Go has to be able to write there."""
# By the usual place in the home folder: a variable that moves it, and the path below its value.
_PACKAGES = {
    ".cargo/registry": ("CARGO_HOME", "registry"),
    ".cargo/git": ("CARGO_HOME", "git"),
    ".m2/repository": ("", ""),
    ".m2/wrapper": ("", ""),
    ".gradle/caches/modules-2": ("GRADLE_USER_HOME", "caches/modules-2"),
    ".gradle/wrapper": ("GRADLE_USER_HOME", "wrapper"),
    "go/pkg/mod": ("GOPATH", "pkg/mod"),
    GO_BUILDS: ("GOCACHE", ""),
    ".npm/_cacache": ("npm_config_cache", "_cacache"),
    ".npm/_npx": ("npm_config_cache", "_npx"),
    ".cache/node/corepack": ("COREPACK_HOME", ""),
    ".cache/uv": ("UV_CACHE_DIR", ""),
    ".local/share/uv/python": ("UV_PYTHON_INSTALL_DIR", ""),
    ".local/share/uv/tools": ("UV_TOOL_DIR", ""),
    ".cache/pypoetry/virtualenvs": ("POETRY_CACHE_DIR", "virtualenvs"),
    ".local/share/pypoetry/venv": ("POETRY_HOME", "venv"),
    ".local/share/pipx/venvs": ("PIPX_HOME", "venvs"),
    ".local/pipx/venvs": ("", ""),
    ".conda/envs": ("", ""),
    ".cmake/packages": ("", ""),
    ".nuget/packages": ("NUGET_PACKAGES", ""),
}
_SETTINGS = {
    ".cargo/config.toml": ("CARGO_HOME", "config.toml"),
    ".cargo/config": ("CARGO_HOME", "config"),
    ".m2/settings.xml": ("", ""),
    ".m2/toolchains.xml": ("", ""),
    ".npmrc": ("", ""),
    ".condarc": ("CONDARC", ""),
    ".conda/environments.txt": ("", ""),
    ".config/go/env": ("GOENV", ""),
    ".config/uv/uv.toml": ("XDG_CONFIG_HOME", "uv/uv.toml"),
    ".config/pypoetry/config.toml": ("XDG_CONFIG_HOME", "pypoetry/config.toml"),
}
MOVED_BY = {variable for variable, _ in (*_PACKAGES.values(), *_SETTINGS.values())} - {""}
"""Commands do not get these variables, since their home folder has it all in the usual place."""
OFFLINE = {
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
    "MAVEN_ARGS": "--offline",
    "npm_config_offline": "true",
    "PIP_NO_INDEX": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this backwards: it builds with what is installed
    "UV_OFFLINE": "1",
}

_SECRET_WORD = r"token|auth|passw|passphrase|secret|credential|key|header"
_SECRET_TEXT = re.compile(
    rf"<(servers|proxies|[\w.-]*(?:{_SECRET_WORD})[\w.-]*)>(?s:.*?)</\1>"
    rf"|^[^<=\n]*(?:{_SECRET_WORD})[^=:\n]*[=:].*$|(?<=://)[^\s/@]+@|(?<=/)t/[\w-]{{20,}}/",
    re.IGNORECASE | re.MULTILINE,
)
_CREDENTIAL_NAME = re.compile(
    r"\.env.*|.*\.(env|pem|key|p12|pfx|jks|kdbx)|id_(rsa|dsa|ecdsa|ed25519).*|\.(netrc|npmrc|pypirc)"
    r"|\.(git|ssh|aws|gnupg|kube|docker|pgpass)|.*(credential|secret|password|service.account).*"
    r"|(.*[_.-])?(token|api.?key)(\.\w+)?",
    re.IGNORECASE,
)


def _locate(table: dict[str, tuple[str, str]]) -> dict[str, Path]:
    places = {
        name: Path(os.environ[variable], below) if os.environ.get(variable) else Path.home() / name
        for name, (variable, below) in table.items()
    }
    return {name: path.resolve() for name, path in places.items() if os.access(path, os.R_OK)}


def package_folders() -> dict[str, str]:
    """Return this user's folders of packages, by their usual place in the home folder."""
    return {name: str(path) for name, path in _locate(_PACKAGES).items() if path.is_dir()}


def settings_files() -> dict[str, str]:
    """Return the text of this user's settings for toolchains, without their credentials."""
    texts = {}
    for name, path in _locate(_SETTINGS).items():
        with suppress(OSError, UnicodeError):
            texts[name] = _SECRET_TEXT.sub("", path.read_text())
    return texts


def is_credential(path: Path, home: Path) -> bool:
    """Tell whether a file is one that no command may be given without the user's word."""
    hidden = home in path.parents and path.relative_to(home).parts[0].startswith(".")
    cached = hidden and path.relative_to(home).parts[0] == ".cache"
    folders = (part for part in path.parts[:-1] if part.startswith(".") or part == "secrets")
    return (hidden and not cached) or any(map(_CREDENTIAL_NAME.fullmatch, [path.name, *folders]))
