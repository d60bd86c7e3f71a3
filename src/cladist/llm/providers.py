"""The providers: where a model's calls go, and which key goes with them."""

import os
import re
from dataclasses import dataclass

from cladist.core.errors import InputError
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec

EXAMPLE_MODEL = "openai:gpt-6.1-sol"
"""The model that messages and docs give as an example."""

FUNCTION = "python"
"""The provider of a function that was passed as the model."""

_TIMEOUT_S = 20 * 60.0
_COMMAND_TIMEOUT_S = 60 * 60.0


@dataclass(frozen=True, slots=True)
class Provider:
    sdk: str
    """Its module in ``cladist.llm.sdks``."""
    url: str | None
    """Its own endpoint, where that is the same for everyone."""
    url_env: str
    key_envs: tuple[str, ...]
    price_list: str | None
    """Its id in genai-prices."""
    needs_key: bool = True


PROVIDERS = {
    "openai": Provider(
        "openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), "openai"
    ),
    "anthropic": Provider(
        "anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY",),
        "anthropic",
    ),
    "gemini": Provider(
        "google",
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "google",
    ),
    "vertex": Provider("google", None, "GOOGLE_VERTEX_BASE_URL", (), "google", needs_key=False),
    "azure": Provider("openai", None, "AZURE_OPENAI_ENDPOINT", ("AZURE_OPENAI_API_KEY",), "azure"),
    "bedrock": Provider(
        "bedrock",
        None,
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "aws",
        needs_key=False,
    ),
    "openrouter": Provider(
        "openai",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_BASE_URL",
        ("OPENROUTER_API_KEY",),
        "openrouter",
    ),
    "ollama": Provider(
        "openai", "http://localhost:11434/v1", "OLLAMA_BASE_URL", (), None, needs_key=False
    ),
}


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str | None
    """None leaves it to the cloud's region."""
    key_env: str | None
    """The variable that holds the key, if one is sent."""
    from_settings: bool
    """Such an endpoint gets none of the environment's credentials unless they are named."""

    @property
    def key(self) -> str | None:
        return read_variable(self.key_env) if self.key_env else None

    @property
    def uses_login(self) -> bool:
        """Whether a cloud's own credentials may stand in for a key."""
        return not (self.key or self.from_settings)

    @property
    def address(self) -> str:
        """The URL for messages, without any password that the environment put in it."""
        return re.sub(r"//[^/]*@", "//", self.url) if self.url else "the provider"


def check_name(spec: ModelSpec) -> None:
    """Refuse a name that is not ``provider:name``."""
    known = [*PROVIDERS, "agent", "command"]
    if spec.provider not in (*known, FUNCTION) or not spec.target:
        raise InputError(
            f"Unknown model {spec.name!r}. Write provider:name, as in {EXAMPLE_MODEL}. "
            f"The providers are {', '.join(known)}."
        )


def find_endpoint(spec: ModelSpec, settings: Settings) -> Endpoint:
    """Return where the model is called. Its key may be missing."""
    if url := spec.base_url or (settings.base_url if spec.provider == "openai" else None):
        return Endpoint(url, spec.key_env, from_settings=True)
    provider = PROVIDERS[spec.provider]
    key_env = spec.key_env or next(filter(read_variable, provider.key_envs), None)
    url = (read_variable(provider.url_env) or "").rstrip("/") or provider.url
    return Endpoint(url, key_env, from_settings=False)


def is_openai(url: str | None) -> bool:
    """Whether this is OpenAI's own API, in any region."""
    regional = re.fullmatch(r"https://(\w+\.)?api\.openai\.com(:443)?/v1", url or "", re.I)
    return bool(regional) or url == PROVIDERS["openai"].url


def is_self_hosted(spec: ModelSpec, endpoint: Endpoint) -> bool:
    """Whether the server merely speaks OpenAI's dialect, so that a model's name says nothing."""
    return spec.provider == "ollama" or (spec.provider == "openai" and not is_openai(endpoint.url))


def is_program(spec: ModelSpec) -> bool:
    """Whether the model is something that runs on this machine, and no API that we call."""
    return spec.provider not in PROVIDERS


def timeout_s(spec: ModelSpec) -> float:
    """Return how long one try may take. An agent or a person needs longer than a model."""
    return spec.timeout or (_COMMAND_TIMEOUT_S if is_program(spec) else _TIMEOUT_S)


def check_endpoint(spec: ModelSpec, endpoint: Endpoint) -> None:
    """Refuse an endpoint that lacks its address or its key."""
    provider = PROVIDERS[spec.provider]
    if spec.provider == "azure" and endpoint.url is None:
        raise InputError(f"{spec.name} needs your resource's address: set {provider.url_env}.")
    if endpoint.url and not endpoint.url.lower().startswith(("http://", "https://")):
        source = "The base URL" if endpoint.from_settings else provider.url_env
        raise InputError(f"{source} must start with http:// or https://.")
    needs_key = provider.needs_key and not (
        endpoint.from_settings or is_self_hosted(spec, endpoint)
    )
    if endpoint.key is None and (endpoint.key_env or needs_key):
        variable = endpoint.key_env or provider.key_envs[0]
        raise InputError(f"{spec.name} needs a key: set the environment variable {variable}.")
    if endpoint.key and not (endpoint.key.isascii() and endpoint.key.isprintable()):
        raise InputError(f"{endpoint.key_env} holds characters that no key has. Set it again.")


def read_variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None
