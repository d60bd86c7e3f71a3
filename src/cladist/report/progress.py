"""Follows a run, and reports it as plain lines."""

import re
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import TextIO

from cladist.core.attempts import Outcome, Plan
from cladist.core.experiment import Experiment
from cladist.core.settings import Settings
from cladist.core.text import one_line, printable
from cladist.core.watcher import Watcher
from cladist.report.words import counted, dollars, duration, limits_text, number

_MAX_CAUSES = 200
_FIGURES = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_QUIET_S = 30.0
_LEAST_GAP_S = 2.0


def cause_of(error: str) -> str:
    """Return what errors that differ only in their figures have in common."""
    return one_line(_FIGURES.sub("N", error), 100)


class Progress(Watcher, ABC):
    """Gathers what a display needs."""

    def __init__(self) -> None:
        self.experiment: Experiment | None = None
        self.settings = Settings()
        self.share = 0.0
        self.causes: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self.trend: list[tuple[int, float]] = []
        """The best score, by the number of outcomes at which it was reached."""
        self.agents: dict[int, str] = {}
        """What each agent is doing, by its attempt. It is replaced whole, for other threads."""
        self._outcomes = 0
        self._began = time.monotonic()
        self._elapsed_before_s = 0.0
        self._share_before: float | None = None
        self._said_at: dict[str, float] = {}

    def notice(self, text: str) -> None:
        """Print a line, unless one like it was printed a moment ago, as retries would have it."""
        now, gist = time.monotonic(), _FIGURES.sub("N", text)
        self._said_at = {it: at for it, at in self._said_at.items() if now - at < _QUIET_S}
        if gist not in self._said_at:
            self._said_at[gist] = now
            self._print(text)

    @abstractmethod
    def _print(self, text: str) -> None: ...

    def begin(self, experiment: Experiment, settings: Settings, workers: int) -> None:
        self.experiment, self.settings = experiment, settings
        self._began, self._elapsed_before_s = time.monotonic(), experiment.elapsed_s
        budget = limits_text(settings.budget.model_dump())
        self.notice(
            f"Experiment {experiment.nickname}: {budget}; {counted(workers, 'worker')}, "
            f"{experiment.sandbox} sandbox, seed {settings.seed}."
        )

    def update(
        self, experiment: Experiment, outcomes: Sequence[tuple[Plan, Outcome]], progress: float
    ) -> None:
        self.experiment, self.share = experiment, progress
        if self._share_before is None:
            self._share_before = progress
        for plan, outcome in outcomes:
            self._outcomes += 1
            if (rank := outcome.rank) and rank.correct:
                if not self.trend or rank.score > self.trend[-1][1]:
                    self.trend.append((self._outcomes, rank.score))
            elif outcome.error and (plan.model or not (self.settings.models or outcome.rejected)):
                refused = outcome.rejected and f"reply refused: {outcome.rejected}"
                cause = refused or cause_of(outcome.error)
                if cause in self.causes or len(self.causes) < _MAX_CAUSES:
                    self.causes[cause] += 1
                    self._examples[cause] = refused or one_line(outcome.error, 100)

    def activity(self, attempt: int, text: str | None) -> None:
        others = {number: it for number, it in self.agents.items() if number != attempt}
        self.agents = others if text is None else self.agents | {attempt: one_line(text, 70)}

    def commonest(self, most: int) -> list[tuple[str, int]]:
        """Return the latest error of each of the commonest causes, and the cause's count."""
        return [(self._examples[cause], count) for cause, count in self.causes.most_common(most)]

    def times(self) -> str:
        """Say how long the run has taken, and how long it has left at this pace."""
        running_s = time.monotonic() - self._began
        text = duration(self._elapsed_before_s + running_s)
        done = self.share - (self._share_before or 0)
        if done > 0.02 and self.share < 1 and running_s > _LEAST_GAP_S:
            text += f", about {duration(running_s * (1 - self.share) / done)} left"
        return text

    def counts(self, experiment: Experiment) -> str:
        limit = self.settings.budget.max_programs
        done = experiment.programs
        parts = [f"{done:,}/{limit:,} programs" if limit else counted(done, "program")]
        extras = {"failed": experiment.failed, "rejected": experiment.rejected}
        parts += [f"{count:,} {name}" for name, count in extras.items() if count]
        parts += [counted(experiment.trials, "tuning trial")] * bool(experiment.trials)
        return ", ".join(parts)

    def spend(self, experiment: Experiment) -> str:
        if not self.settings.models:
            return "no model"
        return f"{counted(experiment.calls, 'call')}, cost {dollars(experiment.cost_usd)}"


class Lines(Progress):
    """Prints a line for a new best score, and otherwise now and then."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._stream = stream
        self._printed_at = -_QUIET_S
        self._best: float | None = None

    def _print(self, text: str) -> None:
        try:
            print(printable(text), file=self._stream, flush=True)
        except OSError:  # a closed pipe or a full disk must not end paid work
            return

    def update(
        self, experiment: Experiment, outcomes: Sequence[tuple[Plan, Outcome]], progress: float
    ) -> None:
        super().update(experiment, outcomes, progress)
        gap_s = _QUIET_S if experiment.best_so_far == self._best else _LEAST_GAP_S
        if not experiment.programs or time.monotonic() - self._printed_at < gap_s:
            return
        self._printed_at, self._best = time.monotonic(), experiment.best_so_far
        parts = [f"best {number(self._best)}", self.counts(experiment)]
        parts += [self.spend(experiment), self.times()]
        parts += [f"most failures: {cause}" for cause, _ in self.commonest(1)]
        parts += [f"agent {attempt}: {text}" for attempt, text in list(self.agents.items())[:4]]
        self._print(" | ".join(parts))
