"""Gives every RUNNING experiment an engine, on whichever server claims it first."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress

from cladist.core.access import project_of
from cladist.core.attempts import Outcome, Plan
from cladist.core.errors import CladistError, ModelRefused, NotFound, StoreError, WrongState
from cladist.core.experiment import Experiment, State, Stop
from cladist.core.together import wait
from cladist.core.watcher import Watcher
from cladist.engine.control import HANDED_OVER, Control
from cladist.engine.engine import Engine
from cladist.engine.parts import Parts
from cladist.propose.factory import build_proposers
from cladist.search.factory import build_strategy
from cladist.server import configs
from cladist.server.models import Meter, open_served
from cladist.server.offer import Offer
from cladist.store.experiment_store import ExperimentStore
from cladist.store.projects import Projects
from cladist.store.store import Store

_log = logging.getLogger(__name__)
_POLL_S = 1.0
_FAULT = Stop(State.FAILED, "fault", "The server met a fault, which its log shows. Try to resume.")


class Supervisor:
    """A claim ends with its process, so polling for claims is all that a takeover needs."""

    def __init__(self, store: Store, offer: Offer) -> None:
        self.owned: dict[str, Control] = {}
        self._store = store
        self._offer = offer
        self._meter = Meter(store, offer)
        self._news = asyncio.Event()
        self._closing = False

    def wake(self, id: str) -> None:
        """Say that this server has changed an experiment."""
        if control := self.owned.get(id):
            control.wake()
        else:
            self._news.set()

    def close(self) -> None:
        """Have ``run`` return, once the model calls in flight are stored."""
        self._closing = True
        self._news.set()
        for control in self.owned.values():
            control.halt(HANDED_OVER)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as engines:
            while not self._closing:
                self._news.clear()
                try:
                    for records in await self._store.run(self._claim, set(self.owned)):
                        self.owned[records.id] = Control()
                        engines.create_task(self._own(records))
                except StoreError as error:
                    _log.error("%s", error)
                # Submissions to other servers' engines wake us too.
                await asyncio.sleep(_POLL_S / 20)
                await wait(self._news, _POLL_S)
            self.close()

    def _claim(self, owned: set[str]) -> list[ExperimentStore]:
        claimed = []
        for id in set(Projects(self._store).active()) - owned:
            with suppress(NotFound, StoreError):  # the next poll tries again
                if (records := self._store.open(id)).claim():
                    claimed.append(records)
        return claimed

    async def _own(self, records: ExperimentStore) -> None:
        try:
            await self._drive(records, self.owned[records.id])
        except (NotFound, WrongState):
            pass  # it was deleted, or another server has taken it over
        except StoreError as error:
            _log.error("%s", error)
            await asyncio.sleep(_POLL_S)
        finally:
            with suppress(CladistError):
                await records.run(records.release)
            del self.owned[records.id]
            self._news.set()

    async def _drive(self, records: ExperimentStore, control: Control) -> None:
        experiment = await records.run(records.experiment)
        try:
            await self._search(records, experiment, control)
            return
        except ModelRefused as error:
            stop = Stop(State.FAILED, "model_refused", str(error))
        except (NotFound, WrongState, StoreError):
            raise
        except Exception:  # noqa: BLE001 (one experiment's fault must not end the others)
            _log.exception("%s has failed.", experiment.name)
            stop = _FAULT
        await records.run(records.end_run, stop, experiment.resumed_at)

    async def _search(
        self, records: ExperimentStore, experiment: Experiment, control: Control
    ) -> None:
        task = await records.run(records.task)
        settings, project = task.settings, project_of(experiment.session)
        control.watcher = _Endings(experiment, control, self._store.clock)
        async with open_served(self._offer, self._meter, project, settings, control) as models:
            parts = Parts(task, build_strategy(settings), build_proposers(task), models)
            await Engine(records, experiment, parts, control).run()


class _Endings(Watcher):
    """Ends a run by the API's rules, which do not wait for work that is under way."""

    def __init__(
        self, experiment: Experiment, control: Control, clock: Callable[[], float]
    ) -> None:
        run = configs.load(experiment.config or {}).run_settings
        self._max_programs = run.max_programs
        self._idle_s = configs.seconds(run.idle_timeout)
        self._control = control
        self._clock = clock

    def update(
        self, experiment: Experiment, outcomes: Sequence[tuple[Plan, Outcome]], progress: float
    ) -> None:
        active_at = max(experiment.resumed_at or 0, experiment.evaluated_at or 0)
        if experiment.programs >= self._max_programs:
            self._control.halt(Stop(State.COMPLETED, "max_programs"))
        elif self._clock() - active_at >= self._idle_s:
            message = f"No evaluation came for {self._idle_s:g} s. Start a worker, and resume."
            self._control.halt(Stop(State.PAUSED, "idle", message))
