"""What all formats share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from cladist.core.errors import InputError
from cladist.core.settings import Settings, merge
from cladist.core.task import Scorer
from cladist.tasks.files import read_text, relative

_ADAPTERS = Path(__file__).resolve().parents[1] / "adapters"


@dataclass(frozen=True, slots=True)
class Config:
    """Another tool's settings, by dotted name down to the keys of their sections."""

    name: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)

    def ignored(self, used: Collection[str]) -> list[str]:
        """Return a notice of the settings not ``used``, by name only: a value may be a key."""
        sections = {name.partition(".")[0] for name in used if name in self.values}
        names = dict.fromkeys(
            name if (section := name.partition(".")[0]) in sections else section
            for name in self.values
            if name not in used
        )
        if not names:
            return []
        return [f"Ignored in {self.name}: {', '.join(names)}. Models and budgets come from you."]


def read_config(root: Path, path: Path) -> Config:
    try:
        table = yaml.safe_load(read_text(root, path))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    values: dict[str, Any] = {}
    for key, value in table.items() if isinstance(table, dict) else ():
        if isinstance(value, dict):
            values |= {f"{key}.{inner}": item for inner, item in value.items()}
        else:
            values[str(key)] = value
    return Config(relative(root, path), values)


def choose_config(
    root: Path, paths: Sequence[Path], sections: Collection[str]
) -> tuple[Config, list[str]]:
    """Return the first file that has one of the tool's ``sections``, and a notice of the rest."""
    configs = []
    for path in dict.fromkeys(paths):
        try:
            config = read_config(root, path)
        except InputError:
            if path.name.lower().startswith(("config.", "shinka.")) or len(paths) == 1:
                raise
            continue  # some YAML file of the task's own
        if any(name.partition(".")[0] in sections for name in config.values):
            configs.append(config)
    if len(configs) < 2:
        return configs[0] if configs else Config(), []
    others = ", ".join(config.name for config in configs[1:])
    return configs[0], [f"To use another config, give its path as the task: {others}."]


def accepted(changes: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return the imported settings that ours can take, and a notice of each other one."""
    kept: dict[str, Any] = {}
    notices = []
    for name, value in changes.items():
        for key, inner in value.items() if isinstance(value, dict) else [(None, value)]:
            change = {name: {key: inner} if key else inner}
            try:
                Settings().updated(change, "the config")
            except InputError:
                dotted = f"{name}.{key}" if key else name
                notices.append(f"Warning: {dotted} cannot be {inner!r:.60}, so it has its default.")
            else:
                kept = merge(kept, change)
    return kept, notices


def adapter(name: str, root: Path, *, first_metric: bool = False) -> Scorer:
    """Return the scorer that runs a format's evaluators, with stand-ins for the tools' imports."""
    return Scorer(
        root=root,
        script=_ADAPTERS / f"cladist_{name}.py",
        import_paths=(_ADAPTERS / "shims",),
        first_metric=first_metric,
    )


def may_read(path: str) -> str:
    return f"The evaluator may read {path}, which the task names."


def recognised(tool: str, *parts: str) -> str:
    return f"Recognised {tool} task: {', '.join(filter(None, parts))}."
