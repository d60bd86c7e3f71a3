"""What a call costs, and the most that it can cost."""

import json
import unicodedata
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING

from cladist.core.models import Prompt, Quote, Reply
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.llm.providers import PROVIDERS, find_endpoint, is_openai, timeout_s

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_CHARS_PER_TOKEN = 4
_CACHE_WRITE_FACTOR = 1.25
# OpenRouter picks among hosts with different prices. It is told to stay within the quote.
_ROUTING_FACTOR = 2.0
# What chat templates add: around a prompt, around each message, and to explain tool calls.
_PROMPT_OVERHEAD_TOKENS = 256
_TURN_OVERHEAD_TOKENS = 32
_TOOLS_OVERHEAD_TOKENS = 1024


@dataclass(frozen=True, slots=True)
class TokenCounts:
    input: int
    """All of the prompt, including what was read from a cache or written to one."""
    output: int
    cache_read: int = 0
    cache_write: int = 0

    @classmethod
    def estimate(cls, prompt: str, reply: str) -> "TokenCounts":
        """Stand in for counts that nobody reported, so that a cost limit still holds."""
        return cls(len(prompt) // _CHARS_PER_TOKEN, len(reply) // _CHARS_PER_TOKEN)


def price_usd(
    spec: ModelSpec, settings: Settings, input_tokens: int, output_tokens: int
) -> float | None:
    """Return the cost of one call with no cache, or None if the model has no price."""
    return Pricing(spec, settings).cost_usd(TokenCounts(input_tokens, output_tokens))


class Pricing:
    """One model's prices: the user's, else those of the list in genai-prices."""

    def __init__(
        self, spec: ModelSpec, settings: Settings, listed_as: tuple[str, str] | None = None
    ) -> None:
        """``listed_as`` names the model behind a coding agent, and its price list."""
        self._spec = spec
        self._listed = _look_up(*listed_as, None) if listed_as else None
        provider = PROVIDERS.get(spec.provider)
        if provider and provider.price_list:
            url = find_endpoint(spec, settings).url
            # Anyone can serve any name in OpenAI's dialect, so there the host decides the price.
            by_host = spec.provider == "openai" and not is_openai(url)
            self._listed = _look_up(spec.target, provider.price_list, url if by_host else None)

    @property
    def context_tokens(self) -> int | None:
        return self._listed.model.context_window if self._listed else None

    def cost_usd(
        self, tokens: TokenCounts, billed_usd: float | None = None, service_tier: str | None = None
    ) -> float | None:
        """Price a call by the user's prices, else as the provider billed it, else by its list."""
        spec = self._spec
        if spec.input_price is not None and spec.output_price is not None:
            cached_price = spec.input_price if spec.cached_price is None else spec.cached_price
            return (
                (tokens.input - tokens.cache_read - tokens.cache_write) * spec.input_price
                + tokens.cache_write * spec.input_price * _CACHE_WRITE_FACTOR
                + tokens.cache_read * cached_price
                + tokens.output * spec.output_price
            ) / 1e6
        if billed_usd is not None or self._listed is None:
            return billed_usd
        from genai_prices import Usage

        usage = Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        context = {"service_tier": service_tier} if service_tier else None
        price = self._listed.model.calc_price(usage, self._listed.provider, price_context=context)
        return float(price.total_price)

    def quote(self, input_tokens: int, output_tokens: int | None) -> Quote | None:
        """Return the worst case of a try with at most this many tokens in its prompt."""
        spec = self._spec
        if spec.input_price is not None and spec.output_price is not None:
            highest = max(spec.input_price * _CACHE_WRITE_FACTOR, spec.cached_price or 0)
            return Quote(input_tokens * highest / 1e6, spec.output_price / 1e6, output_tokens)
        if self._listed is None:
            return None
        return Quote(
            (
                input_tokens * self._highest(input_tokens, "input_mtok", "cache_write_mtok") / 1e6
                + self._highest(input_tokens, "requests_kcount") / 1e3
            ),
            self._highest(input_tokens, "output_mtok", "output_reasoning_mtok") / 1e6,
            output_tokens,
        )

    def _highest(self, input_tokens: int, *names: str) -> float:
        """Return the highest of these listed prices that can apply while a try lasts."""
        from genai_prices.types import calc_unit_price

        assert self._listed is not None
        model = self._listed.model
        contexts: list[dict[str, str] | None] = [None]
        if self._listed.provider.id == "openai":
            # A project's own settings can choose the tier. Elsewhere only a request can.
            contexts += [it.when for it in model.price_variants or () if "service_tier" in it.when]
        now = datetime.now(UTC)
        prices = [
            vars(model.get_prices(time, context))
            for time in (now, now + timedelta(seconds=timeout_s(self._spec)))
            for context in contexts
        ]
        highest = max(
            calc_unit_price(price.get(name), 1, input_tokens, 1)
            for price in prices
            for name in names
        )
        return float(highest) * (_ROUTING_FACTOR if self._spec.provider == "openrouter" else 1)


@cache
def _look_up(model: str, price_list: str, url: str | None) -> "PriceCalculation | None":
    from genai_prices import Usage, calc_price  # slow to import, and a command needs no list

    try:
        if url:
            return calc_price(Usage(), model, provider_api_url=url)
        return calc_price(Usage(), model, provider_id=price_list)
    except LookupError:
        return None


def most_tokens(prompt: Prompt) -> int:
    """Bound a prompt's tokens. No tokenizer makes more than one token of a byte."""
    total = 0
    for turn in reversed(prompt.turns):
        if isinstance(turn, Reply) and turn.raw and turn.input_tokens:
            # The provider has counted the conversation up to here, hidden reasoning included.
            return total + turn.input_tokens + turn.output_tokens + _PROMPT_OVERHEAD_TOKENS
        text = turn if isinstance(turn, str) else json.dumps(asdict(turn), ensure_ascii=False)
        total += _bytes(text) + _TURN_OVERHEAD_TOKENS
    if prompt.tools:
        tools = [[tool.name, tool.description, dict(tool.parameters)] for tool in prompt.tools]
        total += _bytes(json.dumps(tools)) + _TOOLS_OVERHEAD_TOKENS
    return total + _bytes(prompt.system) + _PROMPT_OVERHEAD_TOKENS


def _bytes(text: str) -> int:
    # Some tokenizers normalise first, which can lengthen a text.
    forms = (text, unicodedata.normalize("NFKC", text))
    return max(len(form.encode(errors="surrogatepass")) for form in forms)
