"""Starts and resumes the runs of ``ae run --server``, which are as local ones are."""

import re
from collections.abc import Collection

from cladist.core.access import project_of
from cladist.core.errors import CladistError, InputError, WrongState
from cladist.core.experiment import State
from cladist.core.policy import FULL
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.engine.parts import check_search
from cladist.llm.ensemble import cost_obstacle, model_notices
from cladist.runner.defaults import resumed, with_defaults
from cladist.runner.starts import Earlier, store_initial_programs
from cladist.server import configs
from cladist.server.calls import ApiCall
from cladist.server.models import check_cap
from cladist.server.offer import Offer
from cladist.store.experiment_store import ExperimentStore
from cladist.store.projects import Projects
from cladist.store.sessions import Sessions
from cladist.wire import alphaevolve_pb2 as pb
from cladist.wire.reading import fill
from cladist.wire.resources import Json
from cladist.wire.runs import NewRun, ResumedRun, for_server

_SESSION = re.compile(
    "/".join(
        rf"{kind}/[^/\x00-\x1f]{{1,150}}"
        for kind in ("projects", "locations", "collections", "engines", "sessions")
    )
)


def start(call: ApiCall, run: NewRun) -> tuple[ExperimentStore, list[str]]:
    """Create and start an experiment, and say what its user should know, or leave nothing."""
    if not _SESSION.fullmatch(run.parent):
        raise InputError("parent must be the full name of a session.")
    call.grant.require_project(project_of(run.parent))
    task, config = for_server(run.task), pb.Config()
    fill(config, {"title": task.name[:256], "generationSettings": {"models": run.models}})
    config.problem_description = task.problem
    configs.settle(configs.showing(config, task.settings), _location(run.parent), call.offer)
    models = configs.model_specs(config) if call.offer.models else []
    settings = with_defaults(task.settings.updated({"models": models}, "the models"))
    task = task.with_settings(settings)
    notices = _checked(task, call.offer, project_of(run.parent))
    shown = configs.settle(configs.showing(config, settings), _location(run.parent), call.offer)

    Sessions(call.store).create(run.parent)
    records = call.store.create(
        task, nickname=run.nickname, policy=FULL, session=run.parent, config=shown
    )
    try:
        earlier = Earlier(run.earlier.files, run.earlier.artifacts) if run.earlier else None
        store_initial_programs(records, task, run.first, earlier)
        records.save_evaluator(**run.evaluator.model_dump())
        begin(call, records, "start", [State.CREATED], task, shown)
    except CladistError:
        call.store.delete(records.id)
        raise
    return records, notices


def resume(call: ApiCall, records: ExperimentStore, run: ResumedRun) -> list[str]:
    """Have it run with these changes, in whatever state it is."""
    experiment, task = records.experiment(), records.task()
    if experiment.policy is not FULL:
        raise WrongState(f"{experiment.nickname} was created through the API. Resume it there.")
    settings, spent = resumed(task.settings, run.changes, experiment)
    task = task.with_settings(settings)
    notices = _checked(task, call.offer, project_of(experiment.session))
    config = configs.showing(configs.load(experiment.config or {}), settings)
    shown = configs.settle(config, _location(experiment.session), call.offer)
    if run.rescore:
        records.attempts.void_all()
    if run.new_holdout:
        records.forget_held_out()
    if run.evaluator:
        records.save_evaluator(**run.evaluator.model_dump())
    begin(call, records, "resume", list(State), task, shown)
    return notices + spent


def begin(
    call: ApiCall,
    records: ExperimentStore,
    action: str,
    allowed: Collection[State],
    task: Task,
    config: Json,
) -> None:
    """Move any served experiment to RUNNING, if its project has room and money."""
    projects, project = Projects(call.store), project_of(records.experiment().session)
    if task.settings.models:
        check_cap(project, call.offer.cap_usd(project), projects.settled_usd(project))
    projects.start(records, action, allowed, task, config)
    call.opened.add(records.id)


def _checked(task: Task, offer: Offer, project: str) -> list[str]:
    settings: Settings = task.settings
    specs = {it.name: offer.models[it.name] for it in settings.models if it.name in offer.models}
    if settings.budget.max_cost is not None:
        for name, spec in specs.items():
            if cost_obstacle(spec, offer.settings_for(spec)):
                raise InputError(
                    f"--max-cost needs a price, and the server knows none for {name}. "
                    "Ask its operator to give one, or limit the run with --max-calls."
                )
    capped = settings.budget.max_cost is not None or offer.cap_usd(project) is not None
    return (
        check_search(task) + model_notices(list(specs.values()), has_cost_limit=True)[-1:] * capped
    )


def _location(session: str) -> str:
    return session.split("/")[3]
