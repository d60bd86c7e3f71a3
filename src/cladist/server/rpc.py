"""The service over gRPC."""

from collections.abc import AsyncIterator
from typing import Any

import grpc
from google.protobuf.json_format import ParseDict
from google.protobuf.message import Message
from grpc_reflection.v1alpha import reflection

from cladist.core.errors import InputError
from cladist.server.access import bearer
from cladist.server.calls import ApiCall
from cladist.server.faults import Fault
from cladist.server.methods import HANDLERS
from cladist.server.service import Service
from cladist.server.tls import Identity
from cladist.wire.methods import METHODS, SERVICE, Method
from cladist.wire.reading import MAX_BODY_BYTES, check_lengths

_OPTIONS = [("grpc.max_receive_message_length", MAX_BODY_BYTES), ("grpc.so_reuseport", 0)]


async def start_grpc(
    service: Service, address: str, identity: Identity | None
) -> tuple[grpc.aio.Server, int]:
    """Return a running server, and its port."""
    server = grpc.aio.server(options=_OPTIONS)
    handlers = {method.name: _handler(service, method) for method in METHODS}
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)]
    )
    reflection.enable_server_reflection([SERVICE.full_name, reflection.SERVICE_NAME], server)
    try:
        if identity is None:
            port = server.add_insecure_port(address)
        else:
            pair = (identity.key.read_bytes(), identity.certificate.read_bytes())
            port = server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
    except RuntimeError:
        raise InputError(f"Cannot listen on {address}. Choose another --grpc-port.") from None
    await server.start()
    return server, port


def _handler(service: Service, method: Method) -> "grpc.RpcMethodHandler[Any, Any]":
    async def unary(request: Message, context: "grpc.aio.ServicerContext[Any, Any]") -> Message:
        async def work(call: ApiCall) -> Message:
            check_lengths(request)
            return ParseDict(await service.dispatch(method, call, request), method.response())

        header = dict(context.invocation_metadata() or ()).get("authorization", "")
        role = HANDLERS[method.name][0]
        result = await service.answer(method.name, bearer(str(header)), role, work)
        if isinstance(result, Fault):
            trailers = (("retry-after", str(result.retry_after_s)),) if result.retry_after_s else ()
            await context.abort(grpc.StatusCode[result.status], result.message, trailers)
        return result

    async def stream(request: Message, context: Any) -> AsyncIterator[Message]:
        yield await unary(request, context)

    codecs = (method.request.FromString, method.response.SerializeToString)
    if method.streams:
        return grpc.unary_stream_rpc_method_handler(stream, *codecs)
    return grpc.unary_unary_rpc_method_handler(unary, *codecs)
