"""From a repository and its commands to a Task."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from cladist.core.errors import InputError
from cladist.core.settings import Settings, merge
from cladist.core.settings.repository import SPEED, RepositorySettings
from cladist.core.task import Checkout, Scorer, Task
from cladist.tasks.files import expand, find, plain_text, read_files, read_text
from cladist.tasks.program import check_markers
from cladist.tasks.repository import commands
from cladist.tasks.repository.context import gather_context, shown_whole
from cladist.tasks.repository.listing import list_tree
from cladist.tasks.repository.snapshot import retrace_holdout
from cladist.tasks.repository.targets import Targets, find_targets, marked

_ADAPTER = Path(__file__).resolve().parents[1] / "adapters" / "cladist_repository.py"
_MEMORY_SHARE = 0.3
_SHORT_FILE = 6_000
_OBJECTIVES = ["combined_score", "score"]
_EVERYDAY = ("getattr", "setattr", "delattr", "vars")
_PROBLEM = """Speed up {targets} in the repository {name}.

{goal} Keep the behaviour the same for every input, errors included, and not only for those that \
are tested: the result has to pass a code review. Keep names and signatures, since other code \
relies on them. Do not special-case the benchmark, or cache whole answers because it repeats \
inputs. Follow the style of the code around, and add no dependency.

A program counts only if `{test}` passes. The tests and the benchmark cannot change."""
_FUNCTIONS = """ In a file with a named function, the first block holds the imports. Helpers and \
constants can go there, or beside the function in its block."""


def load_repository(root: Path, settings: Settings) -> Task:
    """Read a repository. Its scorer has no snapshot yet."""
    wanted = _complete(settings.repository, root)
    listing = list_tree(root, wanted)
    paths = set(listing.files)
    test, benchmark, holdout = (
        commands.named_files(commands.words_of(command), paths)
        for command in (wanted.test, wanted.benchmark, wanted.holdout)
    )
    scripts = [name for name in (*test, *benchmark, *holdout) if name.endswith((".py", ".sh"))]
    targets = find_targets(root, wanted.evolve, scripts)
    for name in targets.keys() - paths:
        raise InputError(f"{name} cannot evolve: it is in a folder that is not copied.")
    files, unmarked = marked(root, targets)
    check_markers(root, files)

    # Of a long file, only the parts that matter to its functions are worth their tokens.
    excerpts = any(targets[path] and _is_long(path, text) for path, text in files.items())
    if excerpts and "full_program" not in settings.prompt.model_fields_set:
        settings = settings.updated({"prompt": {"full_program": False}}, "the repository")
    named = read_files(root, expand(root, settings.program.context, "program.context"), "context")
    context = {name: plain_text(text) for name, text in named.items()}
    readable = paths - listing.ignored - (set(holdout) - set(benchmark))
    context |= gather_context(root, readable, targets, benchmark, shown_whole(settings, targets))
    options = wanted.model_dump(include={"build", "benchmark", "holdout", "with_memory"})
    options |= {"frozen": scripts, "profile": bool(settings.models) and _has_python(files)}
    options["objectives"] = [settings.objective] if settings.objective else _OBJECTIVES
    changes = _changes(root, settings, wanted) | {"params": {"_adapter": options}}
    settings = settings.updated(changes, "the repository")
    return Task(
        name=root.name,
        files=files,
        scorer=Scorer(root=root, script=_ADAPTER, first_metric=True),
        checkout=Checkout(root=root, prefix=_git_prefix(root), imports=_import_roots(root, files)),
        problem=_problem(root, wanted, targets),
        context=context,
        unmarked=unmarked,
        notices=tuple(_notices(settings, files)),
        settings=settings,
    )


def with_holdout(task: Task, command: str) -> Task:
    """Give a stored task another held-out command, and take its files from the user's tree."""
    if task.checkout is None:
        raise InputError("--holdout is for repositories. Mend holdout() in the evaluator instead.")
    moved = commands.relocated(command, task.checkout.root)
    changes = {"repository": {"holdout": moved}, "params": {"_adapter": {"holdout": moved}}}
    return retrace_holdout(task.with_settings(task.settings.updated(changes, "--holdout")))


