"""Tokens. The admin of one project manages only that project's."""

from google.protobuf.empty_pb2 import Empty

from cladist.core.access import Grant, Role
from cladist.core.errors import InputError
from cladist.server.calls import ApiCall
from cladist.store.tokens import Tokens
from cladist.wire import alphaevolve_pb2 as pb
from cladist.wire.resources import Json, present, token_resource


def create(call: ApiCall, request: pb.CreateTokenRequest) -> Json:
    """Create a token. Its secret is shown this once."""
    wanted = request.token
    if wanted.role not in tuple(Role):
        raise InputError(f"role must be one of {', '.join(Role)}.")
    grant = Grant(Role(wanted.role), wanted.project or None)
    call.grant.require_project(grant.project)
    token, secret = Tokens(call.store).create(grant, wanted.label)
    return token_resource(token) | {"secret": secret}


def list_all(call: ApiCall, request: Empty) -> Json:
    """List the tokens that work."""
    return present({"tokens": [*map(token_resource, Tokens(call.store).live(call.grant.project))]})


def revoke(call: ApiCall, request: pb.NameRequest) -> Json:
    """Revoke a token, on every server at once."""
    Tokens(call.store).revoke(request.name.removeprefix("tokens/"), call.grant.project)
    return {}
