"""From a repository and its commands to a Task."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from cladist.core.errors import InputError
from cladist.core.manifest import Manifest
from cladist.core.settings import Settings, merge
from cladist.core.settings.repository import COMMANDS, SPEED, RepositorySettings
from cladist.core.task import Checkout, Scorer, Task
from cladist.evaluate.child.profiles import HotSpot
from cladist.source.editable import is_frozen, is_interpreted
from cladist.tasks.files import expand, find, plain_text, read_files, read_text
from cladist.tasks.program import check_markers
from cladist.tasks.repository import commands
from cladist.tasks.repository.context import gather_context, shown_whole
from cladist.tasks.repository.listing import TreeListing, list_tree
from cladist.tasks.repository.sources import libraries_of, sources_among
from cladist.tasks.repository.subfolder import whole_project
from cladist.tasks.repository.targets import Targets, find_targets, marked
from cladist.tasks.repository.tracing import with_manifest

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

A program counts only if{test} it gives the original's answers: the same results and types, \
changes to arguments, exceptions and output. The tests and the benchmark cannot change."""
_ENV_FILE = "{} is not copied, since it may hold keys. Export what the commands need of it."
_FUNCTIONS = """ In a file with a named function, the first block holds the imports. Helpers and \
constants can go there, or beside the function in its block."""


def load_repository(root: Path, settings: Settings) -> Task:
    """Read a repository. It has no snapshot yet, and without ``--evolve`` no program either."""
    root, wanted = whole_project(root, _complete(settings.repository, root))
    wanted = _complete(wanted, root)
    listing = list_tree(root, wanted)
    options = wanted.model_dump(include={"build", "benchmark", "holdout", "with_memory"})
    options["objectives"] = [settings.objective] if settings.objective else _OBJECTIVES
    changes = _changes(root, settings, wanted) | {"params": {"_adapter": options}}
    changes["repository"] = wanted.model_dump(exclude_defaults=True)
    tracked = set(listing.files) - listing.ignored
    scripts = _scripts(wanted, listing.files)
    tooling = {it for it in tracked if it.endswith(".py") and (it in scripts or is_frozen(it))}
    tooling -= {"setup.py"}  # it declares the dependencies
    manifest = Manifest(
        sources=tuple(sources_among(root, tracked, scripts)),
        open=not wanted.evolve,
        libraries=tuple(libraries_of(root, tracked - tooling)),
        tool_libraries=tuple(libraries_of(root, tooling)),
    )
    own = [name for name in scripts if name.endswith((".py", ".sh"))]
    usual = [it for it in _import_roots(root, manifest.sources) if it in (".", "src", "lib")]
    task = Task(
        name=root.name,
        files={},
        scorer=Scorer(root=root, script=_ADAPTER, first_metric=True),
        checkout=Checkout(
            root=root,
            prefix=_git_prefix(root),
            imports=() if wanted.evolve else tuple(usual),
            manifest=manifest,
        ),
        notices=tuple(map(_ENV_FILE.format, sorted(listing.env_files)[:1])),
        settings=settings.updated(changes, "the repository"),
    )
    return (
        with_targets(task, listing, find_targets(root, wanted.evolve, own))
        if wanted.evolve
        else task
    )


def _scripts(wanted: RepositorySettings, files: Collection[str]) -> list[str]:
    """Return the scripts that the commands name. What only a compiler is given is none."""
    words = (commands.words_of(it) for it in (wanted.test, wanted.benchmark, wanted.holdout))
    names = (name for each in words for name in commands.named_files(each, set(files)))
    return list(filter(is_interpreted, names))


