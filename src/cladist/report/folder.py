"""A program and its artifacts as files on disk."""

from collections.abc import Mapping
from pathlib import Path

from cladist.core.errors import InputError

ARTIFACTS = "artifacts"


def contents_of(files: Mapping[str, str], artifacts: Mapping[str, bytes]) -> dict[str, bytes]:
    contents = {path: text.encode(errors="replace") for path, text in files.items()}
    return contents | {f"{ARTIFACTS}/{name}": data for name, data in artifacts.items()}


def write_program(folder: Path, files: Mapping[str, str], artifacts: Mapping[str, bytes]) -> None:
    write_files(folder, contents_of(files, artifacts))


def write_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    root = folder.resolve()
    for name, data in contents.items():
        path = (root / name).resolve()
        if not path.is_relative_to(root):
            raise InputError(f"{name} would be written outside {folder}, so it was not.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
