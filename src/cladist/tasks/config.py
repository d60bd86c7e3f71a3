"""A task's ``cladist.toml``, and the paths in settings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cladist.core.settings import Settings
from cladist.core.toml import parse_toml
from cladist.tasks.files import find, read_text


def with_config(settings: Settings, root: Path) -> Settings:
    """Lay the folder's ``cladist.toml``, if it has one, over the settings."""
    path = find(root, "cladist.toml")
    if path is None:
        return settings
    table = parse_toml(read_text(root, path), path)
    settings = with_changes(settings, table, str(path), root)
    named = table.get("prompt", {}).get("templates", {})
    templates = {name: read_text(root, file) for name, file in named.items()}
    return settings.updated({"prompt": {"templates": templates}}, str(path)) if named else settings


def with_options(settings: Settings, options: Mapping[str, Any]) -> Settings:
    """Lay the command line's or the caller's options over the settings."""
    return with_changes(settings, options, "the options", Path.cwd())


def with_changes(settings: Settings, changes: Mapping[str, Any], source: str, at: Path) -> Settings:
    """Lay changes over the settings, and make their paths absolute from the folder ``at``."""
    settings = settings.updated(changes, source)

    def absolute(path: str) -> str:
        # Links stay: a virtual environment's Python is one.
        return os.path.normpath(at / os.path.expanduser(path))  # noqa: PTH111

    paths: dict[str, Any] = {}
    if "/" in (python := settings.evaluation.python or ""):
        paths["evaluation"] = {"python": absolute(python)}
    for access in ("read", "write"):
        if named := getattr(settings.sandbox, access):
            paths.setdefault("sandbox", {})[access] = [absolute(path) for path in named]
    return settings.updated(paths, source)
