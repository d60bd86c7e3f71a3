"""Which of a repository's files are its own code, and which libraries it already relies on."""

import re
from collections.abc import Collection
from pathlib import Path

from cladist.source.blocks import has_marker
from cladist.source.editable import is_source

_LARGEST = 2**20
_IMPORT = re.compile(r"^\s*(?:from (\w+)[\w.]* import|import ([\w., ]+))", re.MULTILINE)
_DECLARING = re.compile(r"requirements\.txt|pyproject\.toml|setup\.(py|cfg)|environment\.ya?ml")
_DECLARED = re.compile(
    r"^dependencies\s*=\s*\[.*?\]\s*$|install_requires\s*=\s*\[.*?\]"
    r"|install_requires\s*=\s*\n(?:[ \t][^\n]*\n)*|\[tool\.poetry\.dependencies\].*?(?=^\[|\Z)",
    re.MULTILINE | re.DOTALL,
)


def _text(path: Path) -> str | None:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST:
        return None
    try:
        return path.read_bytes().decode()
    except (OSError, UnicodeError):
        return None


def sources_among(root: Path, files: Collection[str], scripts: Collection[str]) -> list[str]:
    """Return the code that may change. ``scripts`` are the files that the commands name."""
    names = (name for name in sorted(files) if is_source(name) and name not in scripts)
    return [it for it in names if (text := _text(root / it)) is not None and not has_marker(text)]


def libraries_of(root: Path, files: Collection[str]) -> list[str]:
    """Return what these files import in Python, and what they declare as needed."""
    names = set()
    for name in files:
        if name.endswith((".py", ".pyx")):
            for first, several in _IMPORT.findall(_text(root / name) or ""):
                names |= {first, *re.findall(r"(?:^|,) *(\w+)", several)}
        if _DECLARING.fullmatch(name):
            text = _text(root / name) or ""
            listed = " ".join(_DECLARED.findall(text)) if name.startswith(("py", "setup")) else text
            names |= set(re.findall(r"[a-z]\w+", listed.lower().replace("-", "_")))
    return sorted(names - {""})


def usual_build(root: Path) -> str | None:
    """Return the command that builds a Python package's extensions in place, if it has any."""
    builds = re.search(r"\b(ext_modules|cythonize)\b", _text(root / "setup.py") or "")
    return "python setup.py -q build_ext --inplace" if builds else None
