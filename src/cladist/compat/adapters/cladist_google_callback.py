"""Runs an evaluation callback that was written for Google's Python library."""

import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from cladist_adapter import OPTIONS, ROOT, call, from_google, once, pin_shim


def _package(folder: Path) -> str:
    """Make the folder a package under the name that ``python -m`` gives it, and return that."""
    above = ROOT.parent.name if ROOT.parent.name == "examples" else "cladist_task"
    name, path = above, ROOT.parent
    sys.modules.setdefault(name, ModuleType(name)).__path__ = []
    for part in folder.relative_to(ROOT.parent).parts:
        name, path = f"{name}.{part.replace('.', '_')}", path / part
        sys.modules.setdefault(name, ModuleType(name)).__path__ = [str(path)]
    return name


def _callback() -> Any:
    script = ROOT / OPTIONS["script"]
    pin_shim("alpha_evolve.models")
    sys.path[:0] = [str(script.parent), str(ROOT)]
    driver = sys.modules["cladist_driver"] = ModuleType("cladist_driver")
    driver.__file__, driver.__package__ = str(script), _package(script.parent)
    exec(compile(OPTIONS["source"], f"<part of {script.name}>", "exec"), vars(driver))
    return eval(OPTIONS["callback"], vars(driver))


CALLBACK = once(_callback)


def evaluate(program_path: str) -> dict[str, Any]:
    files = [
        {"path": path, "content": Path(name).read_text(encoding="utf-8-sig")}
        for name, path in OPTIONS["paths"]
    ]
    result = call(CALLBACK, {"name": Path.cwd().name, "content": {"files": files}})
    if not isinstance(result, dict):
        raise TypeError(f"The callback returned {result!r:.80}, not a dict.")
    if isinstance(scores := result.get("scores"), dict):
        result = from_google(scores.get("scores"), (result.get("insights") or {}).get("insights"))
    # The first metric of the driver's seed is the one that its experiment ranks by.
    return dict(sorted(result.items(), key=lambda item: item[0] != OPTIONS["metric"]))
