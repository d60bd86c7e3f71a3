"""The best score so far, as an image."""

import warnings
from collections.abc import Sequence
from io import BytesIO

from cladist.core.errors import InputError
from cladist.core.extras import missing_extra
from cladist.core.text import one_line
from cladist.report.charts import COLOURS, Chart, curve_chart
from cladist.report.curve import Against, Curve, axes_of
from cladist.report.render import render

_KINDS = ("svg", "png", "pdf", "jpg", "jpeg")


def plot(curves: Sequence[Curve], kind: str, against: Against | None, title: str | None) -> bytes:
    """Draw the curves in the format that has ``kind`` as its suffix."""
    axes = axes_of(curves)
    if kind not in _KINDS:
        raise InputError("End the image's name in .svg, .png, .pdf or .jpg.")
    if len(curves) > len(COLOURS):
        raise InputError(f"One chart takes at most {len(COLOURS)} experiments.")
    if against is not None and against not in axes:
        raise InputError(f"There is no known {against} to plot against. Try {' or '.join(axes)}.")
    chart = curve_chart(curves, against or axes[0])
    if chart is None:
        raise InputError("There is no correct program to plot. See: ae results failed EXPERIMENT")
    if title is None:
        title = ", ".join(curve.experiment.nickname for curve in curves)
    if kind == "svg":
        return render("plot.svg", drawn=chart, title=one_line(title, 90)).encode()
    return _with_matplotlib(chart, kind, one_line(title, 90))


def _with_matplotlib(chart: Chart, kind: str, title: str) -> bytes:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise missing_extra("plot", f"A .{kind}, unlike a .svg,") from None
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.subplots()
    others, failures = chart.others, chart.failures
    axes.scatter([it.x for it in others], [it.y for it in others], 10, "#8b949e", alpha=0.4, lw=0)
    axes.vlines(failures, 0, 2, "#d1453b", alpha=0.5, linewidth=1)
    for series in chart.series:
        xs, ys = ([corner[at] for corner in series.corners] for at in (0, 1))
        axes.plot(xs, ys, color=series.colour, label=series.name, linewidth=2, clip_on=False)
    for ours, theirs in ((chart.x, axes.xaxis), (chart.y, axes.yaxis)):
        places = [ours.place(value) for value, _ in ours.ticks]
        theirs.set_ticks(places, [label for _, label in ours.ticks], parse_math=False)
        theirs.set_label_text(one_line(ours.title, 60), parse_math=False)
    axes.set(xlim=(0, 100), ylim=(0, 100), axisbelow=True)
    axes.set_title(title, loc="left", fontweight="bold", parse_math=False)
    axes.grid(axis="y", color="#e3e6e8")
    axes.spines[["top", "right"]].set_visible(False)
    if len(chart.series) > 1:
        axes.legend(frameon=False, loc="lower right")
    image = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format=kind, dpi=160)
    return image.getvalue()
