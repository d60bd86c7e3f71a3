"""The user's evaluator, and the functions that it offers."""

from __future__ import annotations

import ast
import inspect
import os
import random
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from cladist.evaluate.child import imports
from cladist.evaluate.child.messages import Setup
from cladist.evaluate.child.screen import PRYING_NAMES, Screen
from cladist.sandbox import frames, processes

Hook = Callable[[Any], Any]
_OPENEVOLVE_THRESHOLDS = [0.5, 0.75]


class Unusable(Exception):
    """The evaluator cannot be imported, or has no scoring function."""


@dataclass(frozen=True)
class Hooks:
    takes_path: bool
    validate: Hook | None
    tests: dict[str, Hook]
    stages: list[Hook]
    thresholds: list[float]
    holdout: Hook | None
    functions: dict[str, Any]


class LoadedEvaluator:
    """Made once in the warm parent. ``enter`` readies a forked copy for one candidate."""

    takes_path: bool
    has_holdout: bool
    stages: int

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._root = Path(setup.root)
        self._paths = list(dict.fromkeys([str(Path(setup.script).parent), *setup.import_paths]))
        self._hooks: Hooks | None = None
        self._random_state: Any = None
        sys.path[:0] = self._paths
        sys.argv = [setup.script]
        outline = self._preload() if setup.preload else self._look_from_afar()
        if isinstance(outline, str):
            raise Unusable(outline)
        self.takes_path, self.has_holdout, self.stages = outline
        prying = PRYING_NAMES if self.takes_path and setup.forbidden else ()
        self.screen = Screen([*setup.forbidden, *prying], setup.initial)

    def _preload(self) -> Any:
        """Load it here, and return its outline or why it is unusable."""
        unseeded = random.getstate()
        try:
            hooks = _load(self.setup)
        except Unusable as error:
            return str(error)
        except BaseException as error:  # noqa: BLE001 (the user's code, shown to the user)
            return _explain(self.setup.script, error)
        own = imports.loaded_from(self._root)
        if self._survives_a_fork(hooks, own.values()):
            self._hooks = hooks
            self._random_state = None if random.getstate() == unseeded else random.getstate()
        else:  # each scorer loads it again, and finds only its libraries warm
            for name in own:
                del sys.modules[name]
        return hooks.takes_path, hooks.holdout is not None, len(hooks.stages)

    def _survives_a_fork(self, hooks: Hooks, loaded: Collection[str]) -> bool:
        if threading.active_count() > 1:
            return False
        holds_the_initial_program = any(str(self._root / f) in loaded for f in self.setup.initial)
        has_temporary_files = any(Path(tempfile.gettempdir()).iterdir())
        return not (hooks.takes_path and (holds_the_initial_program or has_temporary_files))

    def _look_from_afar(self) -> Any:
        reader, writer = os.pipe()
        processes.fork(lambda: frames.send(writer, self._preload()))
        os.close(writer)
        outline = frames.receive(reader)
        os.close(reader)
        return outline

    def enter(self, folder: Path, files: Collection[str]) -> Hooks:
        """Make this process look as if it had just been started for this candidate."""
        imports.reseed()
        if self._random_state:
            random.setstate(self._random_state)
        os.chdir(folder if self.takes_path else self._root)
        if self.takes_path:
            first = list(dict.fromkeys([str((folder / next(iter(files))).parent), str(folder)]))
            sys.path[:0] = first
            sys.meta_path.insert(0, imports.Shadow(folder, files, self._root))
            inherited = filter(None, [os.environ.get("PYTHONPATH")])
            os.environ["PYTHONPATH"] = os.pathsep.join([*first, *self._paths, *inherited])
        return self._hooks or _load(self.setup)


def _load(setup: Setup) -> Hooks:
    script = Path(setup.script)
    functions = {name: it for name, it in vars(imports.load(script)).items() if callable(it)}
    takes_path = "evaluate" in functions or ("evaluate_stage1" in functions and setup.cascade)
    main = "evaluate" if takes_path else "score"
    if not takes_path and main not in functions:
        raise Unusable(
            f"The evaluator {script} defines neither score(program) nor evaluate(program_path). "
            "Add one; docs/tasks.md shows how."
        )
    numbered = (f"{main}_stage{number}" for number in count(1)) if setup.cascade else ()
    stages = [functions[name] for name in takewhile(functions.__contains__, numbered)]
    thresholds = setup.thresholds
    if stages and takes_path:  # OpenEvolve's meaning: the stages take the place of evaluate()
        thresholds = thresholds or _OPENEVOLVE_THRESHOLDS
        del stages[len(thresholds) + 1 :]
    else:
        stages.append(functions[main])
    hooks = _without_helpers(functions, script) if takes_path else functions
    tests = {name: hook for name, hook in hooks.items() if name.startswith("test_")}
    validate, holdout = hooks.get("validate"), hooks.get("holdout")
    return Hooks(takes_path, validate, tests, stages, thresholds, holdout, functions)


def _without_helpers(functions: dict[str, Any], script: Path) -> dict[str, Any]:
    """Evaluators written for other tools use our hooks' names for functions that they call."""
    nodes = ast.walk(ast.parse(script.read_bytes()))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    return {name: it for name, it in functions.items() if name not in used and _takes_one(it)}


def _takes_one(function: Any) -> bool:
    if not inspect.isfunction(function):
        return False
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    return sum(p.default is p.empty and p.kind != p.VAR_KEYWORD for p in parameters) == 1


def _explain(script: str, error: BaseException) -> str:
    ours = (str(Path(__file__).parent), "<frozen")
    steps = [
        s for s in traceback.extract_tb(error.__traceback__) if not s.filename.startswith(ours)
    ]
    lines = [*traceback.format_exception_only(type(error), error), *traceback.format_list(steps)]
    if isinstance(error, ModuleNotFoundError):
        lines.append(f"Install it for {sys.executable}, or name another Python with --python PATH.")
    return f"The evaluator {script} cannot be imported:\n{''.join(lines).rstrip()}"
