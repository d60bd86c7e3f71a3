"""Programs and results as a model reads them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from cladist.core.attempts import Program
from cladist.core.evaluation import Evaluation, Gate, Insight
from cladist.core.scoring import PENALTY, choose_objective
from cladist.source.blocks import blocks_in, bodies, has_marker, split_lines
from cladist.source.patch import changed_lines
from cladist.source.replies import fenced

# Tokenizers give about 4 bytes a token for prose, and fewer for code.
_BYTES_PER_TOKEN = 3
_CUT = "\n[cut for length]\n"
_MAX_METRICS = 32
_WEAK_INSTANCES = 8
_FOLDERS = re.compile(
    r"(?<![\w.:/~)\]-])/(?:home|Users|root|tmp|private|var|opt|usr|srv|mnt|media|data|work\w*|nix)/"
    r"(?:[^\s/\"']++/)*+"
)


def tokens(text: str) -> int:
    """Estimate how many tokens a text takes."""
    return math.ceil(len(text.encode(errors="replace")) / _BYTES_PER_TOKEN)


def clip(text: str, max_tokens: int) -> str:
    """Cut out the middle of a long text: an output's start and end say the most."""
    if tokens(text) <= max_tokens:
        return text
    data = text.encode(errors="replace")
    half = max(0, max_tokens * _BYTES_PER_TOKEN - len(_CUT)) // 2
    head, tail = data[:half], data[len(data) - half :]
    return head.decode(errors="ignore") + _CUT + tail.decode(errors="ignore")


def one_line(text: str, max_chars: int = 300) -> str:
    """Return the start of a text as one printable line."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * max_chars]).split())
    return line if len(line) <= max_chars else line[: max_chars - 1] + "…"


def section(title: str, parts: Iterable[str], joint: str = "\n\n") -> str:
    """Return the parts under a heading, or nothing if there are none."""
    body = joint.join(filter(None, parts))
    return f"# {title}\n\n{body}" if body else ""


def bullet(text: str) -> str:
    """Return a list item whose later lines are indented, so that none can pass for a heading."""
    if "```" in text or "~~~" in text:
        return f"-\n{fenced(text)}"
    return "- " + "\n  ".join(line.rstrip() for line in text.strip().splitlines())


def code(path: str, text: str) -> str:
    """Return a file's text in a fence, under its path."""
    suffix = PurePosixPath(path).suffix[1:].lower()
    tag = {"py": "python", "rs": "rust"}.get(suffix, suffix if suffix.isalnum() else "")
    return f"{one_line(path)}\n{fenced(text, tag)}"


def blocks_of(files: Mapping[str, str]) -> str:
    """Return each file's blocks with their markers, laid out as a rewrite must be."""
    shown = []
    for path, text in files.items():
        if has_marker(text):
            lines = split_lines(text)
            blocks = ("".join(lines[start - 1 : end + 1]) for start, end in blocks_in(lines))
            shown.append(code(path, "\n".join(block.rstrip("\r\n") + "\n" for block in blocks)))
    return "\n\n".join(shown)


def frozen_of(files: Mapping[str, str]) -> dict[str, str]:
    """Return the files that have frozen text, with one line in place of each block."""
    return {path: frozen for path, text in files.items() if (frozen := _without_blocks(text))}


def _without_blocks(text: str) -> str:
    lines = split_lines(text)
    outside = sum(map(bool, map(str.strip, lines)))
    for number, (start, end) in reversed(list(enumerate(blocks_in(lines), start=1))):
        outside -= sum(map(bool, map(str.strip, lines[start - 1 : end + 1])))
        lines[start - 1 : end + 1] = [f"<<block {number} goes here>>\n"]
    return "".join(lines) if outside else ""


def difference(parent: Mapping[str, str], other: Mapping[str, str]) -> str:
    """Return another program's blocks, as a diff against the parent where that is shorter."""
    shown = []
    for path, text in other.items():
        old, new = ("\n".join(bodies(it)) for it in (parent.get(path, ""), text))
        if has_marker(text) and old != new:
            lines = changed_lines(old, new, context=1)
            diff = "".join("@@\n" if line.startswith("@@") else line for line in lines)
            as_diff = f"{one_line(path)}, as changes from the current program\n"
            as_diff += fenced(diff.removeprefix("@@\n"), "diff")
            # Code is easier to read than a diff of nearly the same length.
            shown.append(as_diff if len(diff) < 0.8 * len(new) else code(path, new))
    return "\n\n".join(shown)


