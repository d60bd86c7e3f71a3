"""The best known values, and how a result compares with them."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from cladist.problems.catalog import ROOT

Entry = dict[str, Any]
"""A ``Record``'s fields as plain JSON, with its value as text."""

_LEAST_WIN = 1e-9
_KEYS = {"params", "by", "least", "most", "cut", "source", "date", "measured_on"}
_EXAMPLE = 'Write each as [[record]], with params = { n = 5 }, most = 1.25 and date = "2026-11".'


@dataclass(frozen=True, slots=True)
class Record:
    params: Mapping[str, Any]
    value: int | Decimal
    """With the digits that its source gives."""
    minimised: bool
    source: str
    date: str
    measured_on: str | None = None
    """Set where the value comes from other inputs than the task's, so that nothing can beat it."""
    cut: bool = False
    """Its further digits were cut off, and not rounded."""

    @property
    def score(self) -> int | Decimal:
        return -self.value if self.minimised else self.value

    def value_of(self, score: float) -> float:
        return -score if self.minimised else score

    def lead(self, value: float) -> float:
        """Return how far a value is ahead, or 0 if the record's digits cannot tell."""
        digit = 0 if isinstance(self.value, int) else 10.0 ** int(self.value.as_tuple().exponent)
        excess = value - float(self.value)
        if -_LEAST_WIN - digit * (not self.cut) <= excess <= _LEAST_WIN + digit:
            return 0.0
        return -excess if self.minimised else excess

    def against(self, score: float) -> str:
        """Say in a few words how a score stands."""
        lead = self.lead(self.value_of(score))
        if lead > 0:
            return f"better than the table of {self.date}"
        return f"short by {-lead:.3g}" if lead else "matches"

    def beside(self, value: float) -> str:
        """Return a line that compares a valid construction's value with this one."""
        lead = self.lead(value)
        if self.measured_on:
            standing = "was measured on other inputs"
        elif lead > 0:
            standing = f"beats it by {lead:.3g}. Check that the record still stands"
        else:
            standing = f"falls short by {-lead:.3g}" if lead else "matches it"
        return f"Best known: {self}. This result, {value:.10g}, {standing}."

    def __str__(self) -> str:
        where = f" on {self.measured_on}" if self.measured_on else ""
        return f"{self.value}{where} ({self.source}, {self.date})"


def entries(name: str) -> list[Entry]:
    """Return a built-in problem's records."""
    table = tomllib.loads((ROOT / "records.toml").read_text("utf-8"), parse_float=Decimal)
    return [entry for written in table.get(name, []) for entry in _entries(written)]


def read(text: str) -> list[Entry]:
    """Return the records of a task's own ``records.toml``, or raise ValueError with the cure."""
    groups = tomllib.loads(text, parse_float=Decimal).values()
    if not all(isinstance(it, list) and all(isinstance(e, dict) for e in it) for it in groups):
        raise ValueError(f"It holds something other than records. {_EXAMPLE}")
    return [entry for group in groups for written in group for entry in _entries(written)]


def _entries(written: Mapping[str, Any]) -> Iterator[Entry]:
    kinds, params = written.keys() & {"least", "most"}, written.get("params", {})
    if unknown := written.keys() - _KEYS:
        raise ValueError(f"A record has no {', '.join(sorted(unknown))}. {_EXAMPLE}")
    if len(kinds) != 1 or not isinstance(params, dict):
        raise ValueError(f"A record needs either most or least, and params as a table. {_EXAMPLE}")
    given, by = written[kind := kinds.pop()], written.get("by")
    sized = [({by: int(n)}, it) for n, it in given.items()] if by and type(given) is dict else []
    for size, value in sized or [({}, given)]:
        if type(value) not in (int, Decimal) or not Decimal(value).is_finite():
            raise ValueError(f"A record's {kind} must be a number, not {value!r:.40}. {_EXAMPLE}")
        plain = {name: float(it) if type(it) is Decimal else it for name, it in params.items()}
        yield {
            "params": plain | size,
            "value": str(value),
            "minimised": kind == "least",
            "source": str(written.get("source", "records.toml")),
            "date": str(written.get("date", "unknown date")),
            "measured_on": written.get("measured_on"),
            "cut": bool(written.get("cut")),
        }


def _record(entry: Entry) -> Record:
    text = entry["value"]
    value: Entry = {"value": int(text) if text.lstrip("-").isdigit() else Decimal(text)}
    return Record(**entry | value)


def records(name: str) -> list[Record]:
    """Return a problem's records, one for each size that has one."""
    return [_record(entry) for entry in entries(name)]


def among(known: Iterable[Entry], params: Mapping[str, Any]) -> Record | None:
    """Return the first record that applies to these parameters."""
    return next((_record(it) for it in known if it["params"].items() <= params.items()), None)


def best_known(name: str, params: Mapping[str, Any]) -> Record | None:
    return among(entries(name), params)


def comparison(name: str, params: Mapping[str, Any], score: float) -> str | None:
    """Return a line that sets a correct program's score beside the best known value."""
    record = best_known(name, params)
    if record is None:
        return None
    value = record.value_of(score)
    # Where the value is a count, a fraction in the score only breaks ties.
    return record.beside(int(value) if isinstance(record.value, int) else value)
