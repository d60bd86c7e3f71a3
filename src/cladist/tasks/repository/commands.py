"""What a repository's commands need: their files, and the Python that runs them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cladist.core.errors import InputError

_PROBE = (
    "import sys; del sys.path[0]; assert sys.version_info >= (3, 9); import importlib.util as u;"
    "print(sys.executable, bool(u.find_spec('pytest')), sep='\\n')"
)
_PROBE_S = 60


def words_of(command: str | None) -> list[str]:
    lexer = shlex.shlex(command or "", posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(f"The command {command} is incomplete: {error}.") from None


def relocated(command: str | None, root: Path) -> str | None:
    """Make the repository's absolute path, in a command, mean the copy."""
    path = re.compile(r"""(?<![\w.}/-])/[^"'$;&|:<>()]*""")

    def move(found: re.Match[str]) -> str:
        text = found[0]
        for end in re.finditer(r"(?<=[^/])(?=[/\s])|$", text):
            if os.path.realpath(text[: end.start()]) == str(root):
                return "." + path.sub(move, "_" + text[end.start() :])[1:]
        first, space, rest = text.partition(" ")
        return first + space + path.sub(move, rest)

    return command and path.sub(move, command)


def named_files(words: Sequence[str], files: Collection[str]) -> list[str]:
    """Return the files that a command names, by path or as a module."""
    names, folder = [], ""
    for before, word in zip(["", *words], words, strict=False):
        folder = f"{folder}{word}/" if before == "cd" else folder
        module = word.replace(".", "/")
        forms = (word.partition("::")[0], f"{module}.py", f"{module}/__main__.py")
        names += [os.path.normpath(folder + form) for form in forms]
    return [name for name in dict.fromkeys(names) if name in files]


def junit_report(words: Sequence[str]) -> str | None:
    """Return the file that pytest is told to report to, since it then writes no other."""
    found = re.search(r"^--junit-?xml[=\n](?:\./)?([^/\n].*)", "\n".join(words), re.MULTILINE)
    return found and found[1]


def outside_paths(root: Path, words: Sequence[str]) -> Iterator[Path]:
    """Yield the files elsewhere that a command names, such as a script or an interpreter."""
    for path in (Path(word) for word in words if word.startswith("/")):
        if os.path.isfile(path) and not path.is_relative_to(root):  # noqa: PTH113
            yield path.parents[1] if (path.parent / "../pyvenv.cfg").exists() else path


def choose_python(root: Path, words: Sequence[str]) -> str:
    """Return the first likely interpreter that works, and that has pytest if it is needed."""
    usable = []
    for program in dict.fromkeys(_interpreters(root, words)):
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            # A version manager's shim is no interpreter, and chooses one by the folder.
            output = subprocess.check_output(
                [program, "-B", "-c", _PROBE], cwd=root, stderr=subprocess.DEVNULL, timeout=_PROBE_S
            )
            python, has_pytest = os.fsdecode(output).splitlines()[-2:]
            if has_pytest == "True" or not any(word.endswith("pytest") for word in words):
                return python
            usable.append(python)
    return next(iter(usable), sys.executable)


def _interpreters(root: Path, words: Sequence[str]) -> Iterator[str]:
    named = [root / word for word in words if re.search(r"/(python[\d.]*|pytest)$", word)]
    found = [path.with_name(path.name.replace("pytest", "python")) for path in named]
    active = os.environ.get("VIRTUAL_ENV")
    own = [root / name / "bin/python" for name in (".venv", "venv")]
    on_path = [Path(path) for name in ("python", "python3") if (path := shutil.which(name))]
    # `uv run ae` activates the environment that we are installed in, which is not the user's.
    chosen = active and Path(active).resolve() != Path(sys.prefix).resolve()
    found += [*on_path, *own] if chosen else [*own, *on_path]
    yield from (os.path.normpath(path.absolute()) for path in found)
    yield sys.executable
