"""What providers, gateways and machines really do during a night."""

import asyncio
import json
import os
import signal
import ssl
import subprocess
import sys
import threading
import time
from dataclasses import replace

import pytest
from genai_prices import Usage, calc_price
from pydantic_ai.providers.openai import OpenAIProvider

from cladist.core.errors import InputError, ModelOutage, ModelRefused, PromptTooLong
from cladist.core.models import Prompt
from cladist.core.settings import Settings
from cladist.llm.prices import price_usd
from cladist.llm.providers import EXAMPLE_MODEL, find_endpoint, is_self_hosted
from cladist.llm.spec import parse_spec
from tests.llm.calls import PROMPT, ask, in_turn, opened
from tests.llm.dialects import GOOD, only
from tests.llm.server import Response, Server, chat_completion, http_server, model_server

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")


def test_the_example_model_has_a_price_and_no_announced_shutdown():
    spec = parse_spec(EXAMPLE_MODEL)
    assert price_usd(spec, Settings(), 1000, 1000) > 0
    assert not calc_price(Usage(), spec.target, provider_id=spec.provider).model.deprecated
    assert not OpenAIProvider.model_profile(spec.target).get("deprecation")
    assert OpenAIProvider.model_profile("gpt-4").get("deprecation")


@only("openai")
async def test_openai_caches_the_fixed_part_and_stores_nothing(server):
    await ask(EXAMPLE_MODEL)
    body = server.requests[0].body
    marked = [item for item in body["input"] if "prompt_cache_breakpoint" in json.dumps(item)]
    assert ["the fixed part" in json.dumps(item) for item in marked] == [True]
    assert (body["store"], body["prompt_cache_options"]["mode"]) == (False, "explicit")


@only("azure")
async def test_azure_caches_the_fixed_part(server):
    await ask(EXAMPLE_MODEL.replace("openai", "azure"))
    marked = ["cache_breakpoint" in json.dumps(it) for it in server.requests[0].body["messages"]]
    assert marked == [True, False]


