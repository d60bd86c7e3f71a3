"""ShinkaEvolve's tasks."""

import re
from contextlib import suppress
from itertools import islice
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
    read_config,
    recognised,
)
from cladist.compat.formats.script import Script, named_file
from cladist.core.errors import InputError
from cladist.tasks.discover import main_file
from cladist.tasks.files import find, matching, read_files, relative, stays_inside
from cladist.tasks.load import TaskReading

_SECTIONS = ("evo", "db", "job", "evo_config", "db_config", "job_config")
_USED = (
    *("task_sys_msg", "use_text_feedback", "time", "extra_cmd_args", "num_islands"),
    *("eval_program_path", "init_program_path"),
)
_CONFIG_CLASSES = ("EvolutionConfig", "LocalJobConfig", "DatabaseConfig")
_DRIVER = r"\b(EvolutionConfig|\w+JobConfig|EvolutionRunner|ShinkaEvolveRunner)\b|task_sys_msg"
_EVALUATOR = r"run_shinka_eval|correct\.json|--results_dir"
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):(\d+):(\d+)")


def read(root: Path, chosen: Path | None) -> TaskReading | None:
    drivers = sources(root, "*.py", _DRIVER, ["scripts"]) + matching(root, "run_evo*.py")
    evaluators = [it for it in sources(root, "*.py", _EVALUATOR) if it not in drivers]
    if not (drivers or evaluators or find(root, "evaluate.py") or _has_config(root)):
        return None
    driver = _driver(root, list(dict.fromkeys(drivers)), chosen)
    config, notices = _config(root, driver, chosen)
    for given in driver.unpacked(*_CONFIG_CLASSES) if driver else ():
        if isinstance(given, dict) and not config.name:
            used = {f"evo.{key}": given[key] for key in _USED if key in given}
            config = Config(values={**config.values, **used})

    def get(key: str) -> Any:
        value = _configured(config, key)
        return _coded(driver, key) if value is None else value

    main = _named(root, "init_program_path", config, driver) or main_file(root, "initial")
    if main is None and evaluators and not find(root, "evaluator.py"):
        main = main_file(root, "initial_program", "initial*")
    if main is None:
        return None
    script = chosen if chosen in evaluators else _named(root, "eval_program_path", config, driver)
    script = script or partner(root / config.name if config.name else None, evaluators)
    script = script or find(root, "evaluate.py")
    if not (script or evaluators):
        return None
    script = script or only_evaluator(root, evaluators)

    arguments, outside = _arguments(root, get("extra_cmd_args") or {})
    outside += neighbours(root, [script, main])
    options = {
        "evaluator": relative(root, script),
        "arguments": arguments,
        "feedback": bool(get("use_text_feedback")),
    }
    settings, refused = accepted(
        {
            "search": {"islands": get("num_islands")},
            "evaluation": {"timeout": _duration(get("time"))},
            "sandbox": {"read": outside or None},
        }
    )
    statement = _statement(config, driver)
    read_driver = f"{relative(root, driver.path)} (read, not run)" if driver else ""
    return TaskReading(
        scorer=adapter("shinka", root),
        files=read_files(root, [relative(root, main)]),
        problem=statement.text,
        problem_fault=statement.fault,
        settings=settings | {"params": {"_adapter": options}},
        sources=[script, root / config.name, *([driver.path] if driver else [])],
        notices=[
            recognised(
                "a ShinkaEvolve",
                relative(root, main),
                relative(root, script),
                config.name,
                read_driver,
            ),
            *notices,
            *statement.notices,
            *refused,
            *config.ignored([f"{section}.{key}" for section in _SECTIONS for key in _USED]),
            *map(may_read, outside),
        ],
    )


def _has_config(root: Path) -> bool:
    return bool(sources(root, "*.y*ml", "eval_program_path", CONFIG_FOLDERS))


def _driver(root: Path, drivers: list[Path], chosen: Path | None) -> Script | None:
    """Return the driver that is meant. Where that is open, they must agree on the evaluator."""
    scripts = {path: Script(root, path) for path in drivers}
    naming = [it for it in scripts.values() if chosen and chosen.name in it.path.read_text("utf-8")]
    meant = chosen if chosen in scripts else partner(chosen, drivers)
    meant = meant or (naming[0].path if len(naming) == 1 else find(root, "run_evo.py"))
    if meant in scripts:
        return scripts[meant]
    named = {it: _named(root, "eval_program_path", Config(), it) for it in scripts.values()}
    if not chosen and (found := [path for path in named.values() if path]):
        only_evaluator(root, found)
    return max(named, key=lambda it: named[it] is not None, default=None)


