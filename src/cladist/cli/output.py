"""What commands print. No text from a user, a model or a candidate can act on the terminal."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence

from cladist.cli.context import context
from cladist.cli.terminal import drain_stderr
from cladist.core.text import one_line, printable

INTERRUPTED = 130
"""The exit code after Ctrl-C."""

_LEAST_LAST_COLUMN = 40


def result(value: object, text: str | Callable[[], str]) -> None:
    """Print a command's result: the value under ``--json``, and otherwise the text."""
    drain_stderr()
    if context.json:
        print(json.dumps(value, indent=2, allow_nan=False))
    else:
        print(_shown(text if isinstance(text, str) else text()))


def exact(key: str, text: str) -> None:
    """Print text byte for byte into a pipe or a file, such as a patch."""
    if context.json or sys.stdout.isatty():
        result({key: text}, text.removesuffix("\n"))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="replace"))


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print(printable(text), file=sys.stderr, flush=True)


def fail(message: str, code: int, status: int | None = None) -> int:
    note(f"Error: {message}")
    if context.json:
        error = {"exit_code": code, "message": message} | ({"status": status} if status else {})
        print(json.dumps({"error": error}))
    return code


def exit_code(summary: Mapping[str, object], *, interrupted: bool) -> int:
    """Return the exit code of a run that ended with this summary."""
    if interrupted:
        return INTERRUPTED
    return 0 if summary["state"] == "COMPLETED" or summary["stop_reason"] == "stopped" else 1


def table(header: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "None.") -> str:
    """Lay out columns. The last one is cut to fit a terminal."""
    cells = [[one_line(str(cell), 400) for cell in row] for row in rows]
    if not cells:
        return empty
    cells.insert(0, list(header))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)][:-1]
    room = shutil.get_terminal_size((200, 0)).columns - sum(widths) - 2 * len(widths)
    room = max(room, _LEAST_LAST_COLUMN)
    return "\n".join(
        "  ".join([*map(str.ljust, row, widths), one_line(row[-1], room)]).rstrip() for row in cells
    )


def agreed(question: str) -> bool:
    """Ask a person at a terminal. A script has already said what it wants."""
    if context.json or not (sys.stdin.isatty() and sys.stdout.isatty()):
        return True
    print(f"{_shown(question)} [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _shown(text: str) -> str:
    """Also spell out what the locale's encoding lacks, as Python does on stderr."""
    encoding = sys.stdout.encoding
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)