@pytest.mark.parametrize(
    ("url", "own"),
    [
        ("https://api.openai.com/v1/", True),
        ("https://eu.api.openai.com/v1", True),
        ("https://api.openai.com.example.org/v1", False),
    ],
)
def test_openai_is_known_by_any_of_its_addresses(url, own, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    spec = parse_spec(EXAMPLE_MODEL)
    assert is_self_hosted(spec, find_endpoint(spec, Settings())) != own


@only("openai")
async def test_the_service_tier_is_priced(dialect, server):
    usual = await ask(EXAMPLE_MODEL)
    server.respond = in_turn(Response(200, dialect.body(GOOD) | {"service_tier": "priority"}))
    assert (await ask(EXAMPLE_MODEL)).cost_usd == pytest.approx(2 * usual.cost_usd)


@only("openai")
async def test_two_messages_are_two_lines(dialect, server):
    body = dialect.body(GOOD)
    body["output"].append(body["output"][0] | {"id": "m2"})
    server.respond = in_turn(Response(200, body))
    assert (await ask(dialect.name)).text == f"{GOOD.text}\n{GOOD.text}"


@only("compatible", "azure")
async def test_reasoning_that_only_the_total_counts_is_priced(dialect, server):
    body = dialect.body(GOOD)
    body["usage"]["total_tokens"] += 5000
    server.respond = in_turn(Response(200, body))
    assert (await ask(dialect.name)).output_tokens == 5200


@only("anthropic", "bedrock")
async def test_a_reply_that_claude_filtered_is_one_bad_reply(dialect, server):
    server.respond = in_turn(dialect.error(400, "Output blocked by content filtering policy"))
    assert (await ask(dialect.name)).finish == "filtered"


@only("openrouter")
async def test_a_balance_that_calls_in_flight_hold_is_a_rate_limit(dialect, server):
    error = {"code": 402, "metadata": {"limit_source": "openrouter_in_flight_budget"}}
    server.respond = in_turn(Response(402, {"error": error}), dialect.ok(GOOD))
    assert (await ask(dialect.name)).text == GOOD.text


@only("openrouter")
@pytest.mark.parametrize("effort", ["minimal", "medium", "xhigh"])
async def test_openrouter_gets_the_effort_as_given(server, effort):
    await ask(f"openrouter:openai/gpt-6.1-sol,reasoning_effort={effort}")
    assert server.requests[0].body["reasoning"]["effort"] == effort


@only("compatible", "azure", "openrouter")
async def test_an_error_inside_a_200_is_that_error(dialect, server):
    def inside(code):
        return Response(200, {"error": {"code": code, "message": "said upstream"}})

    server.respond, lines = in_turn(inside(503), inside(401)), []
    with pytest.raises(ModelRefused, match=f"said upstream.*{dialect.key_env}"):
        await ask(f"{dialect.name},patience=1", notify=lines.append)
    [line] = lines
    assert "try 1: HTTP 503: said upstream. The run pauses if it fails for another 1 s" in line


@only("ollama")
@pytest.mark.parametrize(
    ("calls", "truncated"),
    [
        ([(40_000, 4096)], True),
        ([(17_000, 4096), (19_000, 4096)], True),
        ([(16_000, 4096), (16_010, 4096), (17_000, 4300)], False),
        ([(40_000, 10_100), (40_000, 4096), (40_000, 50)], False),  # Cached tokens are left out.
    ],
)
async def test_a_prompt_that_the_server_cut_stops_the_run(dialect, server, calls, truncated):
    server.respond = in_turn(
        *(dialect.ok(replace(GOOD, input_tokens=n, cached_tokens=0)) for _, n in calls)
    )
    *first, last = (Prompt("", ("x" * chars,)) for chars, _ in calls)
    async with opened(dialect.name) as model:
        for prompt in first:
            await model.complete(prompt)
        if truncated:
            with pytest.raises(PromptTooLong, match=r"4,096 tokens.*OLLAMA_CONTEXT_LENGTH"):
                await model.complete(last)
        else:
            assert (await model.complete(last)).text == GOOD.text


@only("bedrock")
async def test_expired_aws_credentials_pause_the_run(dialect, server, monkeypatch):
    monkeypatch.delenv(dialect.key_env)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(name, "dummy")
    monkeypatch.setenv("AWS_CREDENTIAL_EXPIRATION", "2020-01-01T00:00:00Z")
    with pytest.raises(ModelOutage, match=r"expired.*aws sso login"):
        await ask(dialect.name)


@only("compatible")
async def test_a_key_that_stops_working_pauses_the_run(dialect, server):
    server.respond = in_turn(dialect.ok(GOOD), dialect.error(401, "expired"))
    async with opened(dialect.name) as model:
        await model.complete(PROMPT)
        with pytest.raises(ModelOutage, match=dialect.key_env):
            await model.complete(PROMPT)


@only("bedrock")
async def test_an_application_profile_is_limited_and_cached_unless_it_refuses(dialect, server):
    refusal = "You invoked an unsupported model or your request did not allow prompt caching."
    server.respond = in_turn(dialect.error(403, refusal), dialect.ok(GOOD))
    await ask("bedrock:arn:aws:bedrock:us-east-1:1:application-inference-profile/a1b2c3")
    assert ["cachePoint" in json.dumps(it.body) for it in server.requests] == [True, False]
    assert server.requests[0].body["inferenceConfig"]["maxTokens"] == 32_000


@only("compatible")
async def test_a_proxy_is_kept_out_of_the_way_or_explained(dialect, server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "gopher://me:secret@127.0.0.1:1")
    with pytest.raises(InputError, match="ALL_PROXY") as caught:
        await ask(dialect.name)
    assert "secret" not in str(caught.value)
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert (await ask(dialect.name)).text == GOOD.text


async def test_an_untrusted_certificate_names_its_cure_and_the_cure_works(tmp_path, monkeypatch):
    pem = tmp_path / "own.pem"
    make = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-keyout", f"{pem}.key", "-out", pem], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, f"{pem}.key")
    accept = Server.get_request

    def accept_securely(server):
        connection, address = accept(server)
        return context.wrap_socket(connection, server_side=True), address

    monkeypatch.setattr(Server, "get_request", accept_securely)
    with http_server(in_turn(Response(200, chat_completion(GOOD)))) as server:
        spec = f"openai:m,base_url={server.url.replace('http', 'https')}"
        with pytest.raises(ModelRefused, match="SSL_CERT_FILE"):
            await ask(spec)
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        assert (await ask(spec)).text == GOOD.text


async def test_time_in_which_the_process_was_stopped_is_no_timeout_and_costs_no_patience():
    stopped, woken = threading.Event(), threading.Event()
    answers = iter([503, None, "done"])

    def script(_):
        if answer := next(answers):
            return answer
        stopped.set()
        woken.wait()
        time.sleep(0.1)
        return 503

    with model_server(script) as server:
        spec = f"openai:m,timeout=2,patience=2,base_url={server.url}"
        code = f"import asyncio, tests.llm.calls as c; asyncio.run(c.ask({spec!r}, notify=print))"
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-c", code, stdout=subprocess.PIPE
        )
        await asyncio.to_thread(stopped.wait, 60)
        os.kill(child.pid, signal.SIGSTOP)
        await asyncio.sleep(2.5)
        os.kill(child.pid, signal.SIGCONT)
        woken.set()
        said, _ = await child.communicate()
    assert (child.returncode, said.count(b"HTTP 503"), b"timeout" in said) == (0, 2, False)
