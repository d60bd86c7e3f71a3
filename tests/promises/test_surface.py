"""What a release's manual shows, every later release offers too.

``surface.txt`` only grows. With CLADIST_RECORD=1, this test adds what is new to it.
"""

import inspect
import os
from dataclasses import fields
from pathlib import Path

import cladist
from cladist.cli.main import app
from cladist.core.settings import setting_names
from cladist.core.settings.models import ModelSpec
from cladist.core.settings.rubric import Rubric
from cladist.experiment.options import Options
from cladist.server.rest import build_app
from cladist.wire.methods import METHODS
from tests.runs import SERIAL, ae, evolve, in_turn, rewrite, write_task
from tests.server.servers import server

RECORD = Path(__file__).with_name("surface.txt")
DOCUMENTED_ROUTES = ("/v1alpha/", "/healthz", "/metrics", "/openapi.json")
DOCUMENTED_ROUTES += ("/catalog/{view}", "/catalog/report", "/catalog/experiment")
FREE_KEYS = ("timings_s", "initial_metrics", "best_metrics", "instances")


def python_names():
    for name in cladist.__all__:
        yield name
        if inspect.isfunction(function := getattr(cladist, name)):
            yield from (f"{name}({each})" for each in inspect.signature(function).parameters)
    yield from (f"evolve({option})" for option in Options.__annotations__)
    yield from (f"Result.{field.name}" for field in fields(cladist.Result) if field.name[0] != "_")
    yield from (f"Candidate.{name}" for name in cladist.Candidate.__annotations__)
    for name, method in inspect.getmembers(cladist.Candidate, inspect.isfunction):
        if not name.startswith("_"):
            _, *parameters = inspect.signature(method).parameters
            yield f"Candidate.{name}()"
            yield from (f"Candidate.{name}({each})" for each in parameters)


def commands(command=app, path="ae"):
    yield path
    if (runner := command.meta if command is app else command).default_command:
        for argument in runner.assemble_argument_collection(
            default_parameter=app.default_parameter
        ):
            yield from (f"{path} {name}" for name in argument.names if name.startswith("-"))
    for name in command:
        if not name.startswith("-"):
            yield from commands(command[name], f"{path} {name}")


def settings():
    yield from setting_names()
    yield from (f"models.{name}" for name in ModelSpec.model_fields)
    yield from (f"rubrics.{name}" for name in Rubric.model_fields)


def routes(folder):
    with server(f"sqlite:///{folder}/served.db") as running:
        for route in build_app(running.service).routes:
            verbs = getattr(route, "methods", None) or ["*"]
            if route.path.startswith(DOCUMENTED_ROUTES):
                yield from (f"{verb} {route.path}" for verb in verbs if verb != "HEAD")
    yield from (f"rpc {method.name}" for method in METHODS)


def keys(value, path):
    if isinstance(value, list):
        for each in value:
            yield from keys(each, path)
    elif isinstance(value, dict) and not path.endswith(FREE_KEYS):
        for name, each in value.items():
            yield f"{path}.{name}"
            yield from keys(each, f"{path}.{name}")


def json_keys(folder):
    task = write_task(folder / "task")
    replies = in_turn("No.", "No.", rewrite("VALUE = 1 / 0"), rewrite("VALUE = 2"))
    evolve(task, replies, max_programs=3, name="x", **SERIAL)
    for label, command in {
        "summary": ["experiment", "resume", "x"],
        "experiment": ["experiment", "describe", "x"],
        "program": ["program", "list", "x"],
        "program show": ["program", "show", "x-3", "--prompt"],
        "rejected": ["results", "rejected", "x"],
        "evaluate": ["program", "evaluate", task],
        "problems": ["problems", "list"],
        "error": ["results", "best", "nobody"],
    }.items():
        found = keys(ae(*command, "--json").json, label)
        yield from (key for key in found if ".params." not in key)


def test_nothing_that_was_offered_is_gone(tmp_path):
    kinds = {
        "python": python_names(),
        "command": commands(),
        "setting": settings(),
        "route": routes(tmp_path),
        "json": json_keys(tmp_path),
    }
    offered = {f"{kind} {name}" for kind, names in kinds.items() for name in names}
    promised = set(RECORD.read_text().splitlines())
    if os.environ.get("CLADIST_RECORD"):
        promised |= offered
        RECORD.write_text("".join(f"{line}\n" for line in sorted(promised)))
    assert promised - offered == set(), "a promise is broken"
    assert offered - promised == set(), "record these with CLADIST_RECORD=1, if they are to stay"
