"""Apply code fences that hold whole files, whole blocks or the body of one block."""

import re
from collections.abc import Iterable, Mapping, Sequence

from cladist.core.errors import EditError
from cladist.source import frozen
from cladist.source.blocks import END, START, find_blocks, has_marker, line_ending, split_lines
from cladist.source.frozen import key, quote
from cladist.source.marks import REPLACE, stray_dividers
from cladist.source.replies import Fence, malformed_hunk

_LIKE_A_HUNK = re.compile(r"\s*+<{3,}+\s*+SEARCH\b", re.IGNORECASE)
_WITH_MARKERS = f"Send each changed file once, in one fence, with its {START} and {END} lines."


def apply_rewrites(files: Mapping[str, str], fences: Sequence[Fence]) -> dict[str, str]:
    """Return the files as the fences rewrite them, or raise ``EditError``."""
    evolving = {path: text for path, text in files.items() if has_marker(text)}
    marked = [fence for fence in fences if any(map(has_marker, fence.lines))]
    bare = [fence for fence in fences if not any(map(has_marker, fence.lines))]
    # With one file complete, a last fence that is cut off cannot have been a rewrite.
    if not all(fence.closed for fence in bare) and not (marked and len(evolving) == 1):
        raise _cut_off()
    if not evolving:
        raise frozen.outside_block("The program has no block.")
    for fence in marked or bare:
        _require_evolving(fence, files)
    if any(_has_hunk_marks(fence.lines) for fence in marked or bare) and not any(
        _has_hunk_marks(split_lines(text)) for text in evolving.values()
    ):
        raise malformed_hunk()
    changed = _from_marked(marked, evolving) if marked else _from_bare(bare, evolving)
    for fence in bare:
        if fence.path in evolving and fence.path not in changed:
            raise EditError("bad_markers", f"{fence.path} came without markers. {_WITH_MARKERS}")
    return {**files, **changed}


def _has_hunk_marks(lines: Sequence[str]) -> bool:
    marked = any(_LIKE_A_HUNK.match(line) or REPLACE.fullmatch(line) for line in lines)
    return marked or bool(stray_dividers(lines))


def _require_evolving(fence: Fence, files: Mapping[str, str]) -> None:
    if fence.path is None:
        return
    frozen.require_file(fence.path, files)
    if not has_marker(files[fence.path]):
        frozen.require_markers([], fence.lines, f"The new {fence.path}")
        raise frozen.outside_block(f"{fence.path} has no block.")


def _from_marked(fences: Sequence[Fence], evolving: Mapping[str, str]) -> dict[str, str]:
    holders: dict[str, set[str]] = {}
    for path, text in evolving.items():
        for line in _solid(_outline(split_lines(text))):
            holders.setdefault(line, set()).add(path)
    by_path: dict[str, list[Fence]] = {}
    for fence in fences:
        by_path.setdefault(fence.path or _owner(fence, evolving, holders), []).append(fence)
    return {path: _one_version(path, evolving[path], own) for path, own in by_path.items()}


def _owner(fence: Fence, evolving: Mapping[str, str], holders: Mapping[str, set[str]]) -> str:
    """Return the only file that has the frozen lines of an unnamed rewrite."""
    known = (holders[line] for line in _solid(_outline(fence.lines)) if line in holders)
    fitting = set(evolving).intersection(*known)
    if len(fitting) != 1:
        raise _which_file(evolving) if fence.closed else _cut_off()
    return fitting.pop()


def _one_version(path: str, parent: str, fences: Sequence[Fence]) -> str:
    """Accept one block to a fence, and the parent quoted beside its rewrite."""
    lines = [line for fence in fences for line in fence.lines]
    if len(fences) == 1 or sum(START in line for line in lines) == len(find_blocks(parent)):
        return _rewrite(path, parent, lines, closed=fences[-1].closed)
    versions = {_rewrite(path, parent, it.lines, closed=it.closed) for it in fences[:3]}
    if len(fences) > 3 or len(versions - {parent}) > 1:
        raise EditError("ambiguous", f"The reply has several versions of {path}. Send one.")
    return next(iter(versions - {parent}), parent)


