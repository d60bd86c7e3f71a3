"""What a run gets where the user gives no seed and no limit, and which limits a resume keeps."""

import secrets
from collections.abc import Mapping
from typing import Any

from cladist.core.experiment import Experiment
from cladist.core.settings import Settings
from cladist.core.settings.budget import Budget
from cladist.report.words import limits_text
from cladist.tasks.config import with_options

MODEL_BUDGET = Budget(max_programs=50, max_calls=100)
KEYLESS_BUDGET = Budget(max_programs=1500, max_duration=600)


def with_defaults(settings: Settings, *, has_caller: bool = False) -> Settings:
    """Draw a seed if none is given, and limit a run that nothing is sure to end."""
    budget = settings.budget
    limits = [budget.max_programs, budget.max_duration]
    if settings.models:
        limits += [budget.max_calls, budget.max_cost]
    if all(limit is None for limit in limits) and (settings.editors or not has_caller):
        budget = _default_budget(settings)
    seed = secrets.randbelow(2**31) if settings.seed is None else settings.seed
    return settings.updated({"budget": budget.model_dump(), "seed": seed}, "the defaults")


def _default_budget(settings: Settings) -> Budget:
    if settings.models:
        return MODEL_BUDGET
    return Budget(max_programs=KEYLESS_BUDGET.max_programs) if settings.serial else KEYLESS_BUDGET


def has_free_search_budget(settings: Settings) -> bool:
    """Tell whether the limits are those that a run with no model gets by default."""
    limits = settings.budget.model_dump(include={"max_programs", "max_duration"})
    usual = _default_budget(settings).model_dump(include={"max_programs", "max_duration"})
    return not settings.models and limits == usual


def resumed(
    before: Settings, changes: Mapping[str, Any], experiment: Experiment
) -> tuple[Settings, list[str]]:
    """Lay a resume's changes over the stored settings, and say what the user should know.

    Every limit stays, except that those of the free search make way for a first model's.
    """
    settings, notices = with_options(before, changes), []
    if settings.models and not before.models:
        if has_free_search_budget(before):
            kept = before.budget.model_copy(update={"max_programs": None, "max_duration": None})
            settings = with_options(before.model_copy(update={"budget": kept}), changes)
            gone = limits_text(_default_budget(before).model_dump())
            notices.append(f"The default limits of the search with no model ({gone}) are lifted.")
        budget, given = settings.budget, changes.get("budget", {}).keys() - {"target"}
        if not given and budget.max_calls is None and budget.max_cost is None:
            calls = {"budget": {"max_calls": MODEL_BUDGET.max_calls}}
            settings = settings.updated(calls, "the defaults")
    return settings, notices + _spent_limits(experiment, settings.budget)


def _spent_limits(experiment: Experiment, budget: Budget) -> list[str]:
    return [
        f"{experiment.nickname} has already used {flag} {limit:.10g}, as limits count its whole "
        f"life. To search on, give {flag} more than {used:.10g}."
        for name, used in experiment.used.items()
        if (limit := getattr(budget, name)) and used >= limit
        for flag in [f"--{name.replace('_', '-')}"]
    ]
