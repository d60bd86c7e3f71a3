"""ShinkaEvolve's tasks."""

import ast
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from cladist.compat.formats.reading import Config, adapter, choose_config, recognised
from cladist.compat.formats.script import Script
from cladist.core.errors import InputError
from cladist.tasks.discover import main_file
from cladist.tasks.files import find, matching, read_files, relative, stays_inside
from cladist.tasks.load import Reading

_SECTIONS = ("evo", "db", "job", "evo_config", "db_config", "job_config")
_USED = ("task_sys_msg", "use_text_feedback", "time", "extra_cmd_args", "num_islands")
_CLOCK = re.compile(r"(\d+):(\d+):(\d+)")


def read(root: Path, chosen: Path | None) -> Reading | None:
    script, main = find(root, "evaluate.py"), main_file(root, "initial")
    if script is None or main is None:
        return None
    paths = matching(root, "shinka.y*ml") + matching(root, "*.y*ml")
    driver_path = find(root, "run_evo.py", "run_evo*.py")
    driver = Script(root, driver_path) if driver_path else None
    # The driver's own default comes first.
    paths.sort(key=lambda path: not (driver and repr(path.name) in ast.unparse(driver.tree)))
    config, notices = choose_config(root, [chosen] if chosen else paths, _SECTIONS)

    def get(key: str) -> Any:
        value = _configured(config, key)
        return _coded(driver, key) if value is None else value

    arguments, outside = _arguments(root, get("extra_cmd_args") or {})
    options = {
        "evaluator": script.name,
        "arguments": arguments,
        "feedback": bool(get("use_text_feedback")),
    }
    return Reading(
        scorer=adapter("shinka", root),
        files=read_files(root, [main.name]),
        problem=str(get("task_sys_msg") or ""),
        settings={
            "params": {"_adapter": options},
            "search": {"islands": get("num_islands")},
            "evaluation": {"timeout": _duration(get("time"))},
            "sandbox": {"read": outside or None},
        },
        config=config.name,
        notices=[
            recognised(
                "a ShinkaEvolve",
                main.name,
                script.name,
                config.name,
                f"{relative(root, driver.path)} (read, not run)" if driver else "",
            ),
            *notices,
            *config.ignored([f"{section}.{key}" for section in _SECTIONS for key in _USED]),
            *(f"The evaluator may read {path}, which is one of its arguments." for path in outside),
        ],
    )


def _configured(config: Config, key: str) -> Any:
    values = (config.values.get(f"{section}.{key}") for section in _SECTIONS)
    return next((value for value in values if value is not None), None)


def _coded(driver: Script | None, key: str) -> Any:
    if driver is None:
        return None
    for node in driver.given(key):
        with suppress(ValueError, TypeError):
            return ast.literal_eval(node)
        if key != "extra_cmd_args" and (text := driver.text(node)):
            return text
    return None


def _duration(time: object) -> object:
    clock = _CLOCK.fullmatch(str(time))
    return "{}h{}m{}s".format(*clock.groups()) if clock else time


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
