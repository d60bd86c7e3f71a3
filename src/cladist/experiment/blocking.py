"""``cladist.open_experiment``: ask and tell for code that does not await."""

import asyncio
import atexit
import threading
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Self, TypeVar, Unpack

from cladist.core.errors import CladistError, ExperimentEnded, InputError
from cladist.experiment.ask_tell import AsyncOpenExperiment, Trial
from cladist.experiment.options import Options, Target
from cladist.experiment.outcomes import TrialOutcome
from cladist.runner.result import Result

T = TypeVar("T")


def open_experiment(
    task: Target, score: Callable[..., Any] | None = None, **options: Unpack[Options]
) -> "OpenExperiment":
    """Open an experiment to ask and tell, with the options of ``evolve``.

    An existing name continues. With no model, nothing is proposed but what you tell.
    """
    return OpenExperiment(AsyncOpenExperiment(task, score, options, own_loop=True))


class OpenExperiment:
    """Any thread may call its methods. It has a thread of its own, so it works in a notebook."""

    def __init__(self, experiment: AsyncOpenExperiment) -> None:
        self._experiment = experiment
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        self._is_closed = False
        try:
            self._call(experiment.__aenter__())
        except BaseException:
            self._end_thread()
            raise
        self.name = experiment.name
        atexit.register(self.close)

    def ask(self, parent: str | None = None) -> Trial:
        """Return the program that the search would build on, or the one with this id.

        Raise ``ExperimentEnded`` once a limit is reached.
        """
        return self._call(self._experiment.ask(parent))

    def tell(
        self,
        trial: Trial,
        *,
        files: Mapping[str, str] | None = None,
        reply: str | None = None,
        description: str = "",
    ) -> TrialOutcome:
        """Store and evaluate the changed ``files``, or a model's ``reply`` to the prompt."""
        told = self._experiment.tell(trial, files=files, reply=reply, description=description)
        return self._call(told)

    def history(self) -> list[dict[str, Any]]:
        """Return every program and rejected attempt, as the JSON Lines export has them."""
        if threading.current_thread() is self._thread:  # in a callback
            return self._experiment._rows()
        return self._call(self._experiment.history())

    def finish(self) -> Result:
        """Confirm the best program. Models that were given use the rest of their budget first."""
        return self._call(self._experiment.finish())

    def close(self) -> None:
        """Pause the experiment, unless it is finished. The evaluations under way are stored."""
        self._refuse_in_callback()
        if not self._is_closed:
            atexit.unregister(self.close)
            try:
                self._call(self._experiment.close())
            finally:
                self._end_thread()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())

    def _end_thread(self) -> None:
        self._is_closed = True
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def _refuse_in_callback(self) -> None:
        if threading.current_thread() is self._thread:
            raise InputError(
                "The experiment waits for its callback, which may therefore call only history(). "
                "To end the run, return True."
            )

    def _call(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            self._refuse_in_callback()
            if self._is_closed:
                raise ExperimentEnded(f"{self.name} has been closed. Open it again by its name.")
        except CladistError:
            work.close()
            raise
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