def _complete(given: RepositorySettings, root: Path) -> RepositorySettings:
    missing = [f"--{name}" for name in ("evolve", "test", "benchmark") if not getattr(given, name)]
    if missing:
        raise InputError(
            f"A repository also needs {' and '.join(missing)}, as in: ae run . "
            '--evolve src/shop/cart.py:total --test "pytest -q" --benchmark "python bench.py"'
        )
    names = ("test", "benchmark", "build", "holdout")
    return given.model_copy(
        update={name: commands.relocated(getattr(given, name), root) for name in names}
    )


def _changes(root: Path, settings: Settings, wanted: RepositorySettings) -> dict[str, Any]:
    every = (wanted.test, wanted.benchmark, wanted.build, wanted.holdout)
    words = [word for command in every for word in commands.words_of(command)]
    read = commands.outside_paths(root, words)
    given = settings.evaluation
    python = given.python or (
        None if settings.sandbox.image else commands.choose_python(root, words)
    )
    evaluation = {"test_command": wanted.test, "python": python, "preload": False}
    defaults = {
        "evaluation": {
            "junit": commands.junit_report(commands.words_of(wanted.test)),
            "forbidden_names": [name for name in given.forbidden_names if name not in _EVERYDAY],
        },
        "search": {
            # Tests seldom pin every constant, and timing noise would crown a wrong one.
            "tune": not settings.models,
            "pareto_probability": _MEMORY_SHARE if wanted.with_memory else None,
        },
    }
    sandbox = {"read": [*settings.sandbox.read, *map(str, read)]}
    chosen = merge(defaults, settings.model_dump(include=set(defaults), exclude_unset=True))
    return merge(chosen, {"evaluation": evaluation, "sandbox": sandbox})


def _is_long(path: str, text: str) -> bool:
    return path.endswith(".py") and len(text) > _SHORT_FILE


def _has_python(files: Collection[str]) -> bool:
    return any(name.endswith(".py") for name in files)


def _import_roots(root: Path, files: Collection[str]) -> tuple[str, ...]:
    """Return the folders from which the evolving modules are imported."""
    roots = []
    for path in (root / name for name in files if name.endswith(".py")):
        folder = path.parent
        while folder.is_relative_to(root) and (folder / "__init__.py").exists():
            folder = folder.parent
        if path.is_relative_to(root / "src") and folder != root:
            roots.append("src")
        if folder != path.parent or folder == root:
            roots.append(os.path.relpath(folder, root))
    return tuple(dict.fromkeys(roots))


def _git_prefix(root: Path) -> str:
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    return "" if top == root else f"{root.relative_to(top).as_posix()}/"


def _problem(root: Path, wanted: RepositorySettings, targets: Targets) -> str:
    goal = f"The measure is the benchmark `{wanted.benchmark}`: {SPEED} is one over its time."
    goal += " If it prints a score of its own, that is the goal instead."
    if wanted.with_memory:
        goal += " Its peak memory counts too, and less is better."
    names = [f"{name} ({path})" for path, functions in targets.items() for name in functions]
    names += [path for path, functions in targets.items() if not functions]
    text = _PROBLEM.format(targets=", ".join(names), name=root.name, goal=goal, test=wanted.test)
    text += _FUNCTIONS if any(targets.values()) else ""
    problem = find(root, "problem.md")
    return f"{text}\n\n{read_text(root, problem).strip()}" if problem else text


def _notices(settings: Settings, files: Collection[str]) -> Iterator[str]:
    if _has_python(files) and settings.evaluation.python:
        yield f"The commands run in a copy of the tree, with {settings.evaluation.python}."
