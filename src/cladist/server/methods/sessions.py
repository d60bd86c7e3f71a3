"""Engines and sessions. Any engine exists, and a session only groups experiments."""

import re
import secrets
from collections.abc import Callable, Sequence
from typing import TypeVar

from cladist.core.errors import AlreadyExists, InputError
from cladist.core.experiment import Experiment
from cladist.server.calls import ApiCall
from cladist.store.sessions import Place, Session, Sessions
from cladist.wire import alphaevolve_pb2 as pb
from cladist.wire.paging import Pager, page_size
from cladist.wire.programs import check_size
from cladist.wire.resources import Json, present, timestamp

T = TypeVar("T", Session, Experiment)

_MAX_DISPLAY_NAME = 1000


def list_engines(call: ApiCall, request: pb.ListRequest) -> Json:
    """List the default engine. Any other id works as well."""
    return {"engines": [get_engine(call, pb.NameRequest(name=f"{request.parent}/engines/default"))]}


def get_engine(call: ApiCall, request: pb.NameRequest) -> Json:
    """Get an engine."""
    return {"name": request.name, "displayName": "Cladist", "solutionType": "SOLUTION_TYPE_CHAT"}


def stream_assist(call: ApiCall, request: pb.NameRequest) -> Json:
    """Create a session, as Google's library does it. No model is called."""
    engine = request.name.rsplit("/", 2)[0]
    return {
        "sessionInfo": {"session": create(call, pb.CreateSessionRequest(parent=engine))["name"]}
    }


def create(call: ApiCall, request: pb.CreateSessionRequest) -> Json:
    """Create a session."""
    id = request.session_id or str(10**17 + secrets.randbelow(9 * 10**17))
    if not re.fullmatch(r"\w[\w.-]{0,127}", id):
        raise InputError(
            "session_id takes up to 128 letters, digits, dots, hyphens or underscores."
        )
    check_size("display_name", request.session.display_name, _MAX_DISPLAY_NAME)
    name, sessions = f"{request.parent}/sessions/{id}", Sessions(call.store)
    if not sessions.create(name, request.session.display_name):
        raise AlreadyExists(f"There is already a session {name}.")
    return _resource(sessions.get(name))


def list_all(call: ApiCall, request: pb.ListRequest) -> Json:
    """List an engine's sessions, newest first."""
    found, token = newest_page(request, Sessions(call.store).of)
    return present({"sessions": [*map(_resource, found)], "nextPageToken": token})


def get(call: ApiCall, request: pb.NameRequest) -> Json:
    """Get a session."""
    return _resource(Sessions(call.store).get(request.name))


def delete(call: ApiCall, request: pb.NameRequest) -> Json:
    """Delete a session and its experiments."""
    Sessions(call.store).delete(request.name)
    return {}


def newest_page(
    request: pb.ListRequest, fetch: Callable[[str, Place | None, int], Sequence[T]]
) -> tuple[Sequence[T], str | None]:
    """Return one page, and the token of the next."""
    size, pager = page_size(request.page_size), Pager(request.parent)
    found = fetch(request.parent, pager.read(request.page_token, float, str), size + 1)
    if len(found) <= size:
        return found, None
    return found[:size], pager.token(found[size - 1].created_at, found[size - 1].id)


def _resource(session: Session) -> Json:
    return {
        "name": session.name,
        "displayName": session.display_name,
        "state": "IN_PROGRESS",
        "startTime": timestamp(session.created_at),
    }
