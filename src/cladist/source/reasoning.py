"""Where a model's reasoning ends, in replies from servers that leave it in the text."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from cladist.core.errors import EditError
from cladist.source.blocks import END, START
from cladist.source.marks import FENCE, REPLACE, SEARCH

_TAGS = {
    "<think>": "</think>",  # Qwen, DeepSeek, GLM
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "◁think▷": "◁/think▷",  # Kimi
    "[THINK]": "[/THINK]",  # Mistral
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis": "<|channel|>final<|message|>",  # gpt-oss
    "<|start|>assistant<|channel|>analysis": "assistantfinal",  # the same, with its tokens removed
}
_OPENER = re.compile("|".join(map(re.escape, _TAGS)))
_CLOSER = re.compile("|".join(map(re.escape, _TAGS.values())))
_BARE_ANALYSIS = re.compile(r"analysis[A-Z]")
_ANSWER_START = re.compile(r"\A\s*+(?:<answer>|<\|begin_of_box\|>)")
_ANSWER_ENDS = (
    *("<|return|>", "<|end|>", "<|im_end|>", "<turn|>", "<end_of_turn>"),
    *("</answer>", "<|end_of_box|>", "</s>", "<|endoftext|>", "<|eot_id|>"),
    "<\uff5cend\u2581of\u2581sentence\uff5c>",  # DeepSeek
)
_QUOTES = ("'", '"', "`")


def answer_of(lines: Sequence[str]) -> list[str]:
    """Return the lines after the reasoning, or raise ``EditError`` if that never ended.

    A chat template often opens the reasoning itself, so a closing tag alone counts too. A tag
    that is quoted, or stands in a complete hunk or fence, is text.
    """
    text = "\n".join(lines)
    if _OPENER.search(text) or _CLOSER.search(text) or _BARE_ANALYSIS.match(text):
        pieces = [piece for line in lines for piece in _split_at_closers(line)]
        if start := _answer_start(pieces):
            text = "".join(part + ending for part, ending in pieces[start:])[:-1].lstrip(" \t")
    return _unwrapped(text).split("\n")


def _answer_start(pieces: Sequence[tuple[str, str]]) -> int:
    texts = [_ANSWER_START.sub("", text) for text, _ in pieces]
    first = next(filter(None, map(str.strip, texts)), "")
    leading = bool(_OPENER.match(first) or _BARE_ANALYSIS.match(first))
    in_code = _in_code(texts)
    closers = [index for index, text in enumerate(texts) if _CLOSER.fullmatch(text)]
    ends = [index for index in closers if not (in_code[index] or _is_mention(pieces, index))]
    # A draft that was left unfinished can make the real tag look like code.
    ends = ends or (closers[:1] if leading else [])
    after = range(ends[-1] + 1 if ends else 0, len(texts))
    reopened = any(_OPENER.match(texts[index].lstrip()) and not in_code[index] for index in after)
    if reopened or (leading and not ends):
        raise EditError(
            "truncated", "The reply ended while still reasoning. Think less, then edit."
        )
    edits = [i for i, text in enumerate(texts) if SEARCH.fullmatch(text) or FENCE.match(text)]
    before_an_edit = [index for index in ends if edits and index < edits[-1]]
    return (before_an_edit[-1] if before_an_edit else ends[0]) + 1 if ends else 0


def _split_at_closers(line: str) -> Iterator[tuple[str, str]]:
    """Yield a line's pieces, with each closing tag as one, and what ends each piece."""
    at = 0
    opener = _OPENER.search(line)
    # In `strip <think>...</think> from it`, the pair is being talked about.
    paired_from = opener.start() if opener and line[: opener.start()].strip() else len(line)
    for tag in _CLOSER.finditer(line, 0, paired_from):
        before, after = line[max(tag.start() - 1, 0) : tag.start()], line[tag.end() : tag.end() + 1]
        if not (before == after and before in _QUOTES and not line.startswith("```", tag.end())):
            yield from ((line[at : tag.start()], ""), (tag[0], ""))
            at = tag.end()
    yield line[at:], "\n"


def _is_mention(pieces: Sequence[tuple[str, str]], index: int) -> bool:
    """Whether the tag stands between words, as in `it now handles </think> too`."""
    before, after = pieces[index - 1][0], pieces[index + 1][0]
    goes_on = re.match(r" +[a-z]|[.,;:)]", after)
    return bool(before.strip() and before.endswith(" ") and goes_on)


def _in_code(texts: Sequence[str]) -> list[bool]:
    """Say for each piece whether it lies in a hunk, fence or evolve block that gets closed."""
    steps = [0] * (len(texts) + 1)
    hunk = block = None
    fences: list[int] = []

    def cover(start: int, end: int) -> None:
        steps[start] += 1
        steps[end] -= 1

    for index, text in enumerate(texts):
        if SEARCH.fullmatch(text):
            hunk = index
        elif hunk is not None:
            if REPLACE.match(text):
                cover(hunk, index)
                hunk = None
        elif fence := FENCE.fullmatch(text):
            if fences and not fence[3].partition("<")[0].strip():
                cover(fences.pop(), index)
            else:
                fences.append(index)
                block = block if len(fences) > 2 else None
        elif START in text:
            block = index
        elif END in text and block is not None:
            cover(block, index)
            block = None
    return [depth > 0 for depth in accumulate(steps)]


def _unwrapped(answer: str) -> str:
    """Remove the tokens that a template puts around an answer, which would spoil its edges."""
    bare = _ANSWER_START.sub("", answer)
    for _ in range(2):
        end = next(filter(bare.rstrip().endswith, _ANSWER_ENDS), None)
        bare = bare.rstrip().removesuffix(end) if end else bare
    return bare
