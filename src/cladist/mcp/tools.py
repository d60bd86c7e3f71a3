"""Carries out the tools of ``ae mcp``."""

import asyncio
import json
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cladist.core.errors import CladistError, ExperimentEnded, InputError
from cladist.core.experiment import State
from cladist.experiment.ask_tell import AsyncOpenExperiment, Trial
from cladist.experiment.options import Options, read_options, task_of
from cladist.llm.tool_server import ToolAnswer, serve_stdio, tool_server
from cladist.mcp import arguments as tools
from cladist.mcp.background import start_run
from cladist.propose.prompt_parts import clip
from cladist.report.catalog import Catalog
from cladist.report.export import export_rows
from cladist.runner.check import check_task
from cladist.store.store import Store

Json = dict[str, Any]
PATIENCE_S = 45.0
"""Clients give up on a call after a minute, so longer work is handed back as unfinished."""
_SHOWN_CHARS = 30_000
_POLL_S = 0.5
_INSTRUCTIONS = (
    "Cladist scores programs in a sandbox, keeps every one, and confirms whether a gain is real. "
    "To improve code yourself: check_task, open_experiment, then ask and submit as often as it "
    "pays, then finish and patch. Report a gain only if the verdict is improved."
)
_UNFINISHED = {
    "status": "working",
    "message": "This is still under way. Call again with the same arguments to get its result.",
}


async def serve(store: Store, location: str) -> None:
    async with aclosing(Toolbox(store, location)) as toolbox:
        listed = [kind.tool() for kind, _ in toolbox.handlers.values()]
        await serve_stdio(tool_server(listed, toolbox.call, _INSTRUCTIONS))


