"""Where each provider's key or login goes, and where it must not."""

import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from cladist.core.errors import InputError, ModelOutage, ModelRefused
from tests.llm.calls import PROMPT, ask, in_turn, opened
from tests.llm.dialects import DIALECTS, GOOD, only
from tests.llm.server import Response, http_server

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")


def secrets_in(request):
    return {name: value for name, value in request.headers.items() if "secret" in value}


async def test_an_endpoint_gets_its_own_key_and_no_other(dialect, server):
    await ask(dialect.name)
    sent = {
        name: value.removeprefix("Bearer ")
        for name, value in secrets_in(server.requests[0]).items()
    }
    assert sent == ({dialect.key_header: f"secret-{dialect.key_env}"} if dialect.key_env else {})


@only(*(name for name in DIALECTS if name != "openai"))
async def test_a_base_url_gets_only_the_key_that_is_named(dialect, server, monkeypatch):
    for name in ("OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "secret")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(name, "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: secret\nX-Gateway: secret")
    monkeypatch.setenv(
        "ANTHROPIC_CUSTOM_HEADERS", "Authorization: secret\nx-api-key: secret\nX-Gateway: secret"
    )
    monkeypatch.setenv("NAMED", " secret-named\n")
    with http_server(server.respond) as other:
        spec = f"{dialect.name.partition(',')[0]},base_url={other.origin}"
        await ask(spec)
        await ask(f"{spec},key_env=NAMED")
    assert not server.requests
    assert not secrets_in(other.requests[0])
    [key] = secrets_in(other.requests[1]).values()
    assert key.endswith("secret-named")


async def test_a_redirect_is_not_followed(dialect, server):
    with http_server(server.respond) as other:
        server.respond = lambda request: Response(
            307, {}, {"Location": other.origin + request.path}
        )
        with pytest.raises(ModelRefused, match="redirect"):
            await ask(f"{dialect.name},patience=0.01")
    assert not other.requests


@only("vertex")
async def test_vertex_logs_in_with_a_service_account(dialect, server, monkeypatch, tmp_path):
    with pytest.raises(InputError, match="gcloud auth"):
        await ask("vertex:gemini-2.5-pro")
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    grants = in_turn(
        Response(400, {"error": "invalid_grant"}),
        Response(200, {"access_token": "secret-token", "expires_in": 3600}),
    )
    with http_server(grants) as tokens:
        account = {
            "type": "service_account",
            "project_id": "lab",
            "client_email": "test@lab.invalid",
            "private_key": pem.decode(),
            "token_uri": tokens.origin,
        }
        (tmp_path / "account.json").write_text(json.dumps(account))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
        async with opened("vertex:gemini-2.5-pro") as model:
            with pytest.raises(ModelOutage, match="gcloud auth"):
                await model.complete(PROMPT)
            assert (await model.complete(PROMPT)).text == GOOD.text
    [request] = server.requests
    assert "/projects/lab/locations/global/" in request.path
    assert secrets_in(request) == {"authorization": "Bearer secret-token"}


@only("bedrock")
async def test_bedrock_signs_with_aws_credentials(dialect, server, monkeypatch):
    monkeypatch.delenv(dialect.key_env)
    with pytest.raises(InputError, match="needs AWS credentials"):
        await ask(dialect.name)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    await ask(dialect.name)
    assert "Credential=dummy/" in server.requests[0].headers["authorization"]
    monkeypatch.delenv("AWS_REGION")
    with pytest.raises(InputError, match="AWS_REGION"):
        await ask(dialect.name)
