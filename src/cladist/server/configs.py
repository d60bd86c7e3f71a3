"""An experiment's config: the API's rules for it, and what it means to the engine."""

import math
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.json_format import MessageToDict, ParseDict

from cladist.core.errors import InputError, WrongState
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.server.offer import Offer
from cladist.wire import alphaevolve_pb2 as pb
from cladist.wire.programs import check_size
from cladist.wire.resources import Json, present

MAX_PROGRAMS = 100_000
MAX_CONCURRENCY = 30
_MAX_MODELS = 2
_MAX_TITLE = 256
_MAX_TEXT = 2_000_000
_DEFAULT_DURATION_S = 86400
_MAX_DURATION_S = 7 * 86400
_IDLE_TIMEOUTS_S = {"global": 7200, "us": 18000, "eu": 18000}
_MODELS = "generation_settings.models"


def seconds(duration: Duration) -> float:
    return duration.seconds + duration.nanos / 1e9


def load(config: Mapping[str, Any]) -> pb.Config:
    return ParseDict(dict(config), pb.Config())


def settle(config: pb.Config, location: str, offer: Offer) -> Json:
    """Check a client's config, fill in its defaults, and return it as it is stored."""
    if location not in _IDLE_TIMEOUTS_S:
        raise WrongState(f"Experiments live in global, us or eu, and not in {location}.")
    check_size("title", config.title, _MAX_TITLE)
    check_size("program_language", config.program_language, _MAX_TITLE)
    check_size("problem_description", config.problem_description, _MAX_TEXT)
    check_size("generation_settings.context", config.generation_settings.context, _MAX_TEXT)
    config.program_language = config.program_language or "python"
    settle_run(config.run_settings, location)
    _settle_generation(config.generation_settings, location, offer)
    pareto = config.evolution_settings.parent_sampling_config.pareto_sampling_config
    probability = pareto.pareto_sampling_probability
    if not 0 <= probability <= 1:
        raise InputError(
            f"EvolutionSettings.pareto_sampling_probability must be in [0, 1]; got {probability:g}."
        )
    pareto.pareto_sampling_probability = probability  # a default is shown only once it is set
    return MessageToDict(config)


def settle_run(run: pb.RunSettings, location: str) -> None:
    if run.max_programs <= 1:
        raise InputError("RunSettings.max_programs is required and must be greater than 1.")
    if run.concurrency <= 0:
        raise InputError("RunSettings.concurrency is required and must be positive.")
    if run.max_programs > MAX_PROGRAMS:
        raise InputError(f"RunSettings.max_programs must be at most {MAX_PROGRAMS}.")
    if run.concurrency > MAX_CONCURRENCY:
        raise InputError(f"RunSettings.concurrency must be at most {MAX_CONCURRENCY}.")
    duration_s = seconds(run.max_duration) if run.HasField("max_duration") else _DEFAULT_DURATION_S
    if not 0 < duration_s <= _MAX_DURATION_S:
        raise InputError("RunSettings.max_duration must be above 0, and at most 7 days.")
    idle_s = seconds(run.idle_timeout) if run.HasField("idle_timeout") else math.inf
    if idle_s <= 0:
        raise InputError("RunSettings.idle_timeout must be above 0.")
    _put(run.max_duration, duration_s)
    _put(run.idle_timeout, min(idle_s, _IDLE_TIMEOUTS_S[location]))


def _put(duration: Duration, time_s: float) -> None:
    duration.FromTimedelta(max(timedelta(seconds=time_s), timedelta.resolution))


