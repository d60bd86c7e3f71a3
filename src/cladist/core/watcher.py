"""How a running engine tells a display what is happening."""

from collections.abc import Sequence

from cladist.core.attempts import Outcome, Plan
from cladist.core.experiment import Experiment
from cladist.core.settings import Settings


class Watcher:
    """Follows a run. This one ignores everything."""

    def begin(self, experiment: Experiment, settings: Settings, workers: int) -> None:
        """Take the experiment as it stands when the search starts."""

    def notice(self, text: str) -> None:
        """Take a line for the user."""

    def update(
        self, experiment: Experiment, outcomes: Sequence[tuple[Plan, Outcome]], progress: float
    ) -> None:
        """Take the experiment's totals, and the outcomes since the last update."""

    def activity(self, attempt: int, text: str | None) -> None:
        """Take what an agent is doing, or None once it has ended."""
