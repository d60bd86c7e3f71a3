"""The same commands, on this machine's store and through a server."""

from contextlib import ExitStack

import pytest

from tests.llm.server import model_server
from tests.runs import ae
from tests.server.servers import server

MODEL = "name=openai:mock,input_price=0,output_price=1000"
"""A dollar for a thousand tokens of a reply."""
EDITS_ONLY = ("ideas=false", "lessons=false", "meta_prompts=false", "agent=never")


class Place:
    """Runs an experiment named x with a scripted model, which a test may replace."""

    def __init__(self, model, flags):
        self.model, self._flags = model, flags

    def start(self, task, script, *flags, name="x", tune=False):
        self.model.script = script
        switches = [f"--set=search.{each}" for each in EDITS_ONLY] + ["--no-tune"] * (not tune)
        return ae("run", task, f"--name={name}", *self._flags, *switches, *flags, "--json")

    def run(self, *arguments, **options):
        return _done(self.start(*arguments, **options))

    def resume(self, *flags):
        return self.do("experiment", "resume", "x", *flags)

    def do(self, *words):
        return _done(ae(*words, "--json"))


def _done(ran):
    assert ran.code == 0, ran.err
    return ran.json


@pytest.fixture(params=["local", "served"])
def place(request, tmp_path, monkeypatch):
    with ExitStack() as stack:
        model = stack.enter_context(model_server(lambda prompt: model.script(prompt)))
        if request.param == "local":
            yield Place(model, ["--model", MODEL, "--base-url", model.url])
            return
        settings = {"base_url": model.url}
        running = server(tmp_path / "served.db", MODEL, settings=settings, tokens={})
        monkeypatch.setenv("CLADIST_SERVER", stack.enter_context(running).url)
        yield Place(model, [])
