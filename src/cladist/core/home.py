"""The user's data folder: the default store, their own settings, and the results."""

import os
from pathlib import Path

from platformdirs import user_data_path

from cladist.core.settings import Settings
from cladist.core.toml import read_toml


def home() -> Path:
    named = os.environ.get("CLADIST_HOME")
    return Path(named).expanduser().absolute() if named else user_data_path("cladist")


def store_location(named: str | None = None) -> str:
    return named or os.environ.get("CLADIST_STORE") or str(home() / "cladist.db")


def trees_folder() -> Path:
    """Return where the snapshots of repositories are, each alone in a folder."""
    return home().resolve() / "trees"


def function_tasks_folder() -> Path:
    """Return where the tasks that were made of Python functions are, each in a folder."""
    return home().resolve() / "tasks"


def user_settings() -> Settings:
    """Return the settings that apply to every task."""
    path = home() / "settings.toml"
    return Settings().updated(read_toml(path), str(path)) if path.exists() else Settings()