def _config(root: Path, driver: Script | None, chosen: Path | None) -> tuple[Config, list[str]]:
    if chosen and chosen.suffix != ".py":
        return choose_config(root, [chosen], _SECTIONS)
    paths = matching(root, "shinka.y*ml") + matching(root, "*.y*ml")
    paths += [path for folder in CONFIG_FOLDERS for path in matching(root / folder, "*.y*ml")]
    text, like = driver.path.read_text("utf-8") if driver else "", partner(chosen, paths)
    # The driver's own default comes first.
    paths.sort(
        key=lambda it: (it != like, not re.search(rf"""["'/]{re.escape(it.name)}["']""", text))
    )
    config, notices = choose_config(root, paths, _SECTIONS)
    return config if config.name else _hydra_config(root), notices


def _hydra_config(root: Path) -> Config:
    """Return the config, among those of the checkout around the folder, that names its program."""
    for top in (root, *islice(root.parents, 3)):
        for folder in (top / "configs" / "task", top / "shinka" / "configs" / "task"):
            for path in matching(folder, "*.y*ml"):
                with suppress(InputError):
                    config = read_config(top, path)
                    if (top / str(_configured(config, "init_program_path"))).parent == root:
                        return Config(str(path), config.values)
    return Config()


def _named(root: Path, key: str, config: Config, driver: Script | None) -> Path | None:
    """Return the file that the config or the driver gives to ``key``."""
    written = [_configured(config, key)]
    if not written[0] and driver:
        written = list(map(driver.text, driver.given(key)))
        if written and not any(written) and key == "eval_program_path":
            _require_one_evaluator(root, driver)
    found = []
    for text in (str(it) for it in written if it and not str(it).endswith("eval_hydra.py")):
        path = driver.file(text) if driver else named_file(root, text)
        if path is None and "{" not in text:
            raise InputError(f"{key} is {text}, and {root} has no such file. Correct it.")
        found += [path] if path else []
    if key == "eval_program_path" and found:
        return only_evaluator(root, found)
    return next(iter(found), None)


def _require_one_evaluator(root: Path, driver: Script) -> None:
    if others := [it for it in sources(root, "*.py", _EVALUATOR) if it != driver.path]:
        only_evaluator(root, others)


def _statement(config: Config, driver: Script | None) -> Statement:
    # What a driver sets lies over the config that it has read.
    coded = coded_statement(driver, "task_sys_msg") if driver else None
    configured = Statement(str(_configured(config, "task_sys_msg") or ""))
    unknown = driver and None in driver.unpacked("EvolutionConfig")
    if driver and unknown and not (coded or configured.text or config.name):
        name = relative(driver.root, driver.path)
        return Statement(fault=f"Only running {name} would tell its task_sys_msg.")
    return coded if coded and not (coded.fault and configured.text) else configured


def _configured(config: Config, key: str) -> Any:
    values = (config.values.get(f"{section}.{key}") for section in _SECTIONS)
    return next((value for value in values if value is not None), None)


def _coded(driver: Script | None, key: str) -> Any:
    values = map(driver.value, driver.given(key)) if driver else ()
    return next((value for value in values if value is not None), None)


def _duration(time: object) -> object:
    clock = _CLOCK.fullmatch(str(time))
    return "{}d{}h{}m{}s".format(*clock.groups("0")) if clock else time


def _arguments(root: Path, extra: object) -> tuple[dict[str, str], list[str]]:
    """Return the evaluator's further arguments, and those that are files beside the task."""
    if not isinstance(extra, dict):
        raise InputError(f"extra_cmd_args in {root} has to map names to values.")
    arguments = {str(key): str(value) for key, value in extra.items()}
    outside = []
    for key, value in arguments.items():
        # The tool is often started one folder up, and paths are then written from there.
        path = root.parent / value
        plain = re.fullmatch(r"\w[\w.-]{0,99}(/\w[\w.-]{0,99}){0,9}", value)
        if (
            plain
            and not (root / value).exists()
            and path.is_file()
            and stays_inside(root.parent, path)
        ):
            arguments[key] = str(path)
            outside.append(str(path))
    return arguments, outside
