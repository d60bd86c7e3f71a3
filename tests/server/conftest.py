import pytest

from tests.server.servers import Rest, Rpc, server


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A server with no model. Each client has a project of its own there."""
    with server(tmp_path_factory.mktemp("server") / "store.db", grpc_port=0) as running:
        yield running


@pytest.fixture(params=[Rest, Rpc])
def transport(request):
    return request.param


@pytest.fixture
def api(transport, running):
    return transport(running)


@pytest.fixture
def rest(running):
    return Rest(running)
