"""Reading a user's files: inside their folder, within limits, and as they were saved."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from cladist.core.errors import InputError

MAX_FILE_BYTES = 1_000_000
MAX_PROGRAM_BYTES = 4_000_000
MAX_PROGRAM_FILES = 200
MAX_TREE_ENTRIES = 100_000

_BACKUP = re.compile(
    r".*(~|#|\.(bak|backup|orig|old|rej|save|swp|tmp)\d*)"
    r"|.*([-_. ](bak|backup|orig|old)| copy( \d+)?| ?\((\d+|copy)\))\.\w+|copy of .*"
)


def inside(root: Path, name: str | Path) -> Path:
    """Return ``root / name``, unless ``..`` or a link takes it out of ``root``."""
    path = Path(os.path.normpath(root / name))
    if "\0" in str(name) or not (path.is_relative_to(root) and stays_inside(root, path)):
        raise InputError(f"{name} leads outside {root}. Copy the file into that folder.")
    return path


def stays_inside(root: Path, path: Path) -> bool:
    """Tell whether ``path`` is still under ``root`` once links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))


def relative(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix()


def is_backup(name: str) -> bool:
    return bool(_BACKUP.fullmatch(name.lower()))


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" in file.read(4096)


def read_exact(root: Path, name: str | Path) -> str:
    """Return a file's text with its line endings and byte-order mark."""
    path = inside(root, name)
    if re.search("[\ud800-\udfff]", str(path)):
        raise InputError(f"The path {str(path)!a} is not UTF-8. Rename it.")
    try:
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(
                f"{path} has {size:,} bytes, and the limit for a file is {MAX_FILE_BYTES:,}. "
                "Split it, or move its data to a file that the evaluator reads."
            )
        text = path.read_bytes().decode()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def read_text(root: Path, name: str | Path) -> str:
    """Return a file's text with plain newlines and no byte-order mark."""
    return plain_text(read_exact(root, name))


def plain_text(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_files(root: Path, names: Iterable[str], what: str = "program") -> dict[str, str]:
    """Return the exact text of a program's files, by path."""
    files: dict[str, str] = {}
    for name in names:
        files[name] = read_exact(root, name)
        check_size(files, what)
    return files


def check_size(files: Mapping[str, str], what: str = "program") -> None:
    """Refuse a program with too many files or too much text."""
    cure = "Name fewer or smaller files."
    if len(files) > MAX_PROGRAM_FILES:
        raise InputError(f"The {what} is over the limit of {MAX_PROGRAM_FILES} files. {cure}")
    if sum(len(text.encode()) for text in files.values()) > MAX_PROGRAM_BYTES:
        raise InputError(f"The {what} is over the limit of {MAX_PROGRAM_BYTES:,} bytes. {cure}")


def matching(folder: Path, pattern: str) -> list[Path]:
    """Return the folder's files whose names fit a lower-case pattern in any letter case."""
    try:
        paths = sorted(folder.iterdir()) if folder.is_dir() else []
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
    return [path for path in paths if Path(path.name.lower()).match(pattern) and path.is_file()]


def find(folder: Path, *patterns: str) -> Path | None:
    """Return the first file that fits one of the patterns. An exact name wins over ``Name``."""
    for pattern in patterns:
        if found := matching(folder, pattern):
            return next((path for path in found if path.name == pattern), found[0])
    return None


def expand(root: Path, patterns: Iterable[str], setting: str) -> list[str]:
    """Return the files that a setting's paths and patterns name, in its order."""
    names: dict[str, None] = {}
    for pattern in patterns:
        path = inside(root, pattern)
        if path.is_dir():
            found = list(walk(path, lambda folder: folder.name == "__pycache__"))
        elif path.is_file():
            found = [path]
        else:
            try:
                found = sorted(filter(Path.is_file, root.glob(relative(root, path))))
            except ValueError as error:
                raise InputError(f"{setting}: {pattern}: {error}.") from None
        if not path.is_file():
            found = list(filter(_is_plain, found))
        if not found:
            raise InputError(f'{setting} names "{pattern}", and {root} has no such file.')
        names |= dict.fromkeys(relative(root, path) for path in found)
    return list(names)


def _is_plain(path: Path) -> bool:
    """Tell whether a file is one that a folder or a pattern is meant to name."""
    other = path.name[0] == "." or path.name.lower() == "evaluator.py" or is_backup(path.name)
    return not (other or is_binary(path))


def walk(root: Path, skip: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield a tree's files in order, leaving out hidden ones and the folders to ``skip``."""
    seen = 0
    for top, folders, names in os.walk(root):
        seen += len(folders) + len(names)
        if seen > MAX_TREE_ENTRIES:
            raise InputError(
                f"{root} is over the limit of {MAX_TREE_ENTRIES:,} files to search. "
                "Give the task a folder of its own, or name its files in program.files."
            )
        folders[:] = sorted(n for n in folders if n[0] != "." and not skip(Path(top, n)))
        yield from filter(Path.is_file, (Path(top, n) for n in sorted(names) if n[0] != "."))
