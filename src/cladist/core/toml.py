"""Reads the TOML files that users write."""

import re
import tomllib
from pathlib import Path
from typing import Any

from cladist.core.errors import InputError

_PASTED = re.compile("[\xa0\u2018\u2019\u201c\u201d]|```")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return parse_toml(path.read_text(encoding="utf-8-sig"), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    """No line is quoted in an error, since a mistaken one may hold a key."""
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be settings.") from None
    except ValueError as error:
        cure = " If it was pasted from a page, take out no-break spaces, curly quotes and ```."
        pasted = bool(_PASTED.search(text))
        raise InputError(f"{path} is not valid TOML: {error}.{cure * pasted}") from None
