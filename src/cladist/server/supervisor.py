"""Gives every RUNNING experiment an engine, on whichever server claims it first."""

import asyncio
import logging
from contextlib import suppress
from weakref import WeakValueDictionary

from cladist.core.access import project_of
from cladist.core.errors import CladistError, ModelRefused, NotFound, StoreError, WrongState
from cladist.core.experiment import Experiment, State, Stop
from cladist.core.together import Signal, wait
from cladist.engine.control import HANDED_OVER, Control
from cladist.engine.engine import Engine
from cladist.engine.parts import Parts
from cladist.propose.factory import build_proposers
from cladist.search.factory import build_search
from cladist.server import configs
from cladist.server.models import open_served
from cladist.server.offer import Offer
from cladist.server.slow_models import SlowModelWatcher
from cladist.store.experiment_store import ExperimentStore
from cladist.store.projects import Projects
from cladist.store.store import Store

_log = logging.getLogger(__name__)
_POLL_S = 1.0
_FAULT = Stop(State.FAILED, "fault", "The server met a fault, which its log shows. Try to resume.")


class EngineHost:
    """A claim ends with its process, so polling for claims is all that a takeover needs."""

    def __init__(self, store: Store, offer: Offer) -> None:
        self.owned: dict[str, Control] = {}
        self._store = store
        self._offer = offer
        self._offers: WeakValueDictionary[str, Signal] = WeakValueDictionary()
        self._news = asyncio.Event()
        self.closing = False

    def wake(self, id: str) -> None:
        """Say that this server has changed an experiment."""
        if control := self.owned.get(id):
            control.wake()
        else:
            self._news.set()

    def offers(self, id: str) -> Signal:
        """Return what fires when this server's engine has a new job for an experiment, or ends."""
        return self._offers.setdefault(id, Signal())

    def close(self) -> None:
        """Have ``run`` return, once the model calls in flight are stored."""
        self.closing = True
        self._news.set()
        for control in self.owned.values():
            control.leave(HANDED_OVER)
        for offered in list(self._offers.values()):
            offered.fire()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as engines:
            while not self.closing:
                self._news.clear()
                try:
                    for records in await self._store.run(self._claim, set(self.owned)):
                        self.owned[records.id] = control = Control()
                        control.offered = self.offers(records.id)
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
                await self._store.run(records.release)
            self.owned.pop(records.id).offered.fire()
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
        if experiment.confirming:
            await records.run(records.save_confirmation, None)

    async def _search(
        self, records: ExperimentStore, experiment: Experiment, control: Control
    ) -> None:
        task = await records.run(records.task)
        cap_usd = self._offer.cap_usd(project_of(experiment.session))
        idle_s = configs.seconds(configs.load(experiment.config or {}).run_settings.idle_timeout)
        control.watcher = SlowModelWatcher(experiment)
        async with open_served(self._offer, task.settings, control) as models:
            strategy, proposers = build_search(task), build_proposers(task)
            parts = Parts(task, strategy, proposers, models, cap_usd, idle_s)
            await Engine(records, experiment, parts, control, task.settings.workers or 1).run()
