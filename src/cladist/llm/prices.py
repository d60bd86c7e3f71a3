"""What a call costs."""

from dataclasses import dataclass

from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.llm.providers import PROVIDERS, find_endpoint

_CHARS_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Tokens:
    input: int
    """All of the prompt, including what was read from a cache or written to one."""
    output: int
    cache_read: int = 0
    cache_write: int = 0

    @classmethod
    def estimate(cls, prompt: str, reply: str) -> "Tokens":
        """Stand in for counts that nobody reported, so that a cost limit still holds."""
        return cls(len(prompt) // _CHARS_PER_TOKEN, len(reply) // _CHARS_PER_TOKEN)


def price_usd(
    spec: ModelSpec, settings: Settings, input_tokens: int, output_tokens: int
) -> float | None:
    """Return the cost of one call with no cache, or None if the model has no price."""
    return cost_usd(spec, settings, Tokens(input_tokens, output_tokens))


def cost_usd(
    spec: ModelSpec, settings: Settings, tokens: Tokens, billed_usd: float | None = None
) -> float | None:
    """Price a call by the user's prices, else as the provider billed it, else by its list."""
    if spec.input_price is None or spec.output_price is None:
        return _listed_usd(spec, settings, tokens) if billed_usd is None else billed_usd
    cached_price = spec.input_price if spec.cached_price is None else spec.cached_price
    return (
        (tokens.input - tokens.cache_read) * spec.input_price
        + tokens.cache_read * cached_price
        + tokens.output * spec.output_price
    ) / 1e6


def _listed_usd(spec: ModelSpec, settings: Settings, tokens: Tokens) -> float | None:
    provider = PROVIDERS.get(spec.provider)
    if provider is None or provider.price_list is None:
        return None
    from genai_prices import Usage, calc_price  # slow to import, and a command needs no list

    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    url = find_endpoint(spec, settings).url
    try:
        if spec.provider == "openai" and url != provider.url:
            # Anyone can serve any name in this dialect, so the host decides the price.
            price = calc_price(usage, spec.model, provider_api_url=url)
        else:
            price = calc_price(usage, spec.model, provider_id=provider.price_list)
    except LookupError:
        return None
    return float(price.total_price)