def _settle_generation(generation: pb.GenerationSettings, location: str, offer: Offer) -> None:
    generation.include_full_program_in_prompt = generation.include_full_program_in_prompt
    if not generation.models:
        generation.models.add(name=offer.settings.default_model)
    names = [model.name for model in generation.models]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise InputError(f"{_MODELS} contains duplicate entry: {name:.200}")
    if len(names) > _MAX_MODELS:
        raise InputError(
            f"{_MODELS} must contain at most {_MAX_MODELS} distinct models; got {len(names)}."
        )
    for model in generation.models:
        if not offer.knows(model.name):
            raise InputError(f"unsupported model: {model.name:.200}")
        if location != "global" and model.name in offer.settings.global_only:
            raise InputError(f"model '{model.name}' is not served from domain shard '{location}'.")
        _settle_model(model)


def _settle_model(model: pb.Model) -> None:
    if not model.HasField("weight"):
        model.weight = 1
    if not 0 < model.weight < math.inf:
        raise InputError(
            f"{_MODELS} weight for {model.name} must be finite and strictly positive; "
            f"got {model.weight:g}. Remove the entry instead of setting weight to zero."
        )
    if not 0 <= model.temperature <= 2:
        raise InputError(
            f"{_MODELS} temperature for {model.name} must be in [0.0, 2.0]; "
            f"got {model.temperature:g}."
        )
    if model.thinking_level not in pb.Model.ThinkingLevel.values():
        raise InputError(f"{_MODELS} thinking_level for {model.name} is unknown.")


def task_of(config: pb.Config, seed: int | None, *, with_models: bool) -> Task:
    """Return the task, still without its program. Its models have only their public names."""
    run, generation = config.run_settings, config.generation_settings
    pareto = config.evolution_settings.parent_sampling_config.pareto_sampling_config
    settings = {
        "seed": seed,
        "concurrency": run.concurrency,
        "budget": {"max_programs": run.max_programs, "max_duration": seconds(run.max_duration)},
        "models": model_specs(config) if with_models else [],
        "prompt": {"full_program": generation.include_full_program_in_prompt},
        "search": {
            "agent": "never",  # another client's workers run no commands
            "pareto_probability": pareto.pareto_sampling_probability,
            "tune": config.evolution_settings.tune or not with_models,
        },
    }
    # Python is also the default of clients that name no language, so it says nothing.
    language = config.program_language
    texts = [
        config.problem_description,
        "" if language.lower() == "python" else f"The program's language: {language}",
        generation.context,
    ]
    return Task(
        name=config.title or "Untitled",
        files={},
        problem="\n\n".join(filter(None, map(str.strip, texts))),
        settings=Settings.model_validate(settings),
    )


def showing(config: pb.Config, settings: Settings) -> pb.Config:
    """Return the config of a run of ours, as near to its settings as the API can say."""
    run, budget = config.run_settings, settings.budget
    run.max_programs = max(2, min(budget.max_programs or MAX_PROGRAMS, 2**31 - 1))
    run.concurrency = min(settings.concurrency, 2**31 - 1)
    _put(run.max_duration, min(budget.max_duration or _MAX_DURATION_S, _MAX_DURATION_S))
    config.generation_settings.include_full_program_in_prompt = settings.prompt.full_program
    pareto = config.evolution_settings.parent_sampling_config.pareto_sampling_config
    pareto.pareto_sampling_probability = settings.search.pareto_probability
    config.evolution_settings.tune = settings.search.tune
    return config


def changes_of(run: pb.RunSettings) -> Json:
    """Return the settings that the API's run settings ask for."""
    duration_s = seconds(run.max_duration) if run.HasField("max_duration") else None
    budget = present({"max_programs": run.max_programs or None, "max_duration": duration_s})
    return present({"budget": budget, "concurrency": run.concurrency or None})


def model_specs(config: pb.Config) -> list[Json]:
    return [_spec(model) for model in config.generation_settings.models]


def _spec(model: pb.Model) -> Json:
    level = model.thinking_level
    return {
        "name": model.name,
        "weight": model.weight,
        "temperature": model.temperature if model.HasField("temperature") else None,
        "reasoning_effort": pb.Model.ThinkingLevel.Name(level).lower() if level else None,
    }
