"""The user's evaluator, and the functions that it offers."""

from __future__ import annotations

import ast
import inspect
import os
import random
import sys
import traceback
from collections.abc import Callable, Collection
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from cladist.evaluate.child import imports
from cladist.evaluate.child.messages import Setup
from cladist.evaluate.child.screen import Screen

Hook = Callable[[Any], Any]
_OPENEVOLVE_THRESHOLDS = [0.5, 0.75]


class Unusable(Exception):
    """The evaluator cannot be imported, or has no scoring function."""


class Evaluator:
    """Loaded once in the warm parent. ``enter`` readies a forked copy for one candidate."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.screen = setup, Screen(setup.forbidden, setup.initial)
        self._script, self._root = Path(setup.script), Path(setup.root)
        self._paths = list(dict.fromkeys([str(self._script.parent), *setup.import_paths]))
        sys.path[:0] = self._paths
        sys.argv = [setup.script]
        unseeded = random.getstate()
        try:
            self._load()
        except Unusable:
            raise
        except BaseException as error:  # noqa: BLE001 (the user's code, shown to the user)
            raise Unusable(self._explain(error)) from None
        self._random_state = None if random.getstate() == unseeded else random.getstate()

        own = imports.loaded_from(self._root)
        originals = {str(self._root / path) for path in setup.initial}
        self._stale = list(own) if originals & set(own.values()) else []

    def _explain(self, error: BaseException) -> str:
        steps = traceback.extract_tb(error.__traceback__)
        ours = (str(Path(__file__).parent), "<frozen")
        lines = traceback.format_list([s for s in steps if not s.filename.startswith(ours)])
        text = "".join(lines + traceback.format_exception_only(type(error), error)).rstrip()
        if isinstance(error, ModuleNotFoundError):
            text += f"\nInstall it for {sys.executable}, or name another interpreter with --python."
        return f"The evaluator {self._script} cannot be imported:\n{text}"

    def _load(self) -> None:
        defined = vars(imports.load(self._script))
        functions = {name: value for name, value in defined.items() if callable(value)}
        self.takes_path = "evaluate" in functions or (
            "evaluate_stage1" in functions and self.setup.cascade
        )
        name = "evaluate" if self.takes_path else "score"
        if not self.takes_path and name not in functions:
            raise Unusable(
                f"The evaluator {self._script} defines neither score(program) nor "
                "evaluate(program_path). Add one; docs/tasks.md shows how."
            )
        hooks = self._hooks(functions)
        self.validate, self.holdout = hooks.get("validate"), hooks.get("holdout")
        self.tests = {name: hook for name, hook in hooks.items() if name.startswith("test_")}

        numbered = (f"{name}_stage{number}" for number in count(1))
        early = [functions[stage] for stage in takewhile(functions.__contains__, numbered)]
        self.thresholds = self.setup.thresholds
        if not (early and self.setup.cascade):
            self.stages: list[Hook] = [functions[name]]
        elif self.takes_path:  # OpenEvolve's meaning: the stages take the place of evaluate()
            self.thresholds = self.setup.thresholds or _OPENEVOLVE_THRESHOLDS
            self.stages = early[: len(self.thresholds) + 1]
        else:
            self.stages = [*early, functions[name]]

    def _hooks(self, functions: dict[str, Any]) -> dict[str, Hook]:
        hooks = {
            name: function
            for name, function in functions.items()
            if name in ("validate", "holdout") or name.startswith("test_")
        }
        if not self.takes_path:
            return hooks
        # Evaluators written for other tools use these names for helpers that they call themselves.
        nodes = ast.walk(ast.parse(self._script.read_bytes()))
        used = {node.id for node in nodes if isinstance(node, ast.Name)}
        return {name: hook for name, hook in hooks.items() if name not in used and _is_hook(hook)}

    @property
    def has_holdout(self) -> bool:
        return self.holdout is not None

    @property
    def fresh_clocks(self) -> int:
        """How often the time limit starts again: OpenEvolve gives each stage the whole of it."""
        return len(self.stages) - 1 if self.takes_path else 0

    def enter(self, folder: Path, files: Collection[str]) -> None:
        """Make this process look as if it had just been started for this candidate."""
        imports.reseed()
        if self._random_state:
            random.setstate(self._random_state)
        if not self.takes_path:
            return os.chdir(self._root)
        os.chdir(folder)
        first = list(dict.fromkeys([str((folder / next(iter(files))).parent), str(folder)]))
        sys.path[:0] = first
        sys.meta_path.insert(0, imports.Shadow(folder, files, self._root))
        inherited = filter(None, [os.environ.get("PYTHONPATH")])
        os.environ["PYTHONPATH"] = os.pathsep.join([*first, *self._paths, *inherited])
        if self._stale:  # it holds on to the initial program's modules
            for name in self._stale:
                del sys.modules[name]
            self._load()
        return None


def _is_hook(function: Any) -> bool:
    if not inspect.isfunction(function):
        return False
    parameters = inspect.signature(function).parameters.values()
    return sum(parameter.default is parameter.empty for parameter in parameters) == 1
