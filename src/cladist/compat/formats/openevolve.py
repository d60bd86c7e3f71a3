"""OpenEvolve's tasks, and SkyDiscover's, which follow the same contract."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cladist.compat.formats.naming import (
    CONFIG_FOLDERS,
    Statement,
    coded_statement,
    only_evaluator,
    partner,
    sources,
)
from cladist.compat.formats.neighbours import neighbours
from cladist.compat.formats.reading import (
    Config,
    accepted,
    adapter,
    choose_config,
    may_read,
    recognised,
)
from cladist.compat.formats.script import Script, named_file
from cladist.core.cores import usable_cores
from cladist.core.errors import InputError
from cladist.tasks.discover import main_file
from cladist.tasks.files import find, matching, read_files, read_text, relative
from cladist.tasks.load import TaskReading

_SECTIONS = ("llm", "prompt", "evaluator", "database", "max_iterations", "diff_based_evolution")
_SKY_KEYS = ("search.type", "diff_based_generation", "max_solution_length")
_STEMS = ("initial_program", "init_program", "initial_prompt", "initial_*", "initial")
_BUILT_IN_FEATURES = ("complexity", "diversity", "score")
_USED = (
    "prompt.system_message",
    "llm.system_message",
    "prompt.template_dir",
    "evaluator.evaluation_file",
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
_EVALUATES = r"(def|import|,) +evaluate(_stage1)?\b|^evaluate *=|import \*"
_STARTS = ("OpenEvolve", "run_evolution", "run_discovery")
_COMMAND = re.compile(
    r"(?:openevolve-run(?:\.py)?|openevolve\.cli|skydiscover-run) +([^\s-]\S*) +(\S+\.py)\S*(.*)"
)
_VARIABLE = re.compile(r"\$[{(](\w+)(?::?[-=]([^{}]*))?[})]|\$(\w+)")
_ASSIGNMENT = re.compile(r"""\s*(?:export +)?(\w+) *[:?]?= *["']?(?:\$\(.*\))?([^\s"';]+)""")
_TEMPLATE_FOLDER = "prompt.template_dir"


@dataclass(frozen=True, slots=True)
class _Start:
    """The files with which a driver or a command line starts the tool."""

    source: Path
    program: Path | None
    evaluator: Path | None
    config: Path | None


def read(root: Path, chosen: Path | None) -> TaskReading | None:
    evaluators = sources(root, "*eval*.py", _EVALUATES, ["evaluator", "src"])
    evaluators = [it for it in evaluators if it.parent == root or it.stem.lower() == "evaluator"]
    if (image := find(root / "evaluator", "evaluator.py")) and not evaluators:
        raise InputError(
            f"{image} defines no evaluate(program_path). "
            "Add that function: evaluators that run only in their own image are not supported."
        )
    own = find(root, "evaluator.py")
    if own and own not in evaluators and not chosen:
        return None
    starts = list(_starts(root))
    if not (evaluators or starts):
        return None
    config, notices = _config(root, chosen, starts)
    start = _start(starts, chosen, root / config.name)
    script = chosen if chosen in evaluators else _evaluator(root, evaluators, config, start)
    if script is None:
        return None
    code, nested = read_text(root, script), script.parent.name.lower() == "evaluator"
    imported = re.findall(r"^\s*(?:from|import) +(openevolve|skydiscover)\b", code, re.M)
    staged = "def evaluate_stage1" in code and not find(root, "cladist.toml", "problem.md")
    if not (config.name or imported or nested or staged or start or script == chosen):
        return None

    sky = nested or "skydiscover" in imported or any(key in config.values for key in _SKY_KEYS)
    main = (start and start.program) or partner(script, matching(root, "initial*"))
    main = main or main_file(root, *_STEMS)
    program = [relative(root, main)] if main else []
    outside = neighbours(root, filter(None, [script, main]))
    changes = _settings(config, [0.3, 0.6] if sky else [0.5, 0.75, 0.9])
    settings, refused = accepted(changes | {"sandbox": {"read": outside or None}})
    driver = Script(root, start.source) if start and start.source.suffix == ".py" else None
    statement = _statement(root, config, driver)
    tool = "a SkyDiscover" if sky else "an OpenEvolve"
    return TaskReading(
        scorer=adapter("openevolve", root),
        files=read_files(root, program),
        problem=statement.text,
        problem_fault=statement.fault,
        settings=settings | {"params": {"_adapter": {"evaluator": relative(root, script)}}},
        sources=[script, root / config.name, *([start.source] if start else [])],
        notices=[
            recognised(tool, *program, relative(root, script), config.name),
            *notices,
            *statement.notices,
            *refused,
            *config.ignored(_USED),
            *map(may_read, outside),
        ],
    )


def _starts(root: Path) -> Iterator[_Start]:
    for path in sources(root, "*.py", rf"\b({'|'.join(_STARTS)})\(", ["src", "scripts"]):
        with suppress(InputError):  # a script that does not compile starts nothing
            driver = Script(root, path)
            for call in driver.calls(*_STARTS):
                program = _argument(driver, call, 0, "initial_program", "initial_program_path")
                evaluator = _argument(driver, call, 1, "evaluator", "evaluation_file")
                config = _argument(driver, call, 2, "config", "config_path")
                for load in [] if config else driver.calls("load_config", "from_yaml"):
                    config = _argument(driver, load, 0, "config_path", "path")
                yield _Start(path, program, evaluator, config)
    for pattern in ("*.sh", "*.bat", "makefile", "readme*"):
        for path in sources(root, pattern, _COMMAND.pattern.split(" +")[0]):
            text = re.sub(r"[\\^]\n|[\"']", " ", _expanded(read_text(root, path)))
            for first, second, rest in _COMMAND.findall(text):
                flag = re.search(r"(?:--config|-c)[ =]+(\S+)", rest)
                written = (first, second, flag[1] if flag else "")
                yield _Start(path, *(named_file(root, it) for it in written))


def _expanded(script: str) -> str:
    """Fill in the variables that a shell script or a Makefile sets, or their defaults."""
    values: dict[str, str] = {}

    def value(use: re.Match[str]) -> str:
        return values.get(use[1] or use[3], use[2] or use[0])

    lines = []
    for line in script.split("\n"):
        lines.append(_VARIABLE.sub(value, line))
        if given := _ASSIGNMENT.match(lines[-1]):
            values[given[1]] = given[2]
    return "\n".join(lines)


def _argument(driver: Script, call: ast.Call, position: int, *names: str) -> Path | None:
    given = [it.value for it in call.keywords if it.arg in names] or call.args[position:][:1]
    return driver.file(driver.text(given[0])) if given else None


def _config(root: Path, chosen: Path | None, starts: list[_Start]) -> tuple[Config, list[str]]:
    if chosen and chosen.suffix != ".py":
        return choose_config(root, [chosen], _SECTIONS + _SKY_KEYS)
    paths = matching(root, "config.y*ml") + matching(root, "*.y*ml")
    paths += [path for folder in CONFIG_FOLDERS for path in matching(root / folder, "*.y*ml")]
    meant = [it for it in starts if chosen in (it.source, it.evaluator)] if chosen else starts
    named = [it.config for it in meant if chosen or it.source.suffix in (".py", ".sh")]
    first = [it for it in (*named, partner(chosen, list(dict.fromkeys(paths)))) if it]
    return choose_config(root, [*first, *paths], _SECTIONS + _SKY_KEYS)


def _start(starts: list[_Start], chosen: Path | None, config: Path) -> _Start | None:
    """Return how the tool is started with the chosen file or this config, if the folder says."""
    if chosen and chosen.suffix == ".py":
        fitting = [it for it in starts if chosen in (it.source, it.evaluator)]
    else:
        fitting = [it for it in starts if it.config == config]
        fitting = fitting or [it for it in starts if not it.config and it.source.suffix != ".md"]
    if named := [it for it in fitting if it.evaluator]:
        return named[0] if len({it.evaluator for it in named}) == 1 else None
    return next(iter(fitting), None)


def _evaluator(
    root: Path, evaluators: list[Path], config: Config, start: _Start | None
) -> Path | None:
    configured = named_file(root, str(config.values.get("evaluator.evaluation_file") or ""))
    like = partner(root / config.name if config.name else None, evaluators)
    started = start and start.evaluator
    # A driver that names no config is not known to be this config's.
    named = started if start and start.config else like or started
    usual = next((it for it in evaluators if it.name.lower() == "evaluator.py"), None)
    if found := named or configured or usual:
        return found
    return only_evaluator(root, evaluators) if evaluators else None


def _settings(config: Config, thresholds: list[float]) -> dict[str, Any]:
    get = config.values.get
    workers = get("evaluator.parallel_evaluations")
    features = get("database.feature_dimensions")
    if isinstance(features, list):
        features = [name for name in features if name not in _BUILT_IN_FEATURES] or None
    diffs = get("diff_based_evolution", get("diff_based_generation"))
    return {
        "seed": get("random_seed"),
        "workers": min(workers, usable_cores()) if isinstance(workers, int) else workers,
        "prompt": {"edit_format": None if diffs is None else "diff" if diffs else "rewrite"},
        "search": {"islands": get("database.num_islands"), "features": features},
        "evaluation": {
            "cascade": get("evaluator.cascade_evaluation"),
            "timeout": get("evaluator.timeout"),
            "thresholds": get("evaluator.cascade_thresholds") or thresholds,
        },
    }


def _statement(root: Path, config: Config, driver: Script | None) -> Statement:
    coded = coded_statement(driver, "system_message") if driver else None
    get = config.values.get
    message = str(get("prompt.system_message") or get("llm.system_message") or "").strip()
    if coded and not (coded.fault and message):
        return coded
    home = (root / config.name).parent
    if re.fullmatch(r"\S{1,250}\.(txt|md)", message, re.I):  # SkyDiscover reads such a file
        written = message
    elif re.fullmatch(r"\w*", message, re.ASCII):  # one word is a template's name
        written = f"{get(_TEMPLATE_FOLDER) or '.'}/{message or 'system_message'}.txt"
    else:
        return Statement(message)
    if path := named_file(root, written, home) or find(
        root / Path(written).parent.name, Path(written).name.lower()
    ):
        return Statement(read_text(root, path))
    if message in ("", "system_message") and not get(_TEMPLATE_FOLDER):
        return Statement()
    return Statement(fault=f"{config.name} names the problem {written}, which {root} lacks.")
