"""The templates that the pages, the reports and the notebook view share."""

import re
from base64 import b64encode
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from cladist.core.text import one_line, printable
from cladist.report import charts, code, curve, words
from cladist.report.summary import Summary
from cladist.report.tallies import operator_of, short_of

_BACKTICKS = re.compile("`+")


@cache
def templates(*packages: str) -> Environment:
    """Return our templates, and those of these packages."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(each) for each in (*packages, "cladist.report")]),
        autoescape=select_autoescape(["html", "svg"]),
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "number": words.number,
        "dollars": words.dollars,
        "duration": words.duration,
        "counted": words.counted,
        "stop_cause": words.stop_cause,
        "one_line": one_line,
        "operator": operator_of,
        "short_of": short_of,
        "count": "{:,}".format,
        "signed": lambda value: f"{value:+.4g}" if value else "0",
        "seconds": lambda it: words.duration(it) if it > 99 else f"{it:.2f} s",
        "share": _share,
        "moment": lambda at: f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC",
        "base64": lambda data: b64encode(data).decode(),
        "sha256": lambda text: sha256(text.encode(errors="replace")).digest(),
        "parameters": words.task_parameters,
        "code_span": _code_span,
        "fence": lambda text: "``" + _ticks(text),
    }
    environment.globals |= {
        "AXES": curve.AXES,
        "axes_of": curve.axes_of,
        "axis": charts.axis,
        "curve_chart": charts.curve_chart,
        "effort": _effort,
        "distinct": words.distinct,
        "changes": code.changes,
        "listing": code.listing,
    }
    return environment


def render(name: str, **values: object) -> str:
    return templates().get_template(name).render(values)


def _printable(value: object) -> object:
    """Escaping stops markup. This stops what would reorder text, or act on a terminal."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _effort(summary: Summary) -> list[str]:
    """Return what a run took, starting with what was paid for."""
    parts = [
        summary.cost_usd and words.dollars(summary.cost_usd),
        summary.model_calls and words.counted(summary.model_calls, "call"),
        words.duration(summary.elapsed_s),
        words.counted(summary.programs, "program"),
        summary.trials and words.counted(summary.trials, "tuning trial"),
        not summary.model_calls and "no model",
    ]
    return [part for part in parts if isinstance(part, str)]


def _share(part: float, whole: float) -> str:
    share = part / whole if whole else 0
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def _ticks(text: str) -> str:
    """Return more backticks than the text has in a row."""
    return "`" * (1 + max(map(len, _BACKTICKS.findall(text)), default=0))


def _code_span(text: str, width: int = 200) -> str:
    """Quote text for Markdown. Only in code does GitHub make no link, mention or image of it."""
    line = one_line(text, width)
    gap = " " if "`" in line or not line else ""
    return f"{_ticks(line)}{gap}{line}{gap}{_ticks(line)}"
