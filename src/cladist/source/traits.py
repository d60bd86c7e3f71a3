"""A few counts that describe the structure of a program's evolve blocks, in any language."""

from collections import Counter
from collections.abc import Mapping

from cladist.source.literals import block_tokens, find_literals

_LOOPS = ("for", "foreach", "while", "loop", "repeat")
_BRANCHES = ("if", "elif", "elseif", "elsif", "case", "when", "where", "?")
_ARITHMETIC = ("+", "-", "*", "/", "%", "return")


def traits(files: Mapping[str, str]) -> dict[str, float]:
    """Count tokens, loops, branches and the numbers to tune. Counts of zero are left out.

    ``python`` is 1 where a Python block has something for the mutator to work on.
    """
    counts: Counter[str] = Counter()
    for path, text in files.items():
        tokens = Counter(
            token[0] if token.lastgroup in ("word", "other") else f"<{token.lastgroup}>"
            for token in block_tokens(text)
        )
        counts["size"] += tokens.total() - tokens["<comment>"]
        counts["loops"] += sum(tokens[word] for word in _LOOPS)
        counts["branches"] += sum(tokens[word] for word in _BRANCHES)
        if is_python(path) and any(tokens[word] for word in (*_ARITHMETIC, "<number>")):
            counts["python"] = 1
    for literal in find_literals(files):
        counts["integers" if literal.whole else "floats"] += 1
        counts["marked"] += literal.bounds is not None
    return dict(+counts)


def is_python(path: str) -> bool:
    return path.lower().endswith(".py")
