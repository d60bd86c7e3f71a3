"""What the operator offers: the models behind the names that clients use, and what may be spent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import NonNegativeFloat, ValidationError

from cladist.core.errors import InputError
from cladist.core.settings import Settings
from cladist.core.settings.base import Section
from cladist.core.settings.models import BaseUrl, ModelSpec
from cladist.core.toml import read_toml

FAST_NAMES = (
    "gemini-3.8-flash",
    "gemini-3.7-flash",
    "gemini-3.5-flash",
    "gemini-3-flash-preview",
    "gemini-2.5-flash",
)
STRONG_NAMES = (
    "gemini-4-argon",
    "gemini-3.1-pro-preview",
    "gemini-3-pro-preview",
    "gemini-2.5-pro",
)


class ServerSettings(Section):
    """The operator's ``server.toml``."""

    models: dict[str, ModelSpec] = {}
    base_url: BaseUrl | None = None
    default_model: str = FAST_NAMES[0]
    global_only: tuple[str, ...] = ("gemini-3.1-pro-preview",)
    spend_caps: dict[str, NonNegativeFloat] = {}
    """Dollars by project. ``*`` is the cap of each project that is not named."""


@dataclass(frozen=True, slots=True)
class Offer:
    settings: ServerSettings
    models: Mapping[str, ModelSpec]
    """By the name that clients use. Empty where the model-free search serves."""
    private: Sequence[Path] = ()
    """The store's files, which a coding agent must not reach."""

    def knows(self, name: str) -> bool:
        return name in (self.models or (*FAST_NAMES, *STRONG_NAMES))

    def cap_usd(self, project: str) -> float | None:
        caps = self.settings.spend_caps
        return caps.get(project, caps.get("*"))

    def settings_for(self, spec: ModelSpec, concurrency: int = 1) -> Settings:
        """Return the settings that open one model."""
        return Settings(models=(spec,), base_url=self.settings.base_url, concurrency=concurrency)


def read_settings(path: Path | None, base_url: str | None = None) -> ServerSettings:
    table = read_toml(path) if path else {}
    try:
        return ServerSettings.model_validate(table | ({"base_url": base_url} if base_url else {}))
    except ValidationError as error:
        # No value is repeated, since a mistaken one may be a key.
        problems = (f"  {'.'.join(map(str, it['loc']))}: {it['msg']}" for it in error.errors())
        lines = [f"Wrong settings in {path or 'the options'} (see docs/server.md):", *problems]
        raise InputError("\n".join(lines)) from None


def make_offer(settings: ServerSettings, given: Sequence[ModelSpec] = ()) -> Offer:
    """Name every model. The Flash names go to the first that is given, the others to the last."""
    named = settings.models
    fallback = (
        [named[settings.default_model]] if settings.default_model in named else named.values()
    )
    models: dict[str, ModelSpec] = {}
    if specs := list(given) or list(fallback)[:1]:
        models = dict.fromkeys(FAST_NAMES, specs[0]) | dict.fromkeys(STRONG_NAMES, specs[-1])
    for spec in reversed(given):
        if spec.provider != "command":  # a command line is the operator's own business
            models[spec.name] = models[spec.target] = spec
    offer = Offer(settings, models | named)
    if not offer.knows(settings.default_model):
        raise InputError(f"default_model is {settings.default_model}. Add that name to [models].")
    return offer
