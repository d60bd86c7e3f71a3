"""``ae serve`` and ``ae token``, and the outside checkers of the API."""

import json
import os
import signal
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import grpc
import httpx2
import pytest

from cladist.core.errors import InputError
from cladist.server import tls
from cladist.server.offer import read_settings
from cladist.server.supervisor import EngineHost
from tests.runs import ae
from tests.server.servers import ADMIN, Rest, Rpc, refused, serve_process, server


def check(script, *arguments):
    done = subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.timeout(900)  # some thousand requests in turn, and many waits
def test_the_conformance_checks_pass(shared, store_url):
    with server(store_url, lease_s=3) as running:
        arguments = ["--url", running.url, "--token", ADMIN, "--lease-seconds", "3"]
        assert "checks pass" in check(shared / "conformance/conformance.py", *arguments)


def test_googles_discovery_client_finishes_an_experiment(shared, store_url):
    with server(store_url) as running:
        script = shared / "conformance/discovery_client_run.py"
        assert check(script, "--url", running.url, "--token", ADMIN).startswith("ok: 5 candidates")


def test_a_plain_install_serves_with_no_set_up_and_ends_cleanly(tmp_path):
    (tmp_path / "grpc.py").write_text("raise ImportError('not installed')")
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    with serve_process("--lease-seconds", 77, env=env) as (process, about):
        assert about["url"].startswith("http://127.0.0.1:")
        api = Rest(about["url"], None)
        assert api.renew(api.lease(api.running())) == {"leaseDuration": "77s"}
        process.send_signal(signal.SIGTERM)
        out, err = process.communicate()
    assert (process.returncode, out) == (0, "")
    assert "model-free search" in err
    assert "Traceback" not in err


def test_google_clients_get_tls_a_token_and_their_files(home):
    with serve_process("--google-clients", "--grpc-port", 0) as (_, about):
        variables = about["environment"]
        credentials = Path(variables["GOOGLE_APPLICATION_CREDENTIALS"])
        token = json.loads(credentials.read_text())["token"]
        for private in (credentials, home / "server/key.pem", home / "server/google-token"):
            assert private.stat().st_mode & 0o077 == 0
        bundle = Path(variables["REQUESTS_CA_BUNDLE"])
        assert bundle.read_text().count("BEGIN CERTIFICATE") > 10

        roots = grpc.ssl_channel_credentials(Path(about["certificate"]).read_bytes())
        channel = grpc.secure_channel(about["grpc"], roots, [("grpc.enable_http_proxy", 0)])
        name = Rpc(None, token, channel=channel).create()
        trust = ssl.create_default_context(cafile=bundle)
        trust.verify_flags |= ssl.VERIFY_X509_STRICT
        with httpx2.Client(verify=trust, trust_env=False, timeout=60) as client:
            url = f"https://{variables['BASE_URL']}/v1alpha/{name}:acquirePrograms"
            assert client.post(url).status_code == 401
            empty = client.post(url, headers={"Authorization": f"Bearer {token}"})
        assert (empty.status_code, empty.json()) == (200, {})


def test_a_generated_certificate_is_kept_while_it_fits(tmp_path):
    first = tls.generated(tmp_path, "127.0.0.1").certificate.read_bytes()
    assert tls.generated(tmp_path, "0.0.0.0").certificate.read_bytes() == first
    assert tls.generated(tmp_path, "ae.example").certificate.read_bytes() != first


def test_the_operators_certificate_and_settings_file_are_used(tmp_path, home):
    own = tls.generated(tmp_path, "localhost")
    (home / "server.toml").write_text('default_model = "gemini-2.5-pro"')
    env = os.environ | {"CLADIST_ADMIN_TOKEN": ADMIN}
    with serve_process("--tls-cert", own.certificate, "--tls-key", own.key, env=env) as (_, about):
        trust = ssl.create_default_context(cafile=own.certificate)
        url = f"{about['url']}/v1alpha/{Rest('').session}/alphaEvolveExperiments"
        body = {"config": {"runSettings": {"maxPrograms": 2, "concurrency": 1}}}
        with httpx2.Client(verify=trust, trust_env=False, timeout=60) as client:
            assert client.post(url, json=body).status_code == 401
            made = client.post(url, json=body, headers={"Authorization": f"Bearer {ADMIN}"})
    assert made.json()["config"]["generationSettings"]["models"][0]["name"] == "gemini-2.5-pro"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--host", "0.0.0.0"], "only on loopback"),
        (["--token", " "], "must not be empty"),
        (["--lease-seconds", "nan"], "--lease-seconds"),
        (["--tls-cert", "absent.pem"], "go together"),
        (["--tls-cert", "absent.pem", "--tls-key", "absent.key"], "Cannot use"),
        (["--config", "absent.toml"], "Cannot read"),
        (["--model", "name=openai:m,key_env=NO_SUCH_KEY"], "NO_SUCH_KEY"),
        (["--model", "command:no-such-program"], "no-such-program"),
    ],
)
def test_a_server_that_cannot_work_does_not_start(arguments, words):
    ran = ae("serve", "--port", 0, *arguments)
    assert (ran.code, words in ran.err) == (2, True), ran.err


def test_a_server_does_not_outlive_its_supervisor(monkeypatch):
    monkeypatch.setattr(EngineHost, "_claim", lambda *_: {}["a fault of ours"])
    with pytest.raises(ExceptionGroup) as caught:
        ae("serve", "--port", 0)
    assert caught.group_contains(KeyError)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "another --port" in ae("serve", "--port", port).err
        assert "another --grpc-port" in ae("serve", "--port", 0, "--grpc-port", port).err


def test_the_settings_file_is_read_as_users_save_it(tmp_path):
    path = tmp_path / "server.toml"
    path.write_bytes(b'\xef\xbb\xbf[models]\r\n\r\n"a.b" = "openai:m"\r\n[spend_caps]\r\np = 5\r\n')
    settings = read_settings(path)
    assert (settings.models["a.b"].name, settings.spend_caps) == ("openai:m", {"p": 5})
    path.write_text('[models.a]\nname = "openai:m"\napi_key = "sk-secret"')
    with pytest.raises(InputError, match=r"models\.a\.api_key") as caught:
        read_settings(path)
    assert "sk-secret" not in str(caught.value)


def test_tokens_are_created_listed_and_revoked_under_a_running_server(home):
    secret = ae(
        "token", "create", "--role", "editor", "--project", "a", "--label", "CI"
    ).out.strip()
    [listed] = ae("--json", "token", "list").json
    assert (listed["role"], listed["project"], listed["label"]) == ("editor", "a", "CI")
    with server(home / "cladist.db", tokens={}) as running:
        api = Rest(running, secret, project="a")
        name = api.create()
        assert ae("token", "revoke", listed["name"]).code == 0
        with refused("UNAUTHENTICATED"):
            api.get(name)
    assert ae("token", "revoke", listed["name"]).code == 2
