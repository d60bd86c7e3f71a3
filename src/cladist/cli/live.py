"""The live view of a run, on a terminal."""

from bisect import bisect_right
from collections.abc import Sequence

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from cladist.core.attempts import Outcome, Plan
from cladist.core.experiment import Experiment
from cladist.core.text import one_line, printable
from cladist.report.progress import Progress
from cladist.report.words import number

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 30
_CAUSES_SHOWN = 3
_AGENTS_SHOWN = 8


class LiveView(Progress):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console
        self._top_causes: list[tuple[str, int]] = []
        self.live = Live(console=console, get_renderable=self._render, transient=True)

    def _print(self, text: str) -> None:
        self._console.print(Text(printable(text)))

    def update(
        self, experiment: Experiment, outcomes: Sequence[tuple[Plan, Outcome]], progress: float
    ) -> None:
        super().update(experiment, outcomes, progress)
        self._top_causes = self.commonest(_CAUSES_SHOWN)  # another thread draws them

    def _render(self) -> RenderableType:
        experiment = self.experiment
        if experiment is None or not experiment.programs:
            return Text("Evaluating the initial program…", style="dim")
        best = Text.assemble(
            (number(experiment.best_so_far), "bold green"),
            f"  {sparkline(self.trend, experiment.sequence)}  ",
            (f"from {number(experiment.score_to_beat)}", "dim"),
        )
        bar = Table.grid(padding=(0, 2))
        bar.add_row(ProgressBar(1, self.share, width=_WIDTH), Text(self.times()))
        grid = Table.grid(padding=(0, 2))
        grid.add_column(style="dim", no_wrap=True)
        grid.add_column(no_wrap=True)
        grid.add_row()
        grid.add_row(Text(one_line(experiment.objective or "best", 24)), best)
        grid.add_row("progress", bar)
        grid.add_row("evaluated", Text(self.counts(experiment)))
        grid.add_row("spend", Text(self.spend(experiment)))
        for attempt, text in list(self.agents.items())[:_AGENTS_SHOWN]:
            grid.add_row(f"agent {attempt}", Text(text))
        for place, (cause, count) in enumerate(self._top_causes):
            grid.add_row("" if place else "failures", Text(f"{count:,} x {cause}", "yellow"))
        return grid


def sparkline(trend: Sequence[tuple[int, float]], length: int) -> str:
    """Draw the best score over a run of ``length`` outcomes."""
    if not trend:
        return ""
    low, high = trend[0][1], trend[-1][1]
    bars = []
    for step in range(1, _WIDTH + 1):
        place = bisect_right(trend, length * step / _WIDTH, key=lambda point: point[0])
        height = (trend[max(place - 1, 0)][1] - low) / (high - low or 1)
        bars.append(_BARS[round(min(1, height) * (len(_BARS) - 1))])
    return "".join(bars)
