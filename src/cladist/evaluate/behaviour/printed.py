"""Tells the answers in a printed text from its times, sizes and other measurements."""

import re
import time
from collections.abc import Collection, Sequence

_NUMBER = r"[-+]?\d[\d,]*\.?\d*(?:[eE][-+]?\d+)?"
_MEASURED = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,+Z-]*|\b\d+:\d\d:\d\d[\d.]*|\b0x[0-9a-f]{6,}|(?<=\.py):\d+"
    rf"|\s*(?<![\w.]){_NUMBER}\s*(?:[nµμum]?s(?:ec(?:ond)?s?)?|[a-z]+seconds?|min|[kmg]i?b|[kmg]?hz"
    r"|[x\u00d7]|[kmg]? ?(?:ops|flops|[a-z]*/s(?:ec)?|\w+ per sec\w*|loops?))(?![\w(])"
    r"|(?:(?<![a-z])(?:time[sd]?|timing|runtime|elapsed|took|sec(?:ond)?s?|duration|speed(?:up)?"
    r"|throughput|latency|wall|cpu|memory|rss|[nµum]s|ops)|_s)(?![a-z])"
    rf"[^\d\n,;]{{0,20}}{_NUMBER}",
    re.IGNORECASE,
)
_NEVER_AN_ANSWER = re.compile(r"0x|^:|\d\s*[kmg]i?b|memory|rss|ops|loop", re.IGNORECASE)
_MANY, _PRECISE = 20, 5
"""So many measurements, or one with so many digits, would not come out the same twice."""


def answer_lines(text: str, again: Sequence[str]) -> set[int]:
    """Return the lines whose times and dates are data. ``again`` is what other runs printed."""
    if not again:
        return set()
    rows = enumerate(zip(*(it.split("\n") for it in (text, *again)), strict=False))
    steady = {at: row[0] for at, row in rows if len(set(row)) == 1}
    found = {it for line in steady.values() for it in _MEASURED.findall(line)}
    found = {it for it in found if not _NEVER_AN_ANSWER.search(it)}
    earlier = (it for it in found if not it.startswith(time.strftime("%Y-")))
    precise = any(len(re.sub(r"\D", "", it).strip("0")) >= _PRECISE for it in earlier)
    return set(steady) if precise or len(found) >= _MANY else set()


def masked(text: str, answers: Collection[int]) -> list[str]:
    """Return the lines without their measurements, or the padding that follows from those."""

    def unless_answer(found: re.Match[str]) -> str:
        return "\0" if _NEVER_AN_ANSWER.search(found[0]) else found[0]

    lines = (
        _MEASURED.sub(unless_answer if at in answers else "\0", line)
        for at, line in enumerate(text.split("\n"))
    )
    return [re.sub(r"([=_ -])\1+", r"\1", line) if "\0" in line else line for line in lines]


def steady_lines(text: str, again: Sequence[str], place: str, noise: set[str]) -> list[str]:
    """Return the lines in which something besides a measurement is compared."""
    lines = enumerate(masked(text, answer_lines(text, again)), start=1)
    noisy = {
        kind.partition(", line ")[2].partition(",")[0] for kind in noise if kind.startswith(place)
    }
    return [
        line
        for at, line in lines
        if place not in noise
        and str(at) not in noisy
        and re.search(r"\d" if "\0" in line else r"\w", line)
    ]
