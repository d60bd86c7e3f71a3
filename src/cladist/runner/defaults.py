"""What a run gets where the user gives no seed and no limit."""

import secrets

from cladist.core.settings import Settings
from cladist.core.settings.budget import Budget

MODEL_BUDGET = Budget(max_programs=50, max_calls=100)
KEYLESS_BUDGET = Budget(max_programs=1500, max_duration=600)


def with_defaults(settings: Settings) -> Settings:
    """Draw a seed if none is given, and limit a run that nothing else would end."""
    budget = settings.budget
    limits = [budget.max_programs, budget.max_duration, budget.target]
    if settings.models:
        limits += [budget.max_calls, budget.max_cost]
    if all(limit is None for limit in limits):
        budget = _default_budget(settings)
    seed = secrets.randbelow(2**31) if settings.seed is None else settings.seed
    return settings.updated({"budget": budget.model_dump(), "seed": seed}, "the defaults")


def _default_budget(settings: Settings) -> Budget:
    if settings.models:
        return MODEL_BUDGET
    return Budget(max_programs=KEYLESS_BUDGET.max_programs) if settings.serial else KEYLESS_BUDGET


def has_default_budget(settings: Settings) -> bool:
    return settings.budget.model_dump() == _default_budget(settings).model_dump()
