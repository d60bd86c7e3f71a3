"""The API's methods. Each takes a call and its request message, and returns the API's JSON."""

from collections.abc import Callable
from typing import Any

from cladist.core.access import Role
from cladist.server.calls import ApiCall
from cladist.server.methods import experiments, leases, programs, sessions, tokens
from cladist.wire.resources import Json

HANDLERS: dict[str, tuple[Role, Callable[[ApiCall, Any], Json]]] = {
    "ListEngines": (Role.VIEWER, sessions.list_engines),
    "GetEngine": (Role.VIEWER, sessions.get_engine),
    "StreamAssist": (Role.EDITOR, sessions.stream_assist),
    "CreateSession": (Role.EDITOR, sessions.create),
    "ListSessions": (Role.VIEWER, sessions.list_all),
    "GetSession": (Role.VIEWER, sessions.get),
    "DeleteSession": (Role.EDITOR, sessions.delete),
    "CreateAlphaEvolveExperiment": (Role.EDITOR, experiments.create),
    "ListAlphaEvolveExperiments": (Role.VIEWER, experiments.list_all),
    "GetAlphaEvolveExperiment": (Role.VIEWER, experiments.get),
    "DeleteAlphaEvolveExperiment": (Role.EDITOR, experiments.delete),
    "StartExperiment": (Role.EDITOR, experiments.start),
    "ResumeExperiment": (Role.EDITOR, experiments.resume),
    "StopExperiment": (Role.EDITOR, experiments.stop),
    "GetOperation": (Role.VIEWER, experiments.get_operation),
    "CreateAlphaEvolveProgram": (Role.EDITOR, programs.create),
    "ListAlphaEvolvePrograms": (Role.VIEWER, programs.list_all),
    "GetAlphaEvolveProgram": (Role.VIEWER, programs.get),
    "AcquirePrograms": (Role.WORKER, leases.acquire),
    "SubmitProgramsEvaluations": (Role.WORKER, leases.submit),
    "RenewLease": (Role.WORKER, leases.renew),
    "CreateToken": (Role.ADMIN, tokens.create),
    "ListTokens": (Role.ADMIN, tokens.list_all),
    "RevokeToken": (Role.ADMIN, tokens.revoke),
}
