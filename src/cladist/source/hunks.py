"""Apply SEARCH/REPLACE hunks, each to the result of the last."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence

from cladist.core.errors import EditError
from cladist.source import frozen
from cladist.source.frozen import key, quote
from cladist.source.marks import stray_dividers
from cladist.source.matching import Draft, Finder, Match, keys
from cladist.source.replies import Hunk, fenced, malformed_hunk

_SHOWN_LINES = 30


def apply_hunks(files: Mapping[str, str], hunks: Sequence[Hunk]) -> dict[str, str]:
    """Return the files with every hunk applied, or raise ``EditError``."""
    drafts = {path: Draft(path, text) for path, text in files.items()}
    finder = Finder()
    for number, hunk in enumerate(hunks, start=1):
        if hunk.path is not None:
            frozen.require_file(hunk.path, files)
        scope = list(drafts.values()) if hunk.path is None else [drafts[hunk.path]]
        name = f"Hunk {number} of {len(hunks)}" if len(hunks) > 1 else "The hunk"
        search, replace = _divide(hunk, scope, finder)
        match, replace = _place(search, replace, scope, finder, name)
        match.draft.splice(match, _merge(match, replace, name))
    return {path: "".join(draft.lines) for path, draft in drafts.items()}


def _divide(
    hunk: Hunk, scope: Sequence[Draft], finder: Finder
) -> tuple[Sequence[str], Sequence[str]]:
    """Split at the last divider whose SEARCH is found. If one is found, so is any shorter one."""
    later = hunk.dividers[1:]
    found = bisect_left(later, True, key=lambda at: not finder.matches(hunk.lines[:at], scope))
    divider = hunk.dividers[found]
    search, replace = hunk.lines[:divider], hunk.lines[divider + 1 :]
    if len(hunk.dividers) - found - 1 <= found:
        return search, replace  # REPLACE has no more such lines than the code that it replaces.
    return search, _without_dividers(replace, hunk.lines[divider].rstrip())


def _without_dividers(replace: Sequence[str], divider: str) -> Sequence[str]:
    """Drop a divider that was doubled or that closes the hunk. Any other has no clear meaning."""
    strays = set(stray_dividers(replace, divider))
    code = [index for index, line in enumerate(replace) if line.strip() and index not in strays]
    if any(code[0] < index < code[-1] for index in strays if code):
        raise malformed_hunk()
    return [line for index, line in enumerate(replace) if index not in strays]


def _place(
    search: Sequence[str],
    replace: Sequence[str],
    scope: Sequence[Draft],
    finder: Finder,
    name: str,
) -> tuple[Match, Sequence[str]]:
    """Return the one place that the hunk means, and the whole lines to put there."""
    if not search:
        return _empty_block(scope, name), replace
    matches = finder.matches(search, scope)
    if not matches:
        line = _line_holding(search, replace, scope)
        if line is None:
            raise _not_found(search, scope, name)
        replace = [line.replace(search[0].strip(), replace[0].strip())]
        search = [line]
        matches = finder.matches(search, scope)
    inside = [match for match in matches if match.touches_body()]
    if len(inside) > 1:
        files = ", ".join(dict.fromkeys(match.draft.path for match in inside))
        raise EditError(
            "ambiguous",
            f"{name}: its SEARCH, which starts {quote(search[0])}, matches {len(inside)} places "
            f"in {files}. Add neighbouring lines until it matches once"
            + (", or put its file's path on the line above it." if len(scope) > 1 else "."),
        )
    frozen.require_markers(search, replace, f"{name}: its REPLACE")
    # A marker alone is a clear place to insert at.
    inside = inside or [match for match in matches if match.touches_body(margin=1)]
    if len(inside) != 1:
        raise frozen.outside_block(
            f"{name}: its SEARCH, which starts {quote(search[0])}, holds no line of a block."
        )
    return inside[0], replace


def _empty_block(scope: Sequence[Draft], name: str) -> Match:
    """With code in the block, an empty SEARCH could mean to replace it or to add to it."""
    blocks = [(draft, block) for draft in scope for block in draft.blocks]
    if not blocks:
        raise frozen.outside_block(f"{name} is for a file that has no block.")
    draft, (start, end) = blocks[0]
    if len(blocks) > 1 or any(map(key, draft.lines[start:end])):
        raise EditError(
            "ambiguous",
            f"{name} has an empty SEARCH. Copy into it the lines to replace; to insert, copy a "
            "neighbouring line and repeat it in REPLACE.",
        )
    return Match(draft, start, end, len(keys(draft.lines[:start])))


def _line_holding(
    search: Sequence[str], replace: Sequence[str], scope: Sequence[Draft]
) -> str | None:
    """Return the only line that holds a one-line SEARCH as whole words, if there is one."""
    part = search[0].strip()
    if len(search) != 1 or len(replace) != 1 or not part or not replace[0].strip():
        return None
    holders = [draft for draft in scope if part in draft.index]
    if len(holders) != 1 or holders[0].index.count(part) != 1:
        return None
    before, _, after = holders[0].index.partition(part)
    if re.search(r"[\w.]", before[-1] + after[0]):
        return None
    return before.rpartition("\n")[2] + part + after.partition("\n")[0]


def _merge(match: Match, replace: Sequence[str], name: str) -> list[str]:
    """Return the matched lines with their editable parts replaced and all others as they were."""
    draft = match.draft
    new = [text for line in replace if (text := match.reindent(line)) is not None]
    if len(new) < len(replace):
        raise EditError(
            "not_found", f"{name} is indented deeper than the code. Keep the code's indentation."
        )
    old = draft.lines[match.start : match.end]
    frozen.require_markers(old, new, f"{name}: its REPLACE")
    frozen.require_complete(new, draft.parent)
    merged: list[str] = []
    at = match.start
    edges = [line for start, end in draft.blocks for line in (start, end + 1)]
    runs = zip(frozen.cut_at_markers(old), frozen.cut_at_markers(new), strict=True)
    for position, (was, now) in enumerate(runs):
        if position % 2 == 0 and bisect_right(edges, at) % 2:
            merged += frozen.with_endings(now, was, draft.ending)
        elif keys(was) == keys(now):
            merged += was
        else:
            changed = next(iter(Counter(map(key, now)) - Counter(map(key, was))), "")
            detail = f": {quote(changed)}" if changed else ""
            raise frozen.outside_block(f"{name} changes frozen text{detail}.")
        at += len(was)
    return merged


def _not_found(search: Sequence[str], scope: Sequence[Draft], name: str) -> EditError:
    message = f"{name}: its SEARCH is not in the current program."
    wanted = [key(line).strip() for line in search[:_SHOWN_LINES]]
    editable = [
        (draft, index, key(draft.lines[index]).strip())
        for draft in scope
        for block in draft.blocks
        for index in range(*block)
    ]
    present = {text for _, _, text in editable}
    if missing := next((text for text in wanted if text and text not in present), None):
        message += f" No block has the line {quote(missing)}."
    if nearest := _nearest(wanted, editable):
        draft, start = nearest
        around = range(start - 1, start + len(wanted) + 1)
        lines = [key(draft.lines[index])[:300] for index in around if draft.editable(index)]
        message += f" The nearest lines, in {draft.path}, are:\n" + fenced("\n".join(lines)) + "\n"
    cure = "Copy SEARCH exactly, in whole lines, from the code as the hunks before it left it."
    return EditError("not_found", message + ("" if nearest else " ") + cure)


def _nearest(
    wanted: Sequence[str], editable: Sequence[tuple[Draft, int, str]]
) -> tuple[Draft, int] | None:
    """Return where the most lines line up, or else the line that shares the most words."""
    positions = {text: position for position, text in enumerate(wanted) if text}
    votes: Counter[tuple[Draft, int]] = Counter()
    for draft, index, text in editable:
        if text in positions:
            votes[draft, index - positions[text]] += len(text)
    if not votes:
        words = set(re.findall(r"\w+", max(wanted, key=len)))
        for draft, index, text in editable:
            if shared := words.intersection(re.findall(r"\w+", text)):
                votes[draft, index] = len(shared)
    return votes.most_common(1)[0][0] if votes else None