def metrics_line(evaluation: Evaluation, objective: str | None) -> str:
    """Return the named metrics, the objective first. Penalties are not measurements."""
    first = choose_objective(evaluation.metrics, objective)
    names = sorted(evaluation.metrics, key=lambda name: name != first)[:_MAX_METRICS]
    return ", ".join(
        f"{one_line(name, 60)} = {value:.9g}"
        for name in names
        if (value := evaluation.metrics[name]) is not None and value != PENALTY
    )


def outcome_line(program: Program, objective: str | None) -> str:
    """Say in one line what came of a program: its metrics, or which gate it failed and why."""
    evaluation = program.evaluation
    if evaluation is None:
        duplicate = program.rejection is not None and program.rejection.reason == "duplicate"
        return "a copy of an earlier program" if duplicate else "not evaluated"
    if evaluation.gate is None:
        early = " (too weak for the full evaluation)" if evaluation.stages_left else ""
        return metrics_line(evaluation, objective) + early
    failed = f"failed {evaluation.gate.value}"
    if evaluation.gate is Gate.VERIFICATION and evaluation.passed > 0:
        failed += f" ({min(evaluation.passed, 0.99):.0%} passed)"
    error = one_line(without_folders(evaluation.error or ""))
    return f"{failed}: {error}" if error else failed


def without_folders(text: str) -> str:
    """Cut absolute paths to their last part. The user's folders are no business of a model."""
    return _FOLDERS.sub("", text)


def weak_instances(program: Program, leader: Program | None) -> list[str]:
    """Return list items for where it is furthest behind the leader, else for its lowest scores."""
    scores = program.evaluation.instances if program.evaluation else {}
    best = leader.evaluation.instances if leader and leader.evaluation else {}
    behind = {name: best[name] - it for name, it in scores.items() if best.get(name, it) > it}
    order = sorted(scores, key=lambda name: (-behind.get(name, 0), scores[name], name))
    return [
        f"- {one_line(name, 60)} = {scores[name]:.6g}"
        + (f" (the best program has {best[name]:.6g})" if name in behind else "")
        for name in order[:_WEAK_INSTANCES]
    ]


def insights_of(evaluation: Evaluation | None, max_tokens: int) -> list[str]:
    """Return each insight that says more than the error does, fenced and bounded."""
    if evaluation is None:
        return []
    said = ("", one_line(evaluation.error or ""))
    return [_insight(it, max_tokens) for it in evaluation.insights if it.text.strip() not in said]


def tried_line(child: Program, parent: Program, objective: str | None) -> str:
    """Return a list item for an earlier edit of the parent, or nothing if it teaches nothing."""
    description = child.description or (child.rejection.description if child.rejection else "")
    if child.rejection and not (child.rejection.reason == "duplicate" and description):
        return ""
    what = one_line(description) or "An edit"
    return f"- {what} => {_comparison(child, parent)}{outcome_line(child, objective)}"


def fitting(items: Sequence[str], room: int) -> list[str]:
    """Return the items that fit, given the most useful first."""
    kept = []
    for item in filter(None, items):
        if (cost := tokens(item) + 1) <= room:
            kept.append(item)
            room -= cost
    return kept


def _insight(insight: Insight, max_tokens: int) -> str:
    text = clip(without_folders(insight.text).strip("\r\n").replace("\0", ""), max_tokens)
    return f"[{one_line(insight.label, 60) or 'output'}]\n{fenced(text)}"


def _comparison(child: Program, parent: Program) -> str:
    new, old = child.evaluation, parent.evaluation
    if not (new and old and new.correct and old.correct and new.stages_left == old.stages_left):
        return ""
    if new.score is None or old.score is None:
        return ""
    # A number, since a word such as "worse" would also be said of a change within the noise.
    return "no effect, " if new.score == old.score else f"{new.score - old.score:+.3g}, "
