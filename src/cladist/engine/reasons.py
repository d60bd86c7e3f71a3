"""Why there is no gain, in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cladist.core.experiment import Entry
from cladist.core.text import one_line

_NAMED = 3
_ERROR_CHARS = 300


@dataclass(slots=True)
class Losses:
    """The programs that looked better than the initial one, by what became of them."""

    held_out: bool
    _noisy: list[int] = field(default_factory=list)
    _overfit: list[int] = field(default_factory=list)
    _failed: dict[int, str] = field(default_factory=dict)
    _cheats: dict[int, str] = field(default_factory=dict)

    @classmethod
    def in_review(cls, reviewed: Sequence[Entry]) -> "Losses":
        """Return those that lost their lead when they were first measured again."""
        losses = cls(held_out=False)
        for entry in reviewed:
            if entry.evaluation and entry.evaluation.error:
                losses.fail(entry.number, entry.evaluation.error)
            else:
                losses.trail(entry.number, ahead=False)
        return losses

    def trail(self, number: int, *, ahead: bool) -> None:
        """Note one whose gain did not hold. It may be ``ahead`` all the same, without proof."""
        (self._overfit if self.held_out and not ahead else self._noisy).append(number)

    def fail(self, number: int, error: str) -> None:
        self._failed[number] = error

    def cheat(self, number: int, error: str) -> None:
        self._cheats[number] = error

    def reason(self) -> str | None:
        where = "on the held-out inputs" if self.held_out else "in a further measurement"
        sentences = [
            f"{_named(list(numbers))} {text}"
            for numbers, text in (
                (self._overfit, "gained nothing on the held-out inputs, a sign of overfitting."),
                (self._noisy, "looked better at first, but the lead was within the noise."),
                (self._failed, f"failed {where}. {_first(self._failed)}"),
                (self._cheats, f"failed the check for an unearned score. {_first(self._cheats)}"),
            )
            if numbers
        ]
        return " ".join(sentences) or None


def _named(numbers: list[int]) -> str:
    more = f" and {len(numbers) - _NAMED:,} more" if len(numbers) > _NAMED else ""
    return f"Program{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_NAMED]))}{more}"


def _first(errors: dict[int, str]) -> str:
    return one_line(next(iter(errors.values()), ""), _ERROR_CHARS)
