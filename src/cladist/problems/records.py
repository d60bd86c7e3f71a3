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

    @property
    def margin(self) -> float:
        """How far a result must be from the value before it is known to differ."""
        if isinstance(self.value, int):
            return _LEAST_WIN
        return _LEAST_WIN + 10.0 ** int(self.value.as_tuple().exponent)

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
    if isinstance(record.value, int):
        score = int(score)  # the fraction in matmul's score only breaks ties
    lead = score - float(record.score)
    if record.measured_on:
        standing = "was measured on other inputs"
    elif lead > record.margin:
        standing = f"beats it by {lead:.3g}. Check that the record still stands"
    elif lead < -record.margin:
        standing = f"falls short by {-lead:.3g}"
    else:
        standing = "matches it"
    value = -score if record.minimised else score
    return f"Best known: {record}. This result, {value:.10g}, {standing}."
