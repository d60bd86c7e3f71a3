"""The best known values, and how a result compares with them."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from cladist.problems.catalog import ROOT

_LEAST_WIN = 1e-9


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

    @property
    def score(self) -> int | Decimal:
        return -self.value if self.minimised else self.value

    def beside(self, value: float) -> str:
        """Return a line that compares a valid construction's value with this one."""
        lead = (value - float(self.value)) * (-1 if self.minimised else 1)
        margin = _LEAST_WIN
        if isinstance(self.value, Decimal):  # the true record may differ in the last digit
            margin += 10.0 ** int(self.value.as_tuple().exponent)
        if self.measured_on:
            standing = "was measured on other inputs"
        elif lead > margin:
            standing = f"beats it by {lead:.3g}. Check that the record still stands"
        elif lead < -margin:
            standing = f"falls short by {-lead:.3g}"
        else:
            standing = "matches it"
        return f"Best known: {self}. This result, {value:.10g}, {standing}."

    def __str__(self) -> str:
        where = f" on {self.measured_on}" if self.measured_on else ""
        return f"{self.value}{where} ({self.source}, {self.date})"


def records(name: str) -> list[Record]:
    """Return a problem's records, one for each size that has one."""
    table = tomllib.loads((ROOT / "records.toml").read_text("utf-8"), parse_float=Decimal)
    return [
        Record(
            params=entry.get("params", {}),
            value=entry["least" if "least" in entry else "most"],
            minimised="least" in entry,
            source=entry["source"],
            date=entry["date"],
            measured_on=entry.get("measured_on"),
        )
        for entry in table.get(name, [])
    ]


def best_known(name: str, params: Mapping[str, Any]) -> Record | None:
    return next((each for each in records(name) if each.params.items() <= params.items()), None)


def comparison(name: str, params: Mapping[str, Any], score: float) -> str | None:
    """Return a line that sets a correct program's score beside the best known value."""
    record = best_known(name, params)
    if record is None:
        return None
    value = -score if record.minimised else score
    # Where the value is a count, a fraction in the score only breaks ties.
    return record.beside(int(value) if isinstance(record.value, int) else value)
