"""What is code and what is comment, in any language that Pygments knows."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Comment, String, _TokenType
from pygments.util import ClassNotFound

MAX_LEXED_CHARS = 50_000

# Pygments gives these suffixes to rarer languages, or to none.
_LANGUAGES = {".h": "cpp", ".m": "matlab", ".pl": "perl", ".v": "verilog", ".wl": "mathematica"}
_WORD = re.compile(r"\S+")


@lru_cache(maxsize=1024)
def lexer_for(path: str) -> Lexer | None:
    """Return the lexer for a file's name, or None for plain text and unknown languages."""
    name = PurePosixPath(path)
    suffix = name.suffix.lower()
    try:
        if suffix in _LANGUAGES:
            return get_lexer_by_name(_LANGUAGES[suffix])
        lexer = get_lexer_for_filename(name.stem + suffix)
    except ClassNotFound:
        return None
    return None if "text" in lexer.aliases else lexer


def is_a(kind: _TokenType, family: _TokenType) -> bool:
    """Pygments' own ``kind in family``, which its type stubs reject."""
    return kind[: len(family)] == family


def is_comment(kind: _TokenType) -> bool:
    """Pygments files preprocessor lines under comments, but they are code."""
    return is_a(kind, Comment) and not (
        is_a(kind, Comment.Preproc) or is_a(kind, Comment.PreprocFile)
    )


def has_open_comment(text: str) -> bool:
    return text.rfind("/*") > text.rfind("*/")


def code_offsets(path: str, text: str, comment_sign: str | None) -> Iterator[int]:
    """Yield the offset of each word that is in no comment or docstring.

    ``comment_sign`` starts a comment line in a file that is long, or whose language is unknown.
    """
    lexer = lexer_for(path)
    if lexer is None or len(text) > MAX_LEXED_CHARS:
        for line in re.finditer(r"\S.*", text):
            if not (comment_sign and line[0].startswith(comment_sign)):
                yield line.start()
        return
    offset = 0  # some lexers report offsets within a nested lexer's text
    # Some lexers read to the end of the text from each `/*` that is never closed.
    for _, kind, value in lexer.get_tokens_unprocessed(text + "*/" * has_open_comment(text)):
        prefixed_docstring = is_a(kind, String.Affix) and text.startswith(
            ('"""', "'''"), offset + len(value)
        )
        if not (is_comment(kind) or is_a(kind, String.Doc) or prefixed_docstring):
            yield from (offset + word.start() for word in _WORD.finditer(value))
        offset += len(value)
