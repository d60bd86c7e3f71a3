"""The service's methods, with the REST routes that the ``.proto`` gives them."""

import re
from dataclasses import dataclass

from google.api import annotations_pb2
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from cladist.wire import alphaevolve_pb2

SERVICE = alphaevolve_pb2.DESCRIPTOR.services_by_name["AlphaEvolveService"]

_VARIABLE = re.compile(r"\{(\w+)=([^}]+)\}")
_WILDCARD = re.compile(r"(?:alphaEvolve)?(\w+)s/\*")


@dataclass(frozen=True, slots=True)
class Method:
    name: str
    request: type[Message]
    response: type[Message]
    streams: bool
    verb: str
    path: str
    """As in ``/v1alpha/tokens/{token}``."""
    name_field: str | None
    """The request's field that holds the resource's name, which the path gives."""
    name_pattern: str
    """That name, as in ``tokens/{token}``."""
    body: str
    """The request's field that the body fills: ``*`` for all of them, or nothing."""


def _method(descriptor: MethodDescriptor) -> Method:
    rule = descriptor.GetOptions().Extensions[annotations_pb2.http]
    verb = rule.WhichOneof("pattern")
    path = getattr(rule, verb)
    field, pattern = None, ""
    if variable := _VARIABLE.search(path):
        field = variable[1]
        pattern = _WILDCARD.sub(lambda it: f"{it[0][:-1]}{{{it[1].lower()}}}", variable[2])
        path = path.replace(variable[0], pattern)
    request, response = map(GetMessageClass, (descriptor.input_type, descriptor.output_type))
    streams = descriptor.server_streaming
    return Method(
        descriptor.name, request, response, streams, verb.upper(), path, field, pattern, rule.body
    )


METHODS = tuple(map(_method, SERVICE.methods))
