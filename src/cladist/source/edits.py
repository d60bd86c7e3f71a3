"""From a model's reply to a child program."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from cladist.core.errors import EditError
from cladist.source.blocks import MAX_PROGRAM_CHARS, MarkerError, find_blocks, has_marker
from cladist.source.hunks import apply_hunks
from cladist.source.replies import Fence, Hunk, parse_reply
from cladist.source.rewrites import apply_rewrites

_DIFF_NOTES = ("diff ", "index ", "\\")
_SHELL_TAGS = {"bash", "sh", "shell", "zsh", "console", "shell-session", "powershell", "cmd", "bat"}
_OUTPUT_TAGS = {"text", "txt", "plaintext", "output"}
_MAY_HOLD_SHELL = {"", ".sh", ".bash", ".zsh", ".ps1", ".bat", ".mk", ".txt"}
_COMMAND = re.compile(r"(?:\$ |\./|(?:python[\d.]*|pip3?|bash|sh|node|gcc|g\+\+|cargo|go) [\w./-])")


def apply_reply(files: Mapping[str, str], reply: str) -> dict[str, str]:
    """Return the program that a model's reply makes of ``files``, which maps paths to text.

    The reply holds SEARCH/REPLACE hunks or rewritten code. Only evolve blocks change, and the
    reply applies whole or not at all: ``EditError`` says why not, in words meant for the model.
    """
    for path, text in files.items():
        try:
            find_blocks(text)
        except MarkerError as error:
            raise EditError("bad_markers", f"{path}: {error}") from None
    parsed = parse_reply(reply, files)
    fences = [fence for fence in parsed.fences if any(map(str.strip, fence.lines))]
    diffs = [fence for fence in fences if _is_unified_diff(fence)]
    code = _without_remarks([fence for fence in fences if not _is_unified_diff(fence)], files)
    if parsed.hunks:
        child = apply_hunks(files, parsed.hunks)
    elif diffs and not any(has_marker(line) for fence in code for line in fence.lines):
        child = apply_hunks(files, [hunk for diff in diffs for hunk in _hunks_of(diff, files)])
    elif code:
        child = apply_rewrites(files, code)
    elif parsed.fences and not parsed.fences[-1].closed:
        raise EditError("truncated", "The reply ends where its code should begin.")
    else:
        raise EditError("no_edit", "The reply has no SEARCH/REPLACE hunk and no fenced code.")
    if child == files:
        raise EditError("no_change", "The edit leaves the program exactly as it was.")
    if sum(map(len, child.values())) > max(MAX_PROGRAM_CHARS, sum(map(len, files.values()))):
        raise EditError(
            "no_edit", f"The program would pass {MAX_PROGRAM_CHARS:,} characters. Add less."
        )
    return child


def _without_remarks(fences: list[Fence], files: Mapping[str, str]) -> list[Fence]:
    """Leave out the fences that say how to run the program, or what it prints."""
    evolving = [PurePosixPath(path) for path, text in files.items() if has_marker(text)]
    may_be_shell = any(path.suffix in _MAY_HOLD_SHELL for path in evolving)

    def is_claimed(fence: Fence) -> bool:
        return fence.path in files or any(map(has_marker, fence.lines))

    def is_remark(fence: Fence) -> bool:
        lines = [line for line in fence.lines if line.strip() and not line.startswith("#")]
        runs = all(map(_COMMAND.match, lines)) and fence.tag.lower() in ("", *_SHELL_TAGS)
        if may_be_shell:
            return runs and any(path.name in line for path in evolving for line in lines)
        return runs or fence.tag.lower() in _OUTPUT_TAGS

    if not may_be_shell:
        fences = [it for it in fences if is_claimed(it) or it.tag.lower() not in _SHELL_TAGS]
    return [it for it in fences if is_claimed(it) or not is_remark(it)] or fences


def _is_unified_diff(fence: Fence) -> bool:
    lines = [line for line in fence.lines if line]
    return (
        (fence.tag in ("diff", "patch") or any(line.startswith("@@") for line in lines))
        and any(line.startswith(("+", "-")) for line in lines)
        and all(line.startswith((" ", "+", "-", "@@", *_DIFF_NOTES)) for line in lines)
    )


def _hunks_of(diff: Fence, files: Mapping[str, str]) -> Iterator[Hunk]:
    """Place a diff's changes by their text alone, since models miscount lines."""
    if not diff.closed:
        raise EditError("truncated", "The reply ends inside a diff.")
    path = diff.path
    section: list[str] = []
    lines = [*diff.lines, "@@", ""]
    for index, line in enumerate(lines[:-1]):
        old_name = line.startswith("--- ") and lines[index + 1].startswith("+++ ")
        new_name = line.startswith("+++ ") and lines[index - 1].startswith("--- ")
        if new_name:
            name = line[4:].partition("\t")[0].strip()
            path = name if name in files else name.removeprefix("b/")
        elif old_name or line.startswith("@@"):
            search = [text[1:] for text in section if not text.startswith("+")]
            replace = [text[1:] for text in section if not text.startswith("-")]
            if search != replace:
                yield Hunk([*search, "=======", *replace], [len(search)], path)
            section = []
        elif not line.startswith(_DIFF_NOTES):
            section.append(line)
