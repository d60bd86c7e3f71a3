"""The operator's models, with a scripted provider: what a config does, and what stays hidden."""

import json
import logging
import sys
import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from cladist.core.errors import InputError
from cladist.core.experiment import Phase
from cladist.core.models import Reply
from cladist.report.words import stop_cause
from cladist.server import supervisor
from tests.llm.server import model_server
from tests.runs import counting, wait_until
from tests.server.servers import SEED, Rest, program, refused, scored, server

FLASH, PRO = "gemini-3.5-flash", "gemini-3.1-pro-preview"
PRICED = (
    "name=openai:mock,input_price=0,output_price=1000000,max_output_tokens=1"  # a dollar a token
)


@pytest.fixture
def location(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def served(location):
    @contextmanager
    def serve(script, *specs, **settings):
        with model_server(script) as provider:
            settings["base_url"] = provider.url
            with server(location, *specs or ["openai:mock"], settings=settings) as running:
                yield Rest(running, project="team"), provider, running

    return serve


def models(*entries):
    return {"generationSettings": {"models": list(entries)}}


def history(running, name):
    return list(running.service.store.find(name).history.entries([Phase.COMPLETED]))[1:]


def test_weights_fix_each_models_share_and_options_reach_it(served):
    mixture = models(
        {"name": FLASH, "weight": 3, "temperature": 0.25}, {"name": PRO, "thinkingLevel": "HIGH"}
    )
    with served(counting(), "openai:small", "openai:large") as (api, provider, _):
        done = api.finish(api.running({"maxPrograms": 25}, **mixture))
    bodies = [request.body for request in provider.requests]
    calls = Counter(body["model"] for body in bodies)
    assert abs(calls["large"] - len(bodies) / 4) <= 1.5
    options = {(it["model"], it.get("temperature"), it.get("reasoning_effort")) for it in bodies}
    assert options == {("small", 0.25, None), ("large", None, "high")}
    assert int(done["stats"]["inputTokenCount"]) == sum(len(it) // 4 for it in provider.prompts)


@pytest.mark.parametrize("full", [False, True])
def test_the_configs_texts_reach_every_prompt(served, full):
    generation = {"context": "The context.", "includeFullProgramInPrompt": full}
    config = {"problemDescription": "The problem.", "programLanguage": "Starlark"}
    seed = program(description="The file's purpose.")
    with served(counting()) as (api, provider, _):
        api.finish(api.running(seed=seed, generationSettings=generation, **config))
    assert len(provider.prompts) >= 3
    for prompt in provider.prompts:
        for text in ("The problem.", "The context.", "Starlark", "The file's purpose."):
            assert text in prompt
        assert ("FROZEN = 'ice'" in prompt) == full


def test_pareto_sampling_breeds_from_a_program_that_leads_in_another_metric(served):
    def children_of_the_specialist(probability):
        sampling = {"paretoSamplingConfig": {"paretoSamplingProbability": probability}}
        name = api.create(
            {"maxPrograms": 36, "concurrency": 4},
            evolutionSettings={"parentSamplingConfig": sampling},
        )
        for n in range(11):
            metrics = scored(q=100.0 + n, other=n) if n < 10 else scored(q=1.0, other=100.0)
            api.add(name, program(SEED.replace("1.5", f"-{n}.5"), metrics))
        api.call("StartExperiment", name=name)
        api.finish(name, lambda _: scored(q=-1e12))
        return sum(entry.plan.parent == 10 for entry in history(running, name))

    with served(counting()) as (api, _, running), pytest.MonkeyPatch.context() as patch:
        patch.setattr("secrets.randbelow", lambda _: 0)  # the experiment's seed
        assert children_of_the_specialist(1.0) > children_of_the_specialist(0.0) + 2


@pytest.mark.parametrize("tune", [False, True])
def test_tuning_is_opt_in_and_counts_as_programs(served, tune):
    values = iter(range(2, 1000))
    reply = "Raise it.\n\n```python\nVALUE = {}.25\n```\n".format
    with served(lambda _: reply(next(values))) as (api, _, running):
        name = api.running({"maxPrograms": 20}, evolutionSettings={"tune": tune})
        done = api.finish(name, lambda source: scored(q=float(source.split()[4])))
        assert any(entry.plan.model is None for entry in history(running, name)) == tune
        assert done["stats"]["evaluatedCandidatesCount"] == len(api.programs(name)) == 20


def test_the_settings_name_the_models(served):
    settings = {
        "models": {"house": "openai:inner", FLASH: "openai:own"},
        "default_model": "house",
        "global_only": ["house"],
    }
    with served(counting(), "openai:given", **settings) as (api, provider, _):
        for config, model in (
            ({}, "inner"),
            (models({"name": FLASH}), "own"),
            (models({"name": PRO}), "given"),
            (models({"name": "openai:given"}), "given"),
        ):
            api.finish(api.running({"maxPrograms": 2}, **config))
            assert provider.requests[-1].body["model"] == model
        in_us = api.session.replace("global", "us")
        api.create(session=in_us, **models({"name": PRO}))
        with refused("INVALID_ARGUMENT", "domain shard"):
            api.create(session=in_us)


def test_a_refusal_fails_the_experiment_without_showing_the_operators_side(
    served, monkeypatch, caplog
):
    monkeypatch.setenv("PRIVATE_KEY_NAME", "sk-private")
    answers, mended = counting(), threading.Event()
    spec = "name=openai:private-model,key_env=PRIVATE_KEY_NAME"
    with served(lambda it: answers(it) if mended.is_set() else 401, spec) as (api, _, running):
        name = api.running()
        failed = api.wait_for(name, "FAILED")
        assert failed["stopReason"] == "model_refused"
        assert "PRIVATE_KEY_NAME" in caplog.text
        mended.set()
        api.call("ResumeExperiment", name=name)
        assert api.finish(name)["state"] == "COMPLETED"
        records = running.service.store.find(name)
        stored = [records.task(), history(running, name), [records.steps.of(n) for n in range(5)]]
    for shown in (json.dumps(failed).lower(), repr(stored).lower()):
        assert "private" not in shown
        assert "127.0.0.1" not in shown


def test_a_command_serves_without_the_options_that_it_cannot_take(location, tmp_path):
    script = tmp_path / "model.py"
    script.write_text("print('Two.\\n```python\\nVALUE = 2\\n```')")
    spec = f"command:{sys.executable} -S {script}"
    with server(location, spec) as running:
        api = Rest(running)
        with refused("INVALID_ARGUMENT", "unsupported model"):
            api.create(**models({"name": spec}))
        name = api.running(**models({"name": FLASH, "temperature": 1, "thinkingLevel": "LOW"}))
        assert "VALUE = 2\n" in api.lease(name)["content"]["files"][0]["content"]


def test_a_spend_cap_holds_for_calls_in_flight_and_after_a_deletion(served):
    answers = counting()

    def dollar(prompt):
        return Reply(answers(prompt), input_tokens=1, output_tokens=1)

    with served(dollar, PRICED, spend_caps={"team": 5.5, "*": 2}) as (api, provider, running):
        name = api.running({"maxPrograms": 50, "concurrency": 20})
        paused = api.finish(name)  # what is paid for is evaluated first
        assert (paused["stopReason"], len(provider.requests)) == ("spend_cap", 5)
        assert "spend cap" in stop_cause(paused["stopReason"])
        api.call("DeleteAlphaEvolveExperiment", name=name)
        assert api.wait_for(api.running(), "PAUSED")["stopReason"] == "spend_cap"
        other = Rest(running)
        assert other.finish(other.running({"maxPrograms": 50}))["stopReason"] == "spend_cap"
        assert len(provider.requests) == 7
        with refused("RESOURCE_EXHAUSTED", "has spent $2.00 of its cap of $2.00"):
            other.running()


def test_a_cap_needs_a_price(served):
    with pytest.raises(InputError, match="needs a price"), served(str, spend_caps={"*": 1}):
        pass


def test_a_shutdown_stores_the_call_in_flight(served):
    answers, release = counting(), threading.Event()

    with served(lambda it: release.wait() and answers(it)) as (api, provider, running):
        name = api.running({"maxPrograms": 2})
        wait_until(lambda: provider.requests)
        [control] = running.service.supervisor.owned.values()
        threading.Thread(target=lambda: wait_until(lambda: control.stop) and release.set()).start()
    with served(answers) as (api, later, running):
        assert api.finish(name)["state"] == "COMPLETED"
        assert running.service.store.find(name).experiment().calls == 1 + len(later.requests)
    assert len(provider.requests) == 1


def test_an_experiment_with_models_never_falls_back_to_the_model_free_search(served, location):
    with served(counting()) as (api, _, _):
        name = api.running()
    with server(location) as running:
        failed = Rest(running).wait_for(name, "FAILED")
    assert "no longer offers" in failed["stopMessage"]


def test_a_fault_fails_one_experiment_and_is_logged(location, monkeypatch, caplog):
    with server(location) as running:
        api = Rest(running)
        with monkeypatch.context() as patch, caplog.at_level(logging.ERROR):
            patch.setattr(supervisor, "build_search", lambda _: {}["/private/path"])
            failed = api.wait_for(api.running(), "FAILED")
        assert "/private/path" in caplog.text
        assert "/private/path" not in json.dumps(failed)
        assert api.finish(api.running())["state"] == "COMPLETED"
