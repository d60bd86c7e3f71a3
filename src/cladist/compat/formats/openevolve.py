"""OpenEvolve's tasks, and SkyDiscover's, which follow the same contract."""

import os
import re
from pathlib import Path
from typing import Any

from cladist.compat.formats.reading import Config, adapter, choose_config, recognised
from cladist.core.errors import InputError
from cladist.tasks.discover import main_file
from cladist.tasks.files import find, matching, read_files, read_text, relative
from cladist.tasks.load import Reading

_SECTIONS = ("llm", "prompt", "evaluator", "database", "max_iterations", "diff_based_evolution")
_SKY_KEYS = ("search.type", "diff_based_generation", "max_solution_length")
_STEMS = ("initial_program", "init_program", "initial_prompt", "initial_*", "initial")
_BUILT_IN_FEATURES = ("complexity", "diversity", "score")
_USED = (
    "prompt.system_message",
    "llm.system_message",
    "evaluator.timeout",
    "evaluator.cascade_evaluation",
    "evaluator.cascade_thresholds",
    "evaluator.parallel_evaluations",
    "database.num_islands",
    "database.feature_dimensions",
    "diff_based_evolution",
    "diff_based_generation",
    "random_seed",
)


def read(root: Path, chosen: Path | None) -> Reading | None:
    script = find(root, "evaluator.py") or find(root / "evaluator", "evaluator.py")
    script = script or find(root, "evaluator?*.py")
    if script is None:
        return None
    code, nested = read_text(root, script), script.parent != root
    if not re.search(r"(def|import|,) +evaluate(_stage1)?\b|^evaluate *=|import \*", code, re.M):
        if nested:
            raise InputError(
                f"{script} defines no evaluate(program_path). "
                "Add that function: evaluators that run only in their own image are not supported."
            )
        return None

    paths = matching(root, "config.y*ml") + matching(root, "*.y*ml")
    paths += matching(root / "configs", "*.y*ml")
    config, notices = choose_config(root, [chosen] if chosen else paths, _SECTIONS + _SKY_KEYS)
    imported = re.findall(r"^\s*(?:from|import) +(openevolve|skydiscover)\b", code, re.M)
    staged = "def evaluate_stage1" in code and not find(root, "cladist.toml", "problem.md")
    if not (config.name or imported or nested or staged):
        return None

    sky = nested or "skydiscover" in imported or any(key in config.values for key in _SKY_KEYS)
    main = main_file(root, *_STEMS)
    program = [relative(root, main)] if main else []
    settings = _settings(config, [0.3, 0.6] if sky else [0.5, 0.75, 0.9])
    options = {"evaluator": relative(root, script)}
    tool = "a SkyDiscover" if sky else "an OpenEvolve"
    return Reading(
        scorer=adapter("openevolve", root),
        files=read_files(root, program),
        problem=_problem(root, config),
        settings=settings | {"params": {"_adapter": options}},
        config=config.name,
        notices=[
            recognised(tool, *program, relative(root, script), config.name),
            *notices,
            *config.ignored(_USED),
        ],
    )


def _settings(config: Config, thresholds: list[float]) -> dict[str, Any]:
    get = config.values.get
    workers = get("evaluator.parallel_evaluations")
    features = get("database.feature_dimensions")
    if isinstance(features, list):
        features = [name for name in features if name not in _BUILT_IN_FEATURES] or None
    diffs = get("diff_based_evolution", get("diff_based_generation"))
    return {
        "seed": get("random_seed"),
        "workers": min(workers, os.cpu_count() or 1) if isinstance(workers, int) else workers,
        "prompt": {"edit_format": None if diffs is None else "diff" if diffs else "rewrite"},
        "search": {"islands": get("database.num_islands"), "features": features},
        "evaluation": {
            "cascade": get("evaluator.cascade_evaluation"),
            "timeout": get("evaluator.timeout"),
            "thresholds": get("evaluator.cascade_thresholds") or thresholds,
        },
    }


def _problem(root: Path, config: Config) -> str:
    given = config.values.get("prompt.system_message") or config.values.get("llm.system_message")
    message = str(given or "system_message").strip()
    if not re.fullmatch(r"\w+", message, re.ASCII):
        return message
    # One word is a template's name. Its folder is written from wherever the tool was started.
    folder = Path(str(config.values.get("prompt.template_dir") or ".")).name
    template = find(root / folder, f"{message.lower()}.txt")
    return read_text(root, template) if template else ""
