"""The SPEC, prices, and what is refused before any call."""

import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladist.core.errors import InputError
from cladist.core.settings import Settings
from cladist.llm.prices import Pricing, TokenCounts, price_usd
from cladist.llm.spec import parse_spec
from tests.llm.calls import ask
from tests.llm.server import model_server


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("ollama:qwen3:8b", {"name": "ollama:qwen3:8b"}),
        (
            "name=openai:a,weight=2,temperature=0",
            {"name": "openai:a", "weight": 2, "temperature": 0},
        ),
        (" weight=2, Name = openai:a,", {"name": "openai:a", "weight": 2}),
        ("openai:a,base-url=http://h:1/v1/", {"name": "openai:a", "base_url": "http://h:1/v1"}),
        ("command:a --x=1,2 b,weight=2", {"name": "command:a --x=1,2 b,weight=2"}),
        ("name=command:a x=1,y=2,timeout=2h", {"name": "command:a x=1,y=2", "timeout": 7200}),
        ("name=command:a b,timeout=5 -v", {"name": "command:a b,timeout=5 -v"}),
        ("weight=1,timeout=2,name=command:a,b", {"name": "command:a,b", "weight": 1, "timeout": 2}),
    ],
)
def test_a_spec_is_read_alike_as_a_flag_and_as_a_setting(text, fields):
    assert parse_spec(text).model_dump(exclude_unset=True) == fields
    assert Settings(models=[text]).models == (parse_spec(text),)


@given(
    st.lists(st.sampled_from([",", "=", " ", "'", "\n", "a", "weight", "name", "1"])).map("".join)
)
def test_a_quoted_argument_survives_the_long_form(argument):
    words = ["agent", f"{argument} "]
    spec = parse_spec(f"name=command:{shlex.join(words)},weight=3")
    assert (shlex.split(spec.target), spec.weight) == (words, 3)


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("", "provider:name"),
        ("gpt-4.1", "provider:name"),
        ("command:", "provider:name"),
        ("google:gemini", "providers are openai, anthropic, gemini"),
        ("weight=2", "name"),
        ("openai:a,weight=0", "weight"),
        ("openai:a,weight=nan", "weight"),
        ("openai:a,weight=1,weight=2", "each key once"),
        ("openai:a,2", "KEY=VALUE"),
        ("openai:a,input_price=1", "both input_price and output_price"),
        ("openai:a,base_url=localhost:8000", "http://"),
        ("openai:a,api_key=sk-secret", "no such option.*key_env"),
        ("openai:a,key_env=sk-secret", "not the key itself"),
        ("openai:a,base_url=https://me:secret@host/v1", "key_env"),
        ("openai:a,base_url=https://host/v1?key=secret", "key_env"),
    ],
)
def test_a_wrong_spec_gets_its_cure_and_no_echo_of_a_key(text, cure):
    with pytest.raises(InputError, match=cure) as caught:
        parse_spec(text)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("spec", "settings", "cure"),
    [
        ("openai:gpt-4.1", {}, "OPENAI_API_KEY"),
        ("anthropic:claude", {}, "ANTHROPIC_API_KEY"),
        ("gemini:flash", {"base_url": "http://127.0.0.1:1"}, "GEMINI_API_KEY"),
        ("azure:mine", {}, "AZURE_OPENAI_ENDPOINT"),
        ("ollama:a,key_env=UNSET_KEY", {}, "UNSET_KEY"),
        ("openai:a,key_env=BROKEN_KEY", {}, "BROKEN_KEY holds"),
        ("command:cat", {"budget": {"max_cost": 0}}, "input_price"),
    ],
)
async def test_what_is_missing_is_named_before_any_call(spec, settings, cure, monkeypatch):
    monkeypatch.setenv("BROKEN_KEY", "sk-\nsecret")
    with pytest.raises(InputError, match=cure):
        await ask(spec, **settings)


async def test_the_default_base_url_gets_no_key_and_yields_to_the_models_own(monkeypatch):
    with model_server(lambda _: "default") as default, model_server(lambda _: "own") as own:
        monkeypatch.setenv("OPENAI_API_KEY", "secret")
        monkeypatch.setenv("OPENAI_BASE_URL", own.url)
        assert (await ask("openai:a", base_url=default.url)).text == "default"
        assert (await ask(f"openai:a,base_url={own.url}", base_url=default.url)).text == "own"
    assert "secret" not in repr(default.requests + own.requests)


@pytest.mark.parametrize(
    ("spec", "priced"),
    [
        ("openai:gpt-4.1", True),
        ("openai:no-such-model", False),
        ("openai:gpt-4.1,base_url=http://127.0.0.1:8000/v1", False),
        ("openai:deepseek-chat,base_url=https://api.deepseek.com/v1", True),
        ("ollama:gpt-4.1", False),
        ("command:gpt-4.1", False),
    ],
)
def test_an_unknown_price_is_none_and_a_known_one_is_not_zero(spec, priced):
    price = price_usd(parse_spec(spec), Settings(), 1000, 1000)
    assert price > 0 if priced else price is None


def test_the_users_price_wins():
    spec, tokens = (
        "openai:gpt-4.1,input_price=2,output_price=10",
        TokenCounts(10**6, 10**5, 500_000),
    )
    assert Pricing(parse_spec(spec), Settings()).cost_usd(tokens) == 3
    assert Pricing(parse_spec(f"{spec},cached_price=0"), Settings()).cost_usd(tokens) == 2


def test_no_sdk_is_imported_before_it_is_needed():
    code = "import sys, cladist.llm.spec, cladist.llm.ensemble; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic_ai", "openai", "anthropic", "botocore", "genai_prices"} & set(modules)
