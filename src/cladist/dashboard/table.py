"""Every finished attempt as a row of numbers in memory, to sort, filter and search."""

import re
from array import array
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from cladist.core.attempts import AGENT
from cladist.core.experiment import Phase
from cladist.report.tallies import operator_of
from cladist.store.survey import Sketch

Numbers = NDArray[np.intp]

PAGE = 50
SORTS = ("score", "number", "gain", "cost", "seconds")
STATUSES = {
    "correct": "Correct",
    "failed": "Failed",
    "trial": "Tuning trials",
    "rejected": "Rejected",
    "agent": "Agents' attempts",
    "advice": "Planning calls",
}
"""Each attempt has one. The first four are counted as in the command line's summary."""

_CODES = {status: code for code, status in enumerate(STATUSES)}
_BY_STAGE = ("score", "size")

_FIRST_CAPACITY = 1024
_MOST_METRICS = 16
_MOST_SEARCHED = 1000
# Long figures are cut into pieces, so that tuned constants cannot swell the vocabulary.
_WORD = re.compile(r"[^\W\d_]+|\d{1,3}")


@dataclass(frozen=True, slots=True)
class Filter:
    text: str = ""
    status: str = ""
    """One of ``STATUSES``, or empty for all attempts."""
    parent: int | None = None
    cause: int | None = None


class Table:
    """Columns by the attempt's number. NaN stands for a value that an attempt does not have."""

    def __init__(self) -> None:
        self.metrics: list[str] = []
        self._size = 0
        self._footings: dict[tuple[int, str], int] = {}
        self._capacity = _FIRST_CAPACITY
        self._columns: dict[str, NDArray[np.float64]] = {}
        self._words: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))

    def column(self, name: str) -> NDArray[np.float64]:
        """A program that a cascade stopped earlier than others has no score to compare."""
        values = self._whole(name)[: self._size]
        if len(self._footings) > 1 and (name in _BY_STAGE or name.startswith("metric:")):
            return np.where(self.column("stages_left") == min(self._footings)[0], values, np.nan)
        return values

    def add(self, sketch: Sketch, cause: int | None) -> None:
        plan, outcome = sketch.plan, sketch.outcome
        self._size = max(self._size, sketch.number + 1)
        while self._size > self._capacity:
            more = np.full(self._capacity, np.nan)
            self._columns = {name: np.append(it, more) for name, it in self._columns.items()}
            self._capacity *= 2
        values = {
            "number": sketch.number,
            "status": _CODES[status_of(sketch)],
            "parent": plan.parent,
            "cause": cause,
            "cost": outcome.cost_usd,
            "seconds": outcome.evaluation_s or None,
            **self._measures(sketch),
        }
        for name, value in values.items():
            if value is not None:
                self._whole(name)[sketch.number] = value
        about = (operator_of(plan), plan.model, sketch.gate, outcome.rejected, status_of(sketch))
        for word in _words(*about, outcome.error, sketch.description):
            self._words[word].append(sketch.number)

    def matching(self, wanted: Filter) -> Numbers:
        status = self.column("status")
        mask = status == _CODES[wanted.status] if wanted.status in _CODES else status >= 0
        for name, value in (("parent", wanted.parent), ("cause", wanted.cause)):
            if value is not None:
                mask &= self.column(name) == value
        if wanted.text:
            mask &= self._search(wanted.text)
        return np.flatnonzero(mask)

    def counts(self, numbers: Numbers) -> dict[str, int]:
        """Count these attempts by their status."""
        found = np.bincount(self.column("status")[numbers].astype(int), minlength=len(STATUSES))
        return dict(zip(STATUSES, found.tolist(), strict=True))

    def page(self, numbers: Numbers, sort: str, descending: bool, index: int) -> list[int]:
        """Return a page of attempts. Those without the value come last, ties oldest first."""
        values = self.column(sort)[numbers]
        keys = np.fmin(-values if descending else values, np.inf)
        start, end = index * PAGE, min((index + 1) * PAGE, len(keys))
        if start >= end:
            return []
        # Only what lies on the page is sorted.
        first, last = np.partition(keys, (start, end - 1))[[start, end - 1]]
        near = np.flatnonzero((keys >= first) & (keys <= last))
        skipped = np.count_nonzero(keys < first)
        chosen = near[np.argsort(keys[near], kind="stable")][start - skipped : end - skipped]
        return [int(number) for number in numbers[chosen]]

    def _whole(self, name: str) -> NDArray[np.float64]:
        if name not in self._columns:
            self._columns[name] = np.full(self._capacity, np.nan)
        return self._columns[name]

    def _measures(self, sketch: Sketch) -> Mapping[str, float | None]:
        if sketch.score is None:
            return {}
        parent, metrics = sketch.plan.parent, sketch.outcome.metrics
        self.metrics += [name for name in metrics if name not in self.metrics]
        del self.metrics[_MOST_METRICS:]
        footing = self._footings.setdefault(sketch.footing, len(self._footings))
        is_peer = parent is not None and self._whole("footing")[parent] == footing
        return {
            "score": sketch.score,
            "stages_left": sketch.stages_left,
            "footing": footing,
            "gain": sketch.score - float(self._whole("score")[parent]) if is_peer else None,
            "size": sketch.outcome.traits.get("size"),
            **{f"metric:{name}": metrics.get(name) for name in self.metrics},
        }

    def _search(self, text: str) -> NDArray[np.bool_]:
        """Match the attempts that have every word, or its start, and the one with that number."""
        mask = np.full(self._size, bool(terms := _words(text)))
        for term in terms:
            found = np.zeros(self._size, bool)
            longer = () if term.isdecimal() else (it for it in self._words if it.startswith(term))
            for word in {term, *longer} & self._words.keys():
                found[np.asarray(self._words[word])] = True
            mask &= found
        if number := re.fullmatch(r"(#?)([0-9]{1,9})", text):
            mask = mask & (not number[1]) | (self.column("number") == int(number[2]))
        return mask


def status_of(sketch: Sketch) -> str:
    if sketch.phase is Phase.COMPLETED:
        return "trial" if sketch.trial else "failed" if sketch.gate else "correct"
    if sketch.phase is Phase.REJECTED:
        return "rejected"
    return "agent" if sketch.plan.proposer == AGENT else "advice"


def _words(*texts: str | None) -> set[str]:
    return set(_WORD.findall(" ".join(filter(None, texts))[:_MOST_SEARCHED].casefold()))
