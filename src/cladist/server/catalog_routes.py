"""Our routes beside the API, through which commands show a server's experiments as local ones."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from typing import cast

from pydantic import Field

from cladist.core.access import Role, project_of
from cladist.core.errors import InputError, NotFound, WrongState
from cladist.core.experiment import State, Stop
from cladist.report.catalog import Catalog
from cladist.report.curve import Against
from cladist.server import runs
from cladist.server.calls import ApiCall
from cladist.server.routing import Arguments, GuardedRoute, json_route
from cladist.server.service import Service
from cladist.wire.jobs import MAX_RESULT_BYTES, Body
from cladist.wire.resources import Json
from cladist.wire.runs import EvaluatorFacts, NewProgram, NewRun, ResumedRun

View = Callable[[Catalog, str, Mapping[str, str]], object]

_EXPERIMENT_VIEWS: dict[str, View] = {
    "experiment": lambda catalog, of, _: catalog.experiment(of),
    "programs": lambda catalog, of, query: catalog.programs(
        of, query.get("state") or None, query.get("order_by", "")
    ),
    "best": lambda catalog, of, query: catalog.best(of, _count(query.get("top", "5"))),
    "failed": lambda catalog, of, _: catalog.failed(of),
    "rejected": lambda catalog, of, _: catalog.rejected(of),
    "constructions": lambda catalog, of, _: catalog.constructions(of),
    "layout": lambda catalog, of, _: catalog.layout(of) | {"folder": None},
    "patch": lambda catalog, of, _: catalog.patch(of),
    "records": lambda catalog, of, query: [*catalog.records(of, code=query.get("code") == "true")],
}
_PROGRAM_VIEWS: dict[str, View] = {
    "program": lambda catalog, of, _: catalog.program(of),
    "calls": lambda catalog, of, _: catalog.calls(of),
    "transcript": lambda catalog, of, _: catalog.transcript(of),
    "diff": lambda catalog, of, _: catalog.diff(of),
    "files": lambda catalog, of, _: _files(*catalog.files(of)),
}


class _ReportRequest(Body):
    notes: str = ""
    markdown: bool = False


class _Amendment(Body):
    hint: str | None = None
    withdrawn_hint: str | None = None
    nickname: str | None = None
    broken: str | None = Field(None, max_length=10_000)
    """Pauses the run, with what is wrong with its evaluator."""
    confirm: EvaluatorFacts | None = None
    """Asks for a verdict, which this machine's workers will measure."""


def catalog_routes(service: Service) -> list[GuardedRoute]:
    return [
        json_route(service, "GET", "/catalog/{view}", Role.VIEWER, _show),
        json_route(service, "POST", "/catalog/report", Role.VIEWER, _report),
        json_route(service, "PATCH", "/catalog/experiment", Role.EDITOR, _amend),
        json_route(service, "POST", "/catalog/program", Role.EDITOR, _add),
        json_route(service, "POST", "/catalog/run", Role.EDITOR, _run, MAX_RESULT_BYTES),
        json_route(service, "POST", "/catalog/resume", Role.EDITOR, _resume),
    ]


def _show(call: ApiCall, arguments: Arguments) -> object:
    catalog, view, of = Catalog(call.store), arguments.path["view"], _reference(arguments)
    if view == "experiments":
        return [it for it in catalog.experiments() if call.grant.covers(project_of(it["name"]))]
    if view == "plot":
        return _plot(catalog, [call.find(each).id for each in of.split(",")], arguments.query)
    if view in _EXPERIMENT_VIEWS:
        return _EXPERIMENT_VIEWS[view](catalog, call.find(of).id, arguments.query)
    if view not in _PROGRAM_VIEWS:
        raise NotFound(f"This server has no view {view:.100}. It may be older than your command.")
    records, number = call.store.find_program(of)
    if not call.sees(records.experiment()):
        raise NotFound(f"There is no program {of}. See: ae program list EXPERIMENT")
    return _PROGRAM_VIEWS[view](catalog, f"{records.id}-{number}", arguments.query)


def _report(call: ApiCall, arguments: Arguments) -> str:
    wanted, id = _ReportRequest.read(arguments.body), call.find(_reference(arguments)).id
    return Catalog(call.store).report(id, wanted.notes, markdown=wanted.markdown)


def _amend(call: ApiCall, arguments: Arguments) -> Json:
    changes = _Amendment.read(arguments.body)
    catalog, records = Catalog(call.store), call.find_served(_reference(arguments))
    if changes.nickname is not None:
        call.store.check_free(changes.nickname)
        records.rename(changes.nickname)
    if (evaluator := changes.confirm) and records.experiment().state is not State.RUNNING:
        records.save_evaluator(**evaluator.model_dump())
        records.ask_for_verdict()
    if changes.broken is not None:
        records.pause(Stop(State.PAUSED, "evaluator", changes.broken))
    if changes.hint is not None:
        catalog.hint(records.id, changes.hint)
    if changes.withdrawn_hint is not None:
        catalog.withdraw_hint(records.id, changes.withdrawn_hint)
    return catalog.experiment(records.id)


def _add(call: ApiCall, arguments: Arguments) -> Json:
    program, records = NewProgram.read(arguments.body), call.find_served(_reference(arguments))
    if not records.experiment().attempts:
        raise WrongState("The experiment has no initial program yet.")
    return Catalog(call.store).add(records.id, program.files, program.description[:1000])


def _run(call: ApiCall, arguments: Arguments) -> Json:
    records, notices = runs.start(call, NewRun.read(arguments.body))
    return Catalog(call.store).experiment(records.id) | {"notices": notices}


def _resume(call: ApiCall, arguments: Arguments) -> Json:
    records = call.find_served(_reference(arguments))
    notices = runs.resume(call, records, ResumedRun.read(arguments.body))
    return Catalog(call.store).experiment(records.id) | {"notices": notices}


def _plot(catalog: Catalog, ids: list[str], query: Mapping[str, str]) -> str:
    against = cast(Against | None, query.get("against"))  # the plot refuses one that it lacks
    image = catalog.plot(ids, query.get("kind", "svg"), against, query.get("title"))
    return b64encode(image).decode()


def _reference(arguments: Arguments) -> str:
    reference = arguments.query.get("of", "")
    if len(reference) > 2048 or not reference.isprintable():
        raise NotFound("No experiment or program has such a name.")
    return reference


def _count(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise InputError("top must be a whole number below a billion.")
    return int(text)


def _files(files: Mapping[str, str], artifacts: Mapping[str, bytes]) -> Json:
    encoded = {name: b64encode(data).decode() for name, data in artifacts.items()}
    return {"files": files, "artifacts": encoded}
