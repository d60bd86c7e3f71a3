"""Bad bodies, overload, and what an operator watches."""

import json
import re
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import pytest
from google.api import annotations_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from cladist.core.errors import InputError, StoreError
from cladist.server import service
from cladist.store.tokens import Tokens
from cladist.wire import alphaevolve_pb2 as pb
from cladist.wire.methods import METHODS, SERVICE
from cladist.wire.reading import MAX_BODY_BYTES, fill
from tests.server.servers import ADMIN, Rpc, program, refused, scored


def post_experiment(rest, content):
    return rest.send("POST", f"/v1alpha/{rest.session}/alphaEvolveExperiments", content=content)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"[" * 1_000_000, "nested too deeply"),
        (b"[]", "must be an object"),
        (b'{"config": {"title": "\xff"}}', "Invalid JSON"),
        (b'{"config": "text"}', "wrong type"),
        (b'{"config": {"runSettings": {"maxDuration": 5}}}', "wrong type"),
        (b'{"config": {"runSettings": {"maxPrograms": 1e999}}}', "Invalid JSON"),
        (b'{"config": {"\\ud800": 1}}', "Cannot find field"),
        (b'{"config": {"generationSettings": {"models": [{"baseUrl": "x"}]}}}', "Cannot find"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_gets_a_clear_refusal(rest, body, words):
    response = post_experiment(rest, body)
    assert response.status_code == 400
    assert words in response.json()["error"]["message"]


def test_an_oversized_body_is_refused_before_it_is_sent(rest):
    connection = HTTPConnection(rest.url.removeprefix("http://"), timeout=60)
    headers = {"Authorization": f"Bearer {ADMIN}", "Content-Length": str(MAX_BODY_BYTES + 1)}
    connection.request("POST", f"/v1alpha/{rest.engine}/sessions", headers=headers)
    response = connection.getresponse()
    assert (response.status, b"at most 16 MiB" in response.read()) == (400, True)
    connection.close()


def test_an_oversized_stream_or_message_is_refused(rest, running):
    response = post_experiment(rest, (b" " * 2**20 for _ in range(17)))
    assert "at most 16 MiB" in response.json()["error"]["message"]
    with refused("RESOURCE_EXHAUSTED"):
        Rpc(running).create(title="t" * MAX_BODY_BYTES)


def test_a_fetched_resource_and_old_fields_can_be_sent_back(rest):
    fetched = rest.get(rest.running())
    fetched["state"] = "ACTIVE"
    fetched["config"]["evolutionSettings"]["resetInterval"] = 3
    again = post_experiment(rest, b"\xef\xbb\xbf" + json.dumps(fetched).encode()).json()
    assert again["config"] == rest.get(fetched["name"])["config"]
    assert again["state"] == "CREATED"


def test_odd_values_do_not_cost_an_evaluation(rest):
    name = rest.create()
    body = program(evaluation=scored(valid=True))
    body["evaluation"]["insights"] = {"insights": [{"label": "stderr", "text": "a\udc80b"}]}
    made = rest.send("POST", f"/v1alpha/{name}/alphaEvolvePrograms", content=json.dumps(body))
    assert made.json()["evaluation"]["insights"]["insights"][0]["text"] == "a?b"
    assert made.json()["evaluation"]["scores"] == scored(valid=1.0)["scores"]


_ATOMS = st.sampled_from(
    [
        None,
        True,
        -1,
        2**40,
        10**400,
        0.5,
        float("nan"),
        "",
        "1",
        "1s",
        "PT1H",
        "9" * 30 + "s",
        "LOW",
    ]
)


def _values(descriptor):
    def value(field):
        kind = field.message_type
        inner = _values(kind) | _ATOMS if kind and kind.file is pb.DESCRIPTOR else _ATOMS
        return st.lists(inner, max_size=2) | inner if field.is_repeated else inner

    return st.fixed_dictionaries({}, optional={it.name: value(it) for it in descriptor.fields})


@pytest.mark.parametrize("message", [pb.Model, pb.RunSettings, pb.Details, pb.Program])
@settings(max_examples=150)
@given(data=st.data())
def test_any_json_is_read_or_refused(message, data):
    filled = message()
    try:
        fill(filled, data.draw(_values(message.DESCRIPTOR)))
    except InputError as error:
        assert "Invalid JSON payload" in str(error)
    else:
        assert filled.SerializeToString() is not None


def test_overload_says_when_to_try_again(rest, running, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(service, "MAX_IN_FLIGHT", 0)
        response = post_experiment(rest, b"{}")
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        with refused("UNAVAILABLE"):
            Rpc(running).create()
    assert rest.create()


@pytest.mark.parametrize(("error", "status"), [(StoreError, "UNAVAILABLE"), (KeyError, "INTERNAL")])
def test_a_fault_is_logged_and_not_shown(api, monkeypatch, caplog, error, status):
    def broken(*_):
        raise error("/private/store.db")

    monkeypatch.setattr(Tokens, "live", broken)
    with refused(status, "The server "):
        api.call("ListTokens")
    assert "/private/store.db" in caplog.text


def test_health_follows_the_store(rest, monkeypatch):
    def broken(_):
        raise StoreError("gone")

    assert rest.send("GET", "/healthz").json() == {"status": "SERVING"}
    monkeypatch.setattr(Tokens, "ever_issued", broken)
    assert rest.send("GET", "/healthz").status_code == 503


def test_metrics_count_requests(api, rest):
    def count():
        line = r'^cladist_requests_total{method="GetSession",status="NOT_FOUND"} (\S+)'
        return sum(map(float, re.findall(line, rest.send("GET", "/metrics").text, re.MULTILINE)))

    before = count()
    with refused("NOT_FOUND"):
        api.call("GetSession", name=api.session)
    assert count() == before + 1


def test_the_openapi_document_covers_every_method(rest):
    text = rest.send("GET", "/openapi.json").text
    document = json.loads(text)
    operations = [each for path in document["paths"].values() for each in path.values()]
    assert sorted(it["operationId"] for it in operations) == sorted(it.name for it in METHODS)
    schemas = document["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/(\w+)"', text)) <= set(schemas)
    assert "COMPLETED" in schemas["Experiment"]["properties"]["state"]["enum"]


def test_reflection_describes_the_service(running):
    database = ProtoReflectionDescriptorDatabase(Rpc(running).channel)
    assert SERVICE.full_name in database.get_services()
    [described] = database.FindFileContainingSymbol(SERVICE.full_name).service
    assert len(described.method) == len(METHODS)


def test_the_generated_code_is_that_of_the_proto(tmp_path):
    source, imports = Path(pb.__file__).parents[2], Path(annotations_pb2.__file__).parents[2]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{source}", f"-I{imports}"]
    subprocess.run([*protoc, "-o", tmp_path / "set", pb.DESCRIPTOR.name], check=True)
    [fresh] = FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    committed = FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)

    def without_json_names(proto):
        return re.sub(r".*json_name: .*\n", "", str(proto))

    assert without_json_names(fresh) == without_json_names(committed)