def with_targets(task: Task, listing: TreeListing, targets: Targets) -> Task:
    """Give the task its program, and what a model should know about it."""
    assert task.checkout and task.scorer
    root, settings, wanted = task.scorer.root, task.settings, task.settings.repository
    paths = set(listing.files)
    for name in targets.keys() - paths:
        raise InputError(f"{name} cannot evolve: it is in a folder that is not copied.")
    # A short file is shown whole in any case, and a profile's choice is no wish of the user's.
    whole = [
        it for it in targets if not wanted.evolve and len(task.original(it) or "") < _SHORT_FILE
    ]
    blocks: Targets = targets | {path: [] for path in whole}
    files, unmarked = marked(root, blocks)
    check_markers(root, files)

    # Of a long file, only the parts that matter to its functions are worth their tokens.
    excerpts = any(targets[path] and _is_long(path, text) for path, text in files.items())
    if excerpts and "full_program" not in settings.prompt.model_fields_set:
        settings = settings.updated({"prompt": {"full_program": False}}, "the repository")
    named = read_files(root, expand(root, settings.program.context, "program.context"), "context")
    context = {name: plain_text(text) for name, text in named.items()}
    benchmark, holdout = (
        commands.named_files(commands.words_of(it), paths)
        for it in (wanted.benchmark, wanted.holdout)
    )
    readable = paths - listing.ignored - (set(holdout) - set(benchmark))
    context |= gather_context(root, readable, targets, benchmark, shown_whole(settings, blocks))
    options = {
        "frozen": _scripts(wanted, paths),
        "profile": bool(settings.models) and _has_python(files),
    }
    imports = tuple(dict.fromkeys([*_import_roots(root, files), *task.checkout.imports]))
    changes = {
        "files": files,
        "checkout": task.checkout.model_copy(update={"imports": imports}),
        "problem": _problem(root, wanted, targets, in_blocks=any(blocks.values())),
        "context": context,
        "unmarked": unmarked,
        "notices": (*task.notices, *_notices(settings, files)),
        "settings": settings.updated({"params": {"_adapter": options}}, "the repository"),
    }
    return with_manifest(task.model_copy(update=changes), targets=blocks)


def with_hot_spots(task: Task, listing: TreeListing, spots: Sequence[HotSpot]) -> Task:
    """Make the most promising functions the program, and say why."""
    targets: Targets = {}
    for path, _, function in (spot.target.partition(":") for spot in spots):
        targets.setdefault(path, []).extend(filter(None, [function]))
    why = "".join(f"\n  {spot}" for spot in spots)
    notices = (*task.notices, f"Chosen from a profile of the benchmark:{why}")
    task = with_targets(task.model_copy(update={"notices": notices}), listing, targets)
    return task.model_copy(
        update={"problem": f"{task.problem}\n\nWhere the time went at first:{why}"}
    )


def _complete(given: RepositorySettings, root: Path) -> RepositorySettings:
    if not given.benchmark:
        raise InputError(
            'A repository needs --benchmark, as in: ae run . --benchmark "python bench.py"'
        )
    return given.model_copy(
        update={name: commands.relocated(getattr(given, name), root) for name in COMMANDS}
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


def _problem(root: Path, wanted: RepositorySettings, targets: Targets, *, in_blocks: bool) -> str:
    goal = f"The measure is the benchmark `{wanted.benchmark}`: {SPEED} is one over its time."
    goal += " If it prints a score of its own, that is the goal instead."
    if wanted.with_memory:
        goal += " Its peak memory counts too, and less is better."
    names = [f"{name} ({path})" for path, functions in targets.items() for name in functions]
    names += [path for path, functions in targets.items() if not functions]
    test = f" `{wanted.test}` passes and" if wanted.test else ""
    text = _PROBLEM.format(targets=", ".join(names), name=root.name, goal=goal, test=test)
    text += _FUNCTIONS if in_blocks else ""
    problem = find(root, "problem.md")
    return f"{text}\n\n{read_text(root, problem).strip()}" if problem else text


def _notices(settings: Settings, files: Collection[str]) -> Iterator[str]:
    if _has_python(files) and settings.evaluation.python:
        yield f"The commands run in a copy of the tree, with {settings.evaluation.python}."
