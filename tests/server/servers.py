"""A real server, and one client interface over both of its transports."""

import asyncio
import json
import secrets
import threading
from concurrent.futures import Future
from contextlib import contextmanager

import grpc
import httpx2
import pytest
from google.protobuf.json_format import MessageToDict, ParseDict

from cladist.core.access import Grant, Role
from cladist.llm.spec import parse_spec
from cladist.server.hosting import HostingOptions, serving
from cladist.server.offer import ServerSettings, make_offer
from cladist.store.store import Store
from cladist.wire.methods import METHODS, SERVICE
from tests.runs import ae_process, wait_until

ADMIN = "the-admin-token"
SEED = "# EVOLVE-BLOCK-START\nVALUE = 1.5\n# EVOLVE-BLOCK-END\nFROZEN = 'ice'\n"
BY_NAME = {method.name: method for method in METHODS}


@contextmanager
def server(location, *specs, settings=None, **options):
    """Run a server on a thread of this process."""
    offer = make_offer(ServerSettings(**settings or {}), [parse_spec(spec) for spec in specs])
    options = HostingOptions(**{"tokens": {ADMIN: Grant(Role.ADMIN)}} | options)
    started, done = Future(), threading.Event()

    async def serve():
        try:
            with Store(str(location)) as store:
                async with serving(store, offer, options) as running:
                    started.set_result(running)
                    await asyncio.to_thread(done.wait)
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    try:
        yield started.result()
    finally:
        done.set()
        thread.join()


@contextmanager
def serve_process(*arguments, **options):
    """Run ``ae serve``, and give the process and what it says about itself."""
    with ae_process("--json", "serve", "--port", 0, *arguments, **options) as process:
        text = ""
        while not text.endswith("\n}\n"):
            line = process.stdout.readline()
            assert line, process.stderr.read()
            text += line
        yield process, json.loads(text)


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status, self.message = status, message


@contextmanager
def refused(status, words=""):
    with pytest.raises(Refused) as caught:
        yield
    assert caught.value.status == status, caught.value.message
    assert words in caught.value.message


def scored(**metrics):
    return {"scores": {"scores": [{"metric": k, "score": v} for k, v in metrics.items()]}}


def program(source=SEED, evaluation=None, **file):
    content = {"files": [{"path": "main.py", "content": source, **file}]}
    return {"content": content, "evaluation": evaluation or scored(q=1.0)}


class Api:
    """Works in a project of its own. ``call`` takes a method's name and its request as JSON."""

    def __init__(self, token, project):
        self.token = token
        self.project = project or f"p{secrets.token_hex(4)}"
        self.engine = f"projects/{self.project}/locations/global/collections/c/engines/e"
        self.session = f"{self.engine}/sessions/s"

    def create(self, run=None, session=None, **config):
        config["runSettings"] = {"maxPrograms": 4, "concurrency": 1, **(run or {})}
        return self.call(
            "CreateAlphaEvolveExperiment",
            parent=session or self.session,
            alpha_evolve_experiment={"config": config},
        )["name"]

    def add(self, name, body=None):
        body = body or program()
        return self.call("CreateAlphaEvolveProgram", parent=name, alpha_evolve_program=body)

    def running(self, run=None, seed=None, **config):
        name = self.create(run, **config)
        self.add(name, seed)
        self.call("StartExperiment", name=name)
        return name

    def get(self, name):
        kind = "Program" if "/alphaEvolvePrograms/" in name else "Experiment"
        return self.call(f"GetAlphaEvolve{kind}", name=name)

    def wait_for(self, name, state):
        return wait_until(lambda: (found := self.get(name))["state"] == state and found)

    def acquire(self, name, **more):
        return self.call("AcquirePrograms", parent=name, **more).get("programs", [])

    def lease(self, name, **more):
        return wait_until(lambda: self.acquire(name, **more))[0]

    def submit(self, leased, evaluation=None):
        one = _lease(leased) | {"evaluation": evaluation or scored(q=2.0)}
        parent = _parent(leased)
        return self.call("SubmitProgramsEvaluations", parent=parent, evaluationSubmissions=[one])

    def renew(self, leased, **more):
        return self.call("RenewLease", parent=_parent(leased), **_lease(leased), **more)

    def finish(self, name, score=lambda source: scored(q=2.0)):
        """Evaluate until the experiment stops running, and return it."""

        def step():
            for leased in self.acquire(name):
                self.submit(leased, score(leased["content"]["files"][0]["content"]))
            return (found := self.get(name))["state"] != "RUNNING" and found

        return wait_until(step)

    def programs(self, name, **query):
        page = self.call("ListAlphaEvolvePrograms", parent=name, **query)
        return page.get("alphaEvolvePrograms", [])


def _lease(leased):
    return {"program": leased["name"], "lockToken": leased["lockToken"]}


def _parent(leased):
    return leased["name"].partition("/alphaEvolvePrograms/")[0]


_HTTP = httpx2.Client(timeout=120, trust_env=False, limits=httpx2.Limits(keepalive_expiry=2))


class Rest(Api):
    def __init__(self, running, token=ADMIN, project=None):
        super().__init__(token, project)
        self.url = getattr(running, "url", running)

    def send(self, verb, path, headers=None, **options):
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return _HTTP.request(verb, self.url + path, headers=bearer | (headers or {}), **options)

    def call(self, method, /, **fields):
        method = BY_NAME[method]
        path = method.path
        if method.name_field:
            path = path.replace(method.name_pattern, fields.pop(method.name_field))
        body, query = (
            (fields, {}) if method.body == "*" else (fields.pop(method.body, None), fields)
        )
        response = self.send(method.verb, path, json=body, params=query)
        if response.is_error:
            error = response.json()["error"]
            assert error["code"] == response.status_code
            raise Refused(error["status"], error["message"])
        result = response.json() if response.content else {}
        [result] = result if method.streams else [result]
        ParseDict(result, method.response())  # the .proto describes all that REST returns
        return result


class Rpc(Api):
    def __init__(self, running, token=ADMIN, project=None, channel=None):
        super().__init__(token, project)
        direct = [("grpc.enable_http_proxy", 0)]
        self.channel = channel or grpc.insecure_channel(running.grpc_address, direct)

    def call(self, method, /, **fields):
        method = BY_NAME[method]
        kind = self.channel.unary_stream if method.streams else self.channel.unary_unary
        path = f"/{SERVICE.full_name}/{method.name}"
        stub = kind(path, method.request.SerializeToString, method.response.FromString)
        metadata = [("authorization", f"Bearer {self.token}")] if self.token else []
        try:
            result = stub(ParseDict(fields, method.request()), metadata=metadata, timeout=120)
            [result] = result if method.streams else [result]
        except grpc.RpcError as error:
            raise Refused(error.code().name, error.details()) from None
        return MessageToDict(result)
