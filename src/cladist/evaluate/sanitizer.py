"""Makes text from candidates and evaluators fit for prompts, pages and terminals."""

import os
import re
from collections.abc import Sequence

from cladist.core.evaluation import MAX_INSIGHTS, Insight
from cladist.core.settings import Settings

MAX_TEXT = 2000
_MAX_LINE = 300

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
_HARMLESS_NAME = re.compile(
    r"TOKENI[ZS]|(MAX|MIN|NUM|\bN)_(\w+_)?(TOKEN|KEY)S|(SORT|GROUP|PARTITION|INDEX)_KEY"
    r"|(KEY|TOKEN)_?(SIZE|LEN|COUNT|LIMIT|BITS|WORD|BOARD)",
    re.IGNORECASE,
)
_SECRET_SHAPE = re.compile(
    r"\b(?:sk-|AIza|ghp_|github_pat_|hf_|xox[abp]-)[\w-]{20,}|\bAKIA[A-Z0-9]{16}"
    r"|(?<=Bearer )[\w.~+/-]{16,}|(?<=://)[^\s/:@]+:[^\s/@]+(?=@)"
)

Texts = Sequence[tuple[str, str]]


def looks_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(_HARMLESS_NAME.sub("", name)) or _SECRET_SHAPE.search(value))


class Sanitizer:
    def __init__(self, settings: Settings) -> None:
        named = {getattr(model, "key_env", None) for model in settings.models}
        found = [v for k, v in os.environ.items() if k in named or looks_secret(k, "")]
        self._secrets = sorted((value for value in found if len(value) >= 8), key=len, reverse=True)

    def clean(self, text: str, folder: str = "") -> str:
        text = _CONTROLS.sub("", _ESCAPES.sub("", text))
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        text = _SECRET_SHAPE.sub("[secret]", text)
        if folder and folder in text:  # the candidate's own folder means nothing to anybody
            text = re.sub(rf"{re.escape(folder)}(?:(/)|\b)", lambda m: "" if m[1] else ".", text)
        return text.strip()

    def line(self, text: str, folder: str = "") -> str:
        return _trim(" ".join(self.clean(text[: 10 * MAX_TEXT], folder).split()), _MAX_LINE, " ")

    def label(self, text: str) -> str:
        return text if text.isidentifier() and len(text) < 20 else self.line(text)

    def insights(
        self, causes: Texts, notes: Texts, output: Texts, folder: str
    ) -> tuple[Insight, ...]:
        """Return the first few: why it failed, what the evaluator noted, and what was printed."""
        chosen = [note for note in dict.fromkeys([*causes, *notes, *output]) if note[1].strip()]
        return tuple(
            Insight(
                self.label(label), _trim(self.clean(text[-10 * MAX_TEXT :], folder), MAX_TEXT, "\n")
            )
            for label, text in chosen[:MAX_INSIGHTS]
        )


def _trim(text: str, limit: int, gap: str) -> str:
    """Keep the start and the end: a compiler's news comes first, and a traceback's last."""
    if len(text) <= limit:
        return text
    half = (limit - 7) // 2
    return f"{text[:half]}{gap}[...]{gap}{text[-half:]}"
