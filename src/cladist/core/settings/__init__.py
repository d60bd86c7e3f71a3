"""Every setting, laid out as in ``cladist.toml``."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, JsonValue, PositiveInt, ValidationError
from pydantic_core import ErrorDetails

from cladist.core.errors import InputError
from cladist.core.settings.agent import AgentSettings
from cladist.core.settings.base import Section
from cladist.core.settings.budget import Budget
from cladist.core.settings.evaluation import EvaluationSettings, SandboxSettings
from cladist.core.settings.models import BaseUrl, ModelSpec
from cladist.core.settings.program import ProgramSettings
from cladist.core.settings.prompt import PromptSettings
from cladist.core.settings.ray import RaySettings
from cladist.core.settings.repository import RepositorySettings
from cladist.core.settings.rubric import Rubric
from cladist.core.settings.search import SearchSettings


class Settings(Section):
    objective: str | None = None
    seed: int | None = None
    models: tuple[ModelSpec, ...] = ()
    base_url: BaseUrl | None = None
    """The default endpoint of the ``openai:`` models."""
    concurrency: PositiveInt = 4
    workers: PositiveInt | None = None
    params: dict[str, JsonValue] = {}
    program: ProgramSettings = ProgramSettings()
    repository: RepositorySettings = RepositorySettings()
    budget: Budget = Budget()
    prompt: PromptSettings = PromptSettings()
    search: SearchSettings = SearchSettings()
    agent: AgentSettings = AgentSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    sandbox: SandboxSettings = SandboxSettings()
    ray: RaySettings = RaySettings()
    rubrics: tuple[Rubric, ...] = ()

    @property
    def serial(self) -> bool:
        """One candidate at a time, and no decision taken by the clock."""
        return self.concurrency == 1 and self.workers == 1

    @property
    def ensemble(self) -> dict[str, ModelSpec]:
        """The models by label: the name, with a number where a name repeats."""
        members: dict[str, ModelSpec] = {}
        for index, spec in enumerate(self.models, start=1):
            members[f"{spec.name}#{index}" if spec.name in members else spec.name] = spec
        return members

    @property
    def editors(self) -> list[str]:
        """Who makes the edits: the models by label, or else a plug-in that needs none."""
        return list(self.ensemble) or [name for name in [self.search.proposer] if name]

    def updated(self, changes: Mapping[str, Any], source: str) -> "Settings":
        """Return these settings with nested ``changes`` laid over them. None changes nothing."""
        try:
            return Settings.model_validate(merge(self.model_dump(exclude_unset=True), changes))
        except ValidationError as error:
            problems = "\n".join(f"  {_explain(detail)}" for detail in error.errors())
            raise InputError(f"Wrong settings in {source}:\n{problems}") from None


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(merged.get(key) or {}, Mapping):
            merged[key] = merge(merged.get(key) or {}, value)
        elif value is not None:
            merged[key] = value
    return merged


def setting_names(section: type[BaseModel] = Settings, prefix: str = "") -> list[str]:
    """Return the dotted name of every setting."""
    names = []
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            names += setting_names(type(field.default), f"{prefix}{name}.")
        else:
            names.append(prefix + name)
    return names


def _explain(detail: ErrorDetails) -> str:
    where = ".".join(map(str, detail["loc"]))
    if detail["type"] != "extra_forbidden":
        message = detail["msg"].removeprefix("Value error, ")
        return f"{where}: {message} (got {detail['input']!r:.80})"
    known = setting_names()
    last = str(detail["loc"][-1]).lower().replace("-", "_")
    close = [name for name in known if name.rpartition(".")[2] == last]
    close = close or get_close_matches(where.lower(), known, n=1)
    cure = f"Did you mean {close[0]}?" if close else "docs/settings.md lists them all."
    if not close and len(detail["loc"]) == 1:
        cure += f" A parameter of your task is params.{where}."
    return f"{where}: there is no such setting. {cure}"
