"""A task: what evolves, how it is scored, and what the model is told."""

import re
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    PlainSerializer,
    SerializerFunctionWrapHandler,
    field_serializer,
    field_validator,
)

from cladist.core import symbols
from cladist.core.errors import InputError
from cladist.core.manifest import Manifest
from cladist.core.scoring import choose_objective
from cladist.core.settings import Settings
from cladist.core.settings.base import Section

# A marker's line. The last one of a file with no final newline takes the ending before it.
_ADDED = re.compile(
    r"(?:\r\n|\r|\n)[^\r\n]*EVOLVE-BLOCK-END[^\r\n]*\Z"
    r"|(?<![^\r\n\ufeff])[^\r\n\ufeff]*EVOLVE-BLOCK-(?:START|END)[^\r\n]*(?:\r\n|\r|\n)"
)

StoredPath = Annotated[
    Path,
    BeforeValidator(lambda path: symbols.resolve(path) if isinstance(path, str) else path),
    PlainSerializer(symbols.to_symbol, when_used="json"),
]
"""A path that is written as a symbol if it leads into the install."""


class Scorer(Section):
    """Where the harness finds the evaluator. Other tools' formats come as adapters."""

    root: StoredPath
    """The task's folder, which the evaluator may read."""
    script: StoredPath
    """The Python file that defines ``score`` or ``evaluate``."""
    import_paths: tuple[StoredPath, ...] = ()
    """Folders that the evaluator may import from, besides the script's own."""
    first_metric: bool = False
    """Whether the first metric is the objective where no rule names one, as in Google's formats."""


class Checkout(Section):
    """The user's own tree, in a repository's task. ``Scorer.root`` is a snapshot of it."""

    root: Path
    prefix: str = ""
    """Its path from the top of the Git repository, which patches need."""
    imports: tuple[str, ...] = ()
    """The folders in it from which the evolving modules are imported."""
    manifest: Manifest = Manifest()
    texts: dict[str, str] = {}
    """On a server, which has no snapshot: the source files that an agent may change."""


class Task(Section):
    name: str
    files: dict[str, str]
    """The initial program, byte for byte as UTF-8. The first file is the main one."""
    scorer: Scorer | None = None
    """None where only remote workers can evaluate."""
    checkout: Checkout | None = None
    problem: str = ""
    context: dict[str, str] = {}
    """Read-only texts for the prompt, by title, the most useful first."""
    machine: str = ""
    """What the model is told of the machine that evaluates: its CPU, compilers and packages."""
    descriptions: dict[str, str] = {}
    """What the program's files are for, by path."""
    starts: tuple[dict[str, str], ...] = ()
    """Further initial programs."""
    unmarked: tuple[str, ...] = ()
    """The files whose markers are ours, not the user's."""
    notices: tuple[str, ...] = ()
    """What the user should know about how the task was read."""
    fingerprints: dict[str, str] = {}
    """Those of the evaluator and its data when the run last started, by path from its folder."""
    constructs: bool = False
    """Its evaluator can verify an object alone, so the best object is the result."""
    sizes: tuple[dict[str, Any], ...] = ()
    """In a sweep, the swept parameters of each size. ``settings.params`` are one of them."""
    records: tuple[dict[str, Any], ...] = ()
    """The best known values, as in ``records.toml``, with their digits as text."""
    settings: Settings = Settings()

    @field_serializer("settings", mode="wrap", when_used="json")
    def _with_symbols(self, settings: Settings, dump: SerializerFunctionWrapHandler) -> Any:
        def symbol(path: str) -> str:
            # Cladist may be installed in the project's own environment, which stays the project's.
            own = path == sys.executable and not Path(path).is_relative_to(self.folder or "")
            return symbols.PYTHON if own else symbols.to_symbol(path)

        return _with_paths(dump(settings), symbol)

    @field_validator("settings", mode="before")
    @classmethod
    def _without_symbols(cls, settings: Any) -> Any:
        return _with_paths(settings, symbols.resolve) if isinstance(settings, dict) else settings

    @property
    def folder(self) -> Path | None:
        """The folder from which the task was read."""
        source = self.checkout or self.scorer
        return source.root if source else None

    def moved_to(self, folder: Path) -> "Task":
        """Return the task with each path into its folder pointing into ``folder`` instead."""
        old, new = self.folder, folder.expanduser().resolve()
        if old is None or self.scorer is None:
            raise InputError(f"{self.name} has no folder here. Only its workers can evaluate it.")

        def moved(path: str | Path) -> str:
            inside = Path(path).is_relative_to(old)
            return str(new / Path(path).relative_to(old) if inside else path)

        script = Path(moved(self.scorer.script))
        if not (script.is_file() and new.is_dir()):
            missing = script if new.is_dir() else new
            raise InputError(f"There is no {missing}. Name the folder that {old} has become.")
        paths = {
            "root": Path(moved(self.scorer.root)),
            "script": script,
            "import_paths": tuple(Path(moved(path)) for path in self.scorer.import_paths),
        }
        settings = _with_paths(self.settings.model_dump(exclude_unset=True), moved)
        return self.model_copy(
            update={
                "scorer": self.scorer.model_copy(update=paths),
                "checkout": self.checkout and self.checkout.model_copy(update={"root": new}),
                "settings": Settings.model_validate(settings),
            }
        )

    def with_settings(self, settings: Settings) -> "Task":
        return self.model_copy(update={"settings": settings})

    def choose_objective(self, metrics: Collection[str]) -> str | None:
        """Return the metric to maximise, given the initial program's, or None if it is unclear."""
        chosen = choose_objective(metrics, self.settings.objective)
        if chosen is None and self.scorer and self.scorer.first_metric:
            return next(iter(metrics), None)
        return chosen

    def has_our_markers(self, path: str) -> bool:
        return path in self.unmarked or (self.checkout is not None and path not in self.files)

    def original(self, path: str) -> str | None:
        """Return a file as it was saved when the run began, or None if there was none."""
        if path in self.files:
            return self.as_saved({path: self.files[path]})[path]
        if self.checkout and path in self.checkout.texts:
            return self.checkout.texts[path]
        if (
            self.checkout
            and self.scorer
            and not path.startswith("/")
            and ".." not in path.split("/")
        ):
            with suppress(OSError, ValueError):
                return (self.scorer.root / path).read_bytes().decode()
        return None

    def as_saved_pair(
        self, before: Mapping[str, str], after: Mapping[str, str]
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Return two programs for a diff. In a repository, a file that one lacks is unchanged."""
        paths = [path for path in (*before, *after) if (path in before) != (path in after)]
        sources = self.checkout.manifest.sources if self.checkout else ()
        kept = {path: self.original(path) or "" for path in paths if path in sources}
        return kept | self.as_saved(before), kept | self.as_saved(after)

    def as_saved(self, files: Mapping[str, str]) -> dict[str, str]:
        """Return a program's files without the markers that we added."""
        return {
            path: _ADDED.sub("", text) if self.has_our_markers(path) else text
            for path, text in files.items()
        }


def _with_paths(settings: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """Return dumped settings with each path in them changed."""
    settings = dict(settings)
    for name, key in ("evaluation", "python"), ("sandbox", "read"), ("sandbox", "write"):
        if isinstance(section := settings.get(name), dict) and (value := section.get(key)):
            changed = change(value) if isinstance(value, str) else list(map(change, value))
            settings[name] = section | {key: changed}
    return settings
