"""One run that Python code has started. ``evolve`` and ``open_experiment`` both are one."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cladist.core.home import store_location
from cladist.core.task import Task
from cladist.engine.control import Control
from cladist.engine.parts import Supplied
from cladist.experiment.options import Options, nickname_of
from cladist.experiment.outcomes import Following
from cladist.report.catalog import Catalog
from cladist.report.progress import Lines
from cladist.runner import runs
from cladist.runner.prepare import Mends
from cladist.runner.result import Result, result_of
from cladist.runner.starts import starting
from cladist.store.store import Store
from cladist.tasks.function import function_source, is_function_task


def control_of(options: Options) -> Control:
    return Control(None if options.get("quiet") else Lines(sys.stderr))


class PythonRun:
    def __init__(
        self, options: Options, supplied: Supplied, control: Control, *, own_loop: bool
    ) -> None:
        self.store = Store(store_location(options.get("store")), inline=own_loop)
        self.following = Following(self.store, control, options.get("callback"))
        self._options, self._supplied, self._control = options, supplied, control

    async def start(self, task: Task) -> Result:
        store, start, name = self.store, self._options.get("start_from"), self._options.get("name")
        named = os.fspath(start) if isinstance(start, os.PathLike) else nickname_of(start or "")
        task, earlier = starting(task, Catalog(store), named, self._options.get("params"))
        ended = await runs.start(store, task, self._control, name, earlier, self._supplied)
        return self._result(ended)

    async def resume(self, name: str, changes: Mapping[str, Any], mends: Mends) -> Result:
        self.following.is_resume = True
        ended = await runs.resume(self.store, name, changes, self._control, mends, self._supplied)
        return self._result(ended)

    def _result(self, ended: runs.Ended) -> Result:
        if self.following.error:
            raise self.following.error
        result = result_of(ended)
        if result.files and is_function_task(ended.records.task()):
            return replace(result, source=function_source(result.files))
        return result
