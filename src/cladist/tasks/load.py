"""From a folder, or a built-in problem's name, to a Task."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cladist.core.errors import InputError
from cladist.core.settings import Settings
from cladist.core.task import Scorer, Task
from cladist.problems import catalog
from cladist.tasks.config import with_changes, with_config, with_options
from cladist.tasks.constructions import with_constructions
from cladist.tasks.discover import Found
from cladist.tasks.files import expand, find, inside, plain_text, read_files, read_text, relative
from cladist.tasks.needs import with_needs
from cladist.tasks.program import check_markers, find_program, mark_if_bare, read_start
from cladist.tasks.repository.load import load_repository

DEFAULTS = Settings()


@dataclass(frozen=True, slots=True)
class TaskReading:
    """What another tool's format makes of a folder."""

    scorer: Scorer
    files: dict[str, str]
    """The program, unless ``program.files`` names another."""
    problem: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    """Changes, laid out as in ``cladist.toml``. Never a model, an endpoint or a budget."""
    notices: Sequence[str] = ()
    sources: Sequence[Path] = ()
    """The evaluator, config and driver that were read."""
    problem_fault: str = ""
    """Why a problem statement that the task names could not be read."""


def load_folder(
    root: Path,
    overrides: Mapping[str, Any],
    base: Settings = DEFAULTS,
    other_format: Callable[[], TaskReading | None] = lambda: None,
) -> Task:
    """Read a task. Its settings lie over ``base``, and ``overrides`` over both."""
    own = with_options(with_config(base, root), overrides)
    if own.repository != DEFAULTS.repository:
        return load_repository(root, own)
    imported = other_format()
    reading = imported or TaskReading(_own_scorer(root), files={})
    settings = with_changes(base, reading.settings, f"the config of {root}", root)
    configured = with_config(settings, root)
    read = [*settings.sandbox.read, *own.sandbox.read]  # the user's paths add to the format's
    settings = with_options(configured, overrides)
    if imported and read:
        settings = settings.updated({"sandbox": {"read": list(dict.fromkeys(read))}}, str(root))
    context = read_files(root, expand(root, settings.program.context, "program.context"), "context")

    if reading.files and not settings.program.files:
        found, files = Found(list(reading.files)), reading.files
    else:
        found = find_program(root, settings.program, set(context))
        files = read_files(root, found.program)
    if imported:
        files, unmarked = mark_if_bare(files)
    else:
        files, unmarked = with_needs(root, files, reading.scorer.script), ()
    check_markers(root, files)

    starts = settings.program.starts or found.starts
    problem = find(root, "problem.md")
    unstated = _unstated(reading, settings, root) if imported and not problem else []
    task = Task(
        name=root.name,
        files=files,
        scorer=reading.scorer,
        problem=(read_text(root, problem) if problem else reading.problem).strip(),
        context={name: plain_text(text) for name, text in context.items() if name not in files},
        descriptions=_descriptions(root, settings.program.descriptions, files),
        starts=tuple(read_start(root, name, files, bool(imported)) for name in starts),
        unmarked=unmarked,
        notices=(
            *reading.notices,
            *unstated,
            *_new_params(configured, settings),
            *(f"{name} has no markers, so all of it evolves." for name in unmarked),
            *(f"{name} is a further initial program." for name in starts if found.starts == starts),
            *(
                f"{name} does not evolve: it names a marker, but not alone on a comment line."
                for name in found.mentions
            ),
        ),
        settings=settings,
    )
    return task if imported else with_constructions(task)


def _unstated(reading: TaskReading, settings: Settings, root: Path) -> list[str]:
    """Say so if a model would not be told the problem, and refuse to pay if the task has one."""
    cure = f"Write the problem in {root / 'problem.md'}."
    if reading.problem_fault and settings.models:
        raise InputError(f"{reading.problem_fault} {cure}")
    if reading.problem_fault:
        return [f"Warning: {reading.problem_fault} {cure}"]
    if reading.problem.strip():
        return []
    return [f"Warning: no problem statement was found, so a model sees only the code. {cure}"]


def _new_params(configured: Settings, settings: Settings) -> list[str]:
    """Warn, and do not refuse: an evaluator may read parameters that its settings leave out."""
    known = [name for name in configured.params if not name.startswith("_")]
    return [
        f'Warning: "{name}" is not among the task\'s parameters ({", ".join(known)}), '
        "so the evaluator may ignore it."
        for name in settings.params
        if known and name not in configured.params
    ]


def locate(target: str | Path) -> Path:
    """Return the folder that a path or a built-in problem's name stands for."""
    path = Path(os.path.realpath(os.path.expanduser(target)))  # noqa: PTH111
    # These two answer False where pathlib raises, as for a name that is too long.
    is_folder, is_file = os.path.isdir(path), os.path.isfile(path)  # noqa: PTH112, PTH113
    built_in = isinstance(target, str) and target in catalog.names()
    if is_folder and (not built_in or find(path, "evaluat*.py")):
        return path
    if is_file and not built_in:
        raise InputError(f"{target} is a file, and a task is a folder. Give {path.parent} instead.")
    try:
        return catalog.folder(str(target)).resolve()
    except LookupError as error:
        raise InputError(f"There is no folder {path}. {error}") from None


def _own_scorer(root: Path) -> Scorer:
    script = find(root, "evaluator.py")
    if script is None:
        raise InputError(
            f"{root} has no evaluator.py. `ae init FOLDER` writes a task to start from, and "
            "--evolve, --test and --benchmark run a repository without one."
        )
    built_in = root.parent == catalog.ROOT.resolve()
    return Scorer(root=root, script=script, import_paths=(root.parent,) if built_in else ())


def _descriptions(root: Path, given: Mapping[str, str], files: Mapping[str, str]) -> dict[str, str]:
    descriptions = {relative(root, inside(root, name)): text for name, text in given.items()}
    for name in descriptions.keys() - files.keys():
        raise InputError(
            f'program.descriptions names "{name}", which is no file of the program '
            f"({', '.join(files)}). Correct it, or add it to program.files."
        )
    return descriptions
