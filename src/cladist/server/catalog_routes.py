"""Our routes beside the API, through which commands show a server's experiments as local ones."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from typing import TypeVar, cast

from pydantic import ValidationError

from cladist.core.access import Role, project_of
from cladist.core.errors import InputError, NotFound
from cladist.core.experiment import Confirmation
from cladist.core.settings.base import Section
from cladist.core.settings.evaluation import Tier
from cladist.engine.confirm import TOP_FINALISTS, choose_finalists
from cladist.report.catalog import Catalog
from cladist.report.curve import Against
from cladist.server.calls import Call
from cladist.server.methods import programs
from cladist.server.routing import Arguments, GuardedRoute, json_route
from cladist.server.service import Service
from cladist.store import amend
from cladist.store.experiment_store import ExperimentStore
from cladist.wire.resources import Json

Body = TypeVar("Body", bound=Section)
View = Callable[[Catalog, str, Mapping[str, str]], object]

_EXPERIMENT_VIEWS: dict[str, View] = {
    "experiment": lambda catalog, of, _: catalog.experiment(of),
    "programs": lambda catalog, of, query: catalog.programs(
        of, query.get("state") or None, query.get("order_by", "")
    ),
    "best": lambda catalog, of, query: catalog.best(of, _count(query.get("top", "5"))),
    "failed": lambda catalog, of, _: catalog.failed(of),
    "rejected": lambda catalog, of, _: catalog.rejected(of),
    "patch": lambda catalog, of, _: catalog.patch(of),
    "records": lambda catalog, of, query: [*catalog.records(of, code=query.get("code") == "true")],
}
_PROGRAM_VIEWS: dict[str, View] = {
    "program": lambda catalog, of, _: catalog.program(of),
    "calls": lambda catalog, of, _: catalog.calls(of),
    "diff": lambda catalog, of, _: catalog.diff(of),
    "files": lambda catalog, of, _: _files(*catalog.files(of)),
}


class _Report(Section):
    notes: str = ""
    markdown: bool = False


class _Amendment(Section):
    hint: str | None = None
    nickname: str | None = None
    sandbox: Tier | None = None
    unmarked: tuple[str, ...] | None = None
    confirmation: Confirmation | None = None
    best_score: float | None = None
    """The highest score when the confirmation began."""


def catalog_routes(service: Service) -> list[GuardedRoute]:
    return [
        json_route(service, "GET", "/catalog/{view}", Role.VIEWER, _show),
        json_route(service, "POST", "/catalog/report", Role.VIEWER, _report),
        json_route(service, "PATCH", "/catalog/experiment", Role.EDITOR, _amend),
    ]


def _show(call: Call, arguments: Arguments) -> object:
    catalog, view, of = Catalog(call.store), arguments.path["view"], _reference(arguments)
    if view == "experiments":
        return [it for it in catalog.experiments() if call.grant.covers(project_of(it["name"]))]
    if view == "finalists":
        return _finalists(catalog, call.find(of))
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


def _report(call: Call, arguments: Arguments) -> str:
    wanted, id = _read(_Report, arguments), call.find(_reference(arguments)).id
    return Catalog(call.store).report(id, wanted.notes, markdown=wanted.markdown)


def _amend(call: Call, arguments: Arguments) -> Json:
    changes = _read(_Amendment, arguments)
    catalog, records = Catalog(call.store), call.find(_reference(arguments))
    call.served(records.experiment().name)
    if changes.nickname is not None:
        call.store.check_free(changes.nickname)
        amend.rename(records, changes.nickname)
    if changes.sandbox is not None:
        amend.save_sandbox(records, changes.sandbox)
    if changes.unmarked is not None:
        records.save_task(records.task().model_copy(update={"unmarked": changes.unmarked}))
    if confirmation := changes.confirmation:
        if confirmation.winner is not None:
            programs.find(records, f"{records.id}-{confirmation.winner}")
        amend.save_verdict(records, confirmation, changes.best_score)
    if changes.hint is not None:
        catalog.hint(records.id, changes.hint)
    return catalog.experiment(records.id)


def _finalists(catalog: Catalog, records: ExperimentStore) -> list[Json]:
    chosen = choose_finalists(records.history.top(TOP_FINALISTS), records.history.leaders())
    return [catalog.program(f"{records.id}-{entry.number}") for entry in chosen]


def _plot(catalog: Catalog, ids: list[str], query: Mapping[str, str]) -> str:
    against = cast(Against | None, query.get("against"))  # the plot refuses one that it lacks
    image = catalog.plot(ids, query.get("kind", "svg"), against, query.get("title"))
    return b64encode(image).decode()


def _read(shape: type[Body], arguments: Arguments) -> Body:
    try:
        return shape.model_validate(arguments.body)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc'])):.100}: {first['msg']}.") from None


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
