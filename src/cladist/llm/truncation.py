"""Noticing a server that drops a part of the prompt and says nothing, as Ollama does."""

from cladist.core.models import Prompt

_SMALLEST_CONTEXT = 2_000
_SLACK_TOKENS = 4
_MOST_CHARS_PER_TOKEN = 5
_OTHER_LENGTH = 0.02


class TruncationCheck:
    """Such a server reports as many tokens as its context holds, however long the prompt is.

    A low count alone proves nothing, since some servers leave cached tokens out of it.
    """

    def __init__(self, *, any_round_size: bool) -> None:
        self._steps = (1024, 1000) if any_round_size else (1024,)
        self._largest_count = 0
        self._chars_at_largest = 0

    def is_truncated(self, prompt: Prompt, input_tokens: int) -> bool:
        if input_tokens < max(self._largest_count, _SMALLEST_CONTEXT):
            return False
        if not any(min(input_tokens % n, -input_tokens % n) <= _SLACK_TOKENS for n in self._steps):
            self._largest_count = input_tokens
            return False
        chars = len(" ".join(prompt.text.split()))
        if input_tokens > self._largest_count:
            self._largest_count, self._chars_at_largest = input_tokens, chars
        other_length = abs(chars - self._chars_at_largest) > _OTHER_LENGTH * chars
        return other_length or chars > _MOST_CHARS_PER_TOKEN * input_tokens