def _rewrite(path: str, parent: str, new: Sequence[str], *, closed: bool) -> str:
    """Take the blocks from ``new``. It may leave frozen lines out, but not change or add any."""
    old = split_lines(parent)
    outline, new_outline = _solid(_outline(old)), _solid(_outline(new))
    if not closed and outline != new_outline:
        raise _cut_off()
    frozen.require_complete(new, parent)
    frozen.require_markers(old, new, f"The new {path}")
    child: list[str] = []
    ending = line_ending(parent)
    runs = zip(frozen.cut_at_markers(old), frozen.cut_at_markers(new), strict=True)
    for position, (was, now) in enumerate(runs):
        is_body = position % 4 == 2
        child += frozen.with_endings(now, was, ending) if is_body else was
        remaining = iter(_solid(was))
        if position % 4 == 0 and (added := [it for it in _solid(now) if it not in remaining]):
            raise frozen.outside_block(f"The new {path} changes frozen text: {quote(added[0])}.")
    if child == old and new_outline != outline and not all(map(has_marker, new_outline)):
        raise frozen.outside_block(f"The new {path} differs only in frozen text.")
    return "".join(child)


def _from_bare(fences: Sequence[Fence], evolving: Mapping[str, str]) -> dict[str, str]:
    if len(fences) == 1 and fences[0].path is None:
        if len(evolving) > 1:
            raise _which_file(evolving)
        return {path: _with_body(path, text, fences[0].lines) for path, text in evolving.items()}
    named = {fence.path: fence.lines for fence in fences if fence.path is not None}
    if len(named) < len(fences):
        raise EditError(
            "ambiguous", f"The reply has {len(fences)} fences and none has markers. {_WITH_MARKERS}"
        )
    return {path: _with_body(path, evolving[path], lines) for path, lines in named.items()}


def _with_body(path: str, parent: str, new: Sequence[str]) -> str:
    runs = frozen.cut_at_markers(split_lines(parent))
    if len(runs) > 5:
        raise EditError(
            "ambiguous", f"{path} has several blocks and the fence has no markers. {_WITH_MARKERS}"
        )
    frozen.require_complete(new, parent)
    head, start, body, end, tail = runs
    new = _without_frozen(new, _solid(head), _solid(tail), set(_solid(body)))
    return "".join(head + start + frozen.with_endings(new, body, line_ending(parent)) + end + tail)


def _without_frozen(
    new: Sequence[str], head: list[str], tail: list[str], body: set[str]
) -> Sequence[str]:
    """Return the block's body, from a fence that may be the whole file without its markers."""
    telling = set(head + tail) - body
    if len(telling) < 2 or len(telling & set(map(key, new))) <= 0.75 * len(telling):
        return new
    solid = [index for index, line in enumerate(new) if key(line)]
    inner = solid[len(head) : len(solid) - len(tail)]
    if inner and _solid(new[: inner[0]]) == head and _solid(new[inner[-1] + 1 :]) == tail:
        return new[inner[0] : inner[-1] + 1]
    raise EditError("bad_markers", f"The fence holds frozen text but no markers. {_WITH_MARKERS}")


def _outline(lines: Sequence[str]) -> list[str]:
    """Return the markers and the lines outside the blocks."""
    runs = enumerate(frozen.cut_at_markers(lines))
    return [line for position, run in runs if position % 4 != 2 for line in run]


def _solid(lines: Iterable[str]) -> list[str]:
    return list(filter(None, map(key, lines)))


def _which_file(paths: Iterable[str]) -> EditError:
    return EditError(
        "ambiguous",
        f"A fence does not say which file it is. On the line above it, put one of: "
        f"{', '.join(paths)}.",
    )


def _cut_off() -> EditError:
    return EditError("truncated", "The reply ends inside a code fence, so its code is incomplete.")