class Toolbox:
    def __init__(self, store: Store, location: str) -> None:
        self._store, self._location, self._catalog = store, location, Catalog(store)
        self._open: dict[str, AsyncOpenExperiment] = {}
        self._requests: dict[str, tools.OpenExperimentTool] = {}
        self._asked: dict[str, Trial] = {}
        self._working: dict[str, asyncio.Task[Json]] = {}
        handlers: dict[type[tools.ToolArguments], Callable[[Any], Awaitable[Json]]] = {
            tools.CheckTaskTool: self._check_task,
            tools.OpenExperimentTool: self._open_experiment,
            tools.AskTool: self._ask,
            tools.SubmitTool: self._submit,
            tools.HistoryTool: self._history,
            tools.FinishTool: self._finish,
            tools.PatchTool: self._patch,
            tools.StartRunTool: self._start_run,
            tools.StatusTool: self._status,
            tools.StopRunTool: self._stop_run,
        }
        self.handlers = {kind.tool().name: (kind, handler) for kind, handler in handlers.items()}

    async def call(self, name: str, arguments: Json) -> ToolAnswer:
        """The work goes on if the call is cancelled, and the same call picks it up again."""
        key = json.dumps([name, arguments], sort_keys=True)
        if key not in self._working:
            self._working[key] = asyncio.create_task(self._carry_out(name, arguments))
        work = self._working[key]
        if not (await asyncio.wait([work], timeout=PATIENCE_S))[0]:
            return ToolAnswer(json.dumps(_UNFINISHED), data=_UNFINISHED)
        self._working.pop(key, None)
        try:
            text = json.dumps(work.result(), ensure_ascii=False).encode(errors="replace").decode()
        except (CladistError, OSError) as error:
            return ToolAnswer(str(error), failed=True)
        return ToolAnswer(text, data=json.loads(text))

    async def aclose(self) -> None:
        for work in self._working.values():
            work.cancel()
        await asyncio.gather(*(it.close() for it in self._open.values()), return_exceptions=True)

    async def _carry_out(self, name: str, arguments: Json) -> Json:
        if name not in self.handlers:
            raise InputError(f"There is no tool {name}. The tools are: {', '.join(self.handlers)}.")
        kind, handler = self.handlers[name]
        try:
            request = kind.model_validate(
                {key: it for key, it in arguments.items() if it is not None}
            )
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, it['loc']))}: {it['msg']}" for it in error.errors())
            known = ", ".join(kind.model_fields)
            raise InputError(f"{'; '.join(faults)}. {name} takes: {known}.") from None
        return await handler(request)

    async def _check_task(self, request: tools.CheckTaskTool) -> Json:
        changes, _ = read_options("check_task", self._options(request))
        task = await asyncio.to_thread(task_of, request.task, None, changes)
        findings = [asdict(it) async for it in check_task(task) if it.check != "estimate"]
        is_ready = all(it["level"] != "error" for it in findings)
        return {"ready": is_ready, "notices": task.notices, "findings": findings}

    async def _open_experiment(self, request: tools.OpenExperimentTool) -> Json:
        if earlier := self._open.pop(request.name, None):
            await earlier.close()
        try:
            experiment = await AsyncOpenExperiment(request.task, None, self._options(request))
        except CladistError:
            if earlier:
                await self._open_experiment(self._requests[request.name])
            raise
        name = experiment.name
        self._open[name] = experiment
        self._requests[name] = request.model_copy(update={"name": name})
        with suppress(ExperimentEnded):
            await experiment.ask()  # it waits for the initial program's score
        return self._summary(name)

    async def _ask(self, request: tools.AskTool) -> Json:
        experiment = self._opened(request)
        trial = self._asked[experiment.name] = await experiment.ask(request.parent or None)
        found: Json = {"parent": trial.parent, "score": trial.score, "files": trial.files}
        if sum(map(len, trial.files.values())) > _SHOWN_CHARS:
            first = (task := self._store.find(experiment.name).task()).as_saved(task.files)
            found["files"] = {path: it for path, it in trial.files.items() if it != first.get(path)}
            found["as_in_the_task"] = [it for it in trial.files if trial.files[it] == first.get(it)]
        return found | {"prompt": clip(trial.prompt, _SHOWN_CHARS // 4)}

    async def _submit(self, request: tools.SubmitTool) -> Json:
        experiment = self._opened(request)
        if sum(map(bool, (request.files, request.reply, request.folder))) != 1:
            raise InputError("Give one of files, reply and folder.")
        trial = None if request.parent else self._asked.get(experiment.name)
        trial = trial or await experiment.ask(request.parent or None)
        files = request.files or None
        if request.folder:
            files = experiment.read_files(Path(request.folder).expanduser(), trial)
        outcome = await experiment.tell(
            trial, files=files, reply=request.reply or None, description=request.description
        )
        found = {name: it for name, it in asdict(outcome).items() if name != "files"}
        best = self._summary(experiment.name)["best_score"]
        return found | {"parent": trial.parent, "best_score": best}

    async def _history(self, request: tools.HistoryTool) -> Json:
        rows = export_rows(self._store.find(request.experiment), code=False)
        last = await self._store.run(deque, rows, request.last)
        return {
            "programs": [{key: it for key, it in row.items() if it is not None} for row in last]
        }

    async def _finish(self, request: tools.FinishTool) -> Json:
        summary = self._summary(request.experiment)
        if summary["experiment"] not in self._open and summary["state"] == State.COMPLETED:
            return summary
        experiment = self._opened(request)
        try:
            return (await experiment.finish()).to_json()
        finally:
            self._open.pop(experiment.name, None)
            await experiment.close()

    async def _patch(self, request: tools.PatchTool) -> Json:
        summary = self._summary(request.experiment)
        patch = await self._store.run(self._catalog.patch, request.experiment)
        return {"verdict": summary["verdict"], "message": summary["message"], "patch": patch}

    async def _start_run(self, request: tools.StartRunTool) -> Json:
        return self._summary(await start_run(request, self._store, self._location))

    async def _status(self, request: tools.StatusTool) -> Json:
        for _ in range(int(request.wait * 0.8 * PATIENCE_S / _POLL_S)):
            if self._summary(request.experiment)["state"] != State.RUNNING:
                break
            await asyncio.sleep(_POLL_S)
        return self._summary(request.experiment)

    async def _stop_run(self, request: tools.StopRunTool) -> Json:
        await self._store.run(self._catalog.stop, request.experiment)
        return self._summary(request.experiment)

    def _options(self, request: tools.OnTask) -> Options:
        """Leave out the models that settings files name: only ``start_run`` may spend."""
        given: Any = request.options() | {"settings": {"models": []}}
        return Options(store=self._location, quiet=True) | given  # type: ignore[no-any-return]

    def _summary(self, reference: str) -> Json:
        summary: Json = self._catalog.experiment(reference)["summary"]
        return summary

    def _opened(self, request: tools.OnExperiment) -> AsyncOpenExperiment:
        name = self._store.find(request.experiment).experiment().nickname
        if name not in self._open:
            raise InputError(
                f"{name} is not open. Call open_experiment with its task and its name."
            )
        return self._open[name]
