"""Experiments and their changes of state."""

import secrets
from collections.abc import Collection

from google.protobuf.json_format import MessageToDict

from cladist.core.errors import WrongState
from cladist.core.experiment import Experiment, State, Stop
from cladist.core.policy import FULL
from cladist.server import configs, runs
from cladist.server.calls import ApiCall
from cladist.server.methods.sessions import newest_page
from cladist.store.experiment_store import ExperimentStore
from cladist.store.projects import Operation, find_operation, save_operation
from cladist.store.sessions import Sessions
from cladist.wire import alphaevolve_pb2 as pb
from cladist.wire.resources import Json, experiment_resource, local_config, present, timestamp
from cladist.wire.runs import ResumedRun

_TYPES = "type.googleapis.com/google.cloud.discoveryengine.v1alpha"
_RESUMABLE = (State.PAUSED, State.COMPLETED, State.FAILED)


def create(call: ApiCall, request: pb.CreateExperimentRequest) -> Json:
    """Create an experiment, and its session if that is new."""
    config = request.alpha_evolve_experiment.config
    stored = configs.settle(config, _location(request.parent), call.offer)
    task = configs.task_of(config, secrets.randbelow(2**31), with_models=bool(call.offer.models))
    Sessions(call.store).create(request.parent)
    records = call.store.create(task, session=request.parent, config=stored)
    return _resource(call, records.experiment())


def list_all(call: ApiCall, request: pb.ListRequest) -> Json:
    """List a session's experiments, newest first."""
    found, token = newest_page(request, Sessions(call.store).experiments)
    resources = [_resource(call, experiment) for experiment in found]
    return present({"alphaEvolveExperiments": resources, "nextPageToken": token})


def get(call: ApiCall, request: pb.NameRequest) -> Json:
    """Get an experiment."""
    return _resource(call, call.experiment(request.name)[1])


def delete(call: ApiCall, request: pb.NameRequest) -> Json:
    """Delete an experiment in any state, with its programs."""
    call.store.delete(call.served(request.name)[0].id)
    return {}


def start(call: ApiCall, request: pb.StartExperimentRequest) -> Json:
    """Start an experiment that has a seed."""
    return _run(call, request.name, "start", [State.CREATED], pb.RunSettings())


def resume(call: ApiCall, request: pb.ResumeExperimentRequest) -> Json:
    """Resume a paused, completed or failed experiment, with a larger budget if one is given."""
    return _run(call, request.name, "resume", _RESUMABLE, request.run_settings)


def stop(call: ApiCall, request: pb.NameRequest) -> Json:
    """Pause an experiment. Evaluations that are under way are still accepted."""
    records, _ = call.served(request.name)
    records.stop(Stop(State.PAUSED, "stopped"))
    return _operation(call, records, save_operation(records, "stop"))


def get_operation(call: ApiCall, request: pb.NameRequest) -> Json:
    """Get an operation. Its response is the experiment as it is now."""
    records, _ = call.experiment(request.name)
    return _operation(call, records, find_operation(records, request.name.rpartition("/")[2]))


def _run(
    call: ApiCall, name: str, action: str, allowed: Collection[State], changes: pb.RunSettings
) -> Json:
    records, experiment = call.served(name)
    if experiment.state not in allowed:
        raise WrongState(f"Cannot {action} experiment from state {experiment.state}")
    if not experiment.attempts:
        raise WrongState("The experiment has no seed. Create a program with its evaluation first.")
    if experiment.policy is FULL:
        runs.resume(call, records, ResumedRun(changes=configs.changes_of(changes)))
        return _operation(call, records, save_operation(records, action))
    config = configs.load(experiment.config or {})
    for field, _ in changes.ListFields():  # a duration would be merged with the old one
        config.run_settings.ClearField(field.name)
    config.run_settings.MergeFrom(changes)
    configs.settle_run(config.run_settings, _location(name))

    # An experiment that began with models never falls back to the model-free search.
    stored, seed = records.task(), records.history.entry(0)
    before = stored.settings
    task = configs.task_of(
        config, before.seed, with_models=bool(before.models or call.offer.models)
    )
    about = (seed.content or {}).get("files", {})
    descriptions = {path: it["description"] for path, it in about.items() if "description" in it}
    program = {"files": seed.files, "descriptions": descriptions, "unmarked": stored.unmarked}
    task = task.model_copy(update=program)

    runs.begin(call, records, action, allowed, task, MessageToDict(config))
    return _operation(call, records, save_operation(records, action))


def _location(name: str) -> str:
    return name.split("/")[3]


def _resource(call: ApiCall, experiment: Experiment) -> Json:
    config = experiment.config or local_config(call.store.open(experiment.id).task())
    return experiment_resource(experiment, config)


def _operation(call: ApiCall, records: ExperimentStore, operation: Operation) -> Json:
    experiment, time = records.experiment(), timestamp(operation.created_at)
    kind = f"{_TYPES}.{operation.action.title()}ExperimentMetadata"
    return {
        "name": f"{experiment.name}/operations/{operation.id}",
        "done": True,
        "metadata": {"@type": kind, "createTime": time, "updateTime": time},
        "response": _resource(call, experiment),
    }
