"""From the files that an agent has changed, in whatever way, back to a program."""

from collections.abc import Callable, Mapping

from cladist.core.errors import EditError
from cladist.core.task import Task
from cladist.source.blocks import (
    MAX_PROGRAM_CHARS,
    bodies,
    has_marker,
    line_ending,
    split_lines,
    with_bodies,
)
from cladist.source.editable import is_needed, may_change
from cladist.source.frozen import quote
from cladist.source.marking import mark_changes, mark_whole

AsSaved = Callable[[Mapping[str, str]], dict[str, str]]
_BLOCK = "\0"


def program_from(
    parent: Mapping[str, str],
    saved: Mapping[str, str | None],
    task: Task,
    *,
    anywhere: bool = False,
) -> dict[str, str]:
    """Return the parent as its files are now, or raise ``EditError``.

    ``saved`` has them as they are on disk, where markers that Cladist added are left out. In a
    repository, further files join the program. With ``anywhere``, blocks may grow in any task.
    """
    child, anywhere = {}, anywhere or bool(task.checkout and task.checkout.manifest.open)
    for path, text in parent.items():
        is_new = bool(task.checkout) and task.original(path) is None and path not in task.files
        if (now := saved.get(path)) is None and not is_new:
            raise EditError("outside_block", f"{path} has been deleted. Put it back.")
        if now is not None and (path in task.files or now != task.original(path)):
            child[path] = _updated(path, text, now, task, anywhere=anywhere or is_new)
    further = {
        path: text
        for path, text in saved.items()
        if path not in parent and text is not None and may_change(task, path)
    }
    for path, text in further.items():
        if (before := task.original(path)) not in (None, text):
            child[path] = _updated(path, before or "", text, task, anywhere=True)
    while needed := [
        path
        for path in further.keys() - child.keys()
        if task.original(path) is None and is_needed(path, child)
    ]:
        child |= {
            path: _updated(path, "", further[path], task, anywhere=True) for path in sorted(needed)
        }
    if sum(map(len, child.values())) > max(MAX_PROGRAM_CHARS, sum(map(len, parent.values()))):
        raise EditError("no_edit", f"The program would pass {MAX_PROGRAM_CHARS:,} characters.")
    return child


def is_within_blocks(task: Task, files: Mapping[str, str]) -> bool:
    """Tell whether a program leaves alone all that lies outside the initial program's blocks."""
    for path, text in task.as_saved(files).items():
        if text != (before := task.original(path)) and before is not None:
            try:
                _refill(path, task.files.get(path, ""), text, task.as_saved)
            except EditError:
                return False
    return True


def _updated(path: str, text: str, now: str, task: Task, *, anywhere: bool) -> str:
    if now and task.as_saved({path: text})[path] == now:
        return text
    try:
        return _refill(path, text, now, task.as_saved)
    except EditError as error:
        if not (anywhere and error.reason == "outside_block"):
            raise
    if not task.has_our_markers(path):
        return now
    if has_marker(now):
        raise EditError("bad_markers", f"{path} has a marker of its own. Take it out.")
    return mark_changes(path, text, now) if text else mark_whole(path, now or "\n")


def _refill(path: str, text: str, now: str, as_saved: AsSaved) -> str:
    if _BLOCK in now or now.encode(errors="ignore").decode() != now:
        raise EditError("no_edit", f"{path} holds a NUL or a broken character.")
    ending, count = line_ending(text), len(bodies(text))
    hollow = as_saved({path: with_bodies(text, [_BLOCK] * count)})[path]
    runs: list[list[str]] = [[]]
    for line in split_lines(hollow):
        if _BLOCK in line:
            runs.append([])
        else:
            runs[-1].append(line)
    if not count:
        raise EditError("outside_block", f"{path} is frozen, and has been changed. Undo that.")
    blocks = _between(path, runs, split_lines(now))
    if marked := [line for block in blocks for line in block if has_marker(line)]:
        raise EditError("bad_markers", f"{path} has a further marker: {quote(marked[0])}.")
    ended = ["".join(line.rstrip("\r\n") + ending for line in block) for block in blocks]
    return with_bodies(text, ended)


def _between(path: str, runs: list[list[str]], lines: list[str]) -> list[list[str]]:
    """Return the lines between the frozen runs, which must all be there and in their order.

    A tool may have changed the line endings, or the blank lines at the end of the file.
    """
    found, frozen = _bare(lines), list(map(_bare, runs))
    while found and not found[-1]:
        found.pop()
    while frozen[-1] and not frozen[-1][-1]:
        frozen[-1].pop()
    head, *middles, tail = frozen
    start, end = len(head), len(found) - len(tail)
    if found[:start] != head:
        raise _changed(path, head, found)
    if end < start or found[end:] != tail:
        raise _changed(path, tail[::-1], found[::-1])
    blocks = []
    for run in middles:
        places = range(start, end - len(run) + 1)
        at = next((at for at in places if found[at : at + len(run)] == run), None)
        if at is None:
            raise _changed(path, [line for line in run if line not in found] or run, [])
        blocks.append(lines[start:at])
        start = at + len(run)
    return [*blocks, lines[start:end]]


def _bare(lines: list[str]) -> list[str]:
    return [line.removeprefix("\ufeff").rstrip("\r\n") for line in lines]


def _changed(path: str, wanted: list[str], found: list[str]) -> EditError:
    pairs = zip(wanted, [*found, *[None] * len(wanted)], strict=False)
    line = next((old for old, new in pairs if old != new), "")
    return EditError(
        "outside_block",
        f"{path} has been changed outside the code that may change, at the line {quote(line)}. "
        "Undo that, and put any new import, constant or helper inside.",
    )
