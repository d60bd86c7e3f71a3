"""Which files of a repository may change or be added, and what may not be put in them."""

import ast
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from warnings import catch_warnings

from cladist.core.errors import InputError
from cladist.core.manifest import Manifest
from cladist.core.task import Task
from cladist.source.blocks import BOM

_INTERPRETED = (".py", ".js", ".mjs", ".cjs", ".rb", ".pl", ".sh", ".lua", ".php", ".r", ".jl")
_COMPILED = (
    *(".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp", ".pyx", ".pxd", ".pxi"),
    *(".rs", ".go", ".java", ".kt", ".scala", ".cs", ".ts", ".tsx", ".jsx", ".zig", ".swift"),
    *(".f", ".f90", ".hs", ".ml"),
)
_TEST = re.compile(
    r"(.*/)?(tests?_[^/]*|conftest\.py|(run_?)?tests?\.\w+|[^/]*[_.-](tests?|spec|unittest)\.\w+"
    r"|\w+(Tests?|IT|Spec)\.(java|kt|scala|cs)|test_?(utils?|helpers?|lib|support)\.\w+"
    r"|(tests?|__tests__|__mocks__|specs?|testdata|test_?(utils?|suite)|\w+[_-]tests)/.*)"
)
_FROZEN = re.compile(
    r"(.*/)?((bench(mark)?(s|es|ing)?|perf|asv_bench|fixtures|cmake|ci|docs?|\.[^/]+)/.*"
    r"|(bench(mark)?s?|perf)([_.-][^/]*)?\.\w+|[^/]*[_.-]bench(mark)?s?\.\w+|\w+Benchmarks?\.\w+"
    r"|(setup|noxfile|conanfile|hatch_build|pdm_build|versioneer|sitecustomize|usercustomize)\.py"
    r"|build\.(rs|zig)|[^/]*\.(config|conf)\.\w+|(gulp|Grunt)file\.\w+|\.[^/]*|[^/]*\.sh)"
    r"|(build|tasks|fabfile)\.\w+|(workloads?|fixtures)\.\w+"
)
_BY_FOLDER = (".go", ".java", ".kt", ".scala", ".cs", ".swift")
"""In these languages a file is part of its package without being named."""
_RUNNERS = {"pytest", "_pytest", "py", "pluggy", "pyperf", "pytest_benchmark", "setuptools", "pip"}
_RUST_TESTS = "#[cfg(test)]"


def is_interpreted(path: str) -> bool:
    return path.lower().endswith(_INTERPRETED)


def is_test(path: str) -> bool:
    return bool(_TEST.fullmatch(path))


def is_frozen(path: str) -> bool:
    """Tell, by its name, whether a file is part of the tests, a benchmark, the build or CI."""
    return is_test(path) or bool(_FROZEN.fullmatch(path))


def is_source(path: str) -> bool:
    is_code = is_interpreted(path) or path.lower().endswith(_COMPILED)
    return is_code and not is_frozen(path)


def may_change(task: Task, path: str) -> bool:
    """Tell whether a program may hold this file, which the initial one does not."""
    if task.checkout is None:
        return False
    manifest = task.checkout.manifest
    if path in manifest.sources:
        return manifest.open and task.original(path) is not None
    exists = path in manifest.frozen or (task.scorer and os.path.lexists(task.scorer.root / path))
    installed = tuple(f"{it}/" for it in manifest.in_place)
    if exists or not is_source(path) or path.startswith(installed):
        return False
    return not (path.endswith(".py") and _hides_a_library(path, manifest))


def _hides_a_library(path: str, manifest: Manifest) -> bool:
    """A new module outside any package would take the place of a library of its name."""
    taken = {*sys.stdlib_module_names, *_RUNNERS, *manifest.libraries, *manifest.tool_libraries}
    folders = {folder for it in manifest.sources for folder in PurePosixPath(it).parents}
    place = PurePosixPath()
    for part in PurePosixPath(path).with_suffix("").parts:
        if place / part not in folders:
            return part in taken and str(place / "__init__.py") not in manifest.sources
        place /= part
    return False


def read_copy(task: Task, folder: Path, paths: Iterable[str]) -> dict[str, str]:
    """Return these files from a copy of the task, and in a repository its other changed code."""
    try:
        files = {path: (folder / path).read_bytes().decode() for path in paths}
        found = {}
        for top, folders, names in os.walk(folder) if task.checkout else ():
            installed = (it for it in folders if Path(top, it, "pyvenv.cfg").exists())
            left_out = {*installed, "node_modules", "target", "__pycache__"}
            folders[:] = [it for it in folders if it not in left_out and not it.startswith(".")]
            for path in (Path(top, name).relative_to(folder).as_posix() for name in names):
                if path not in files and is_source(path) and may_change(task, path):
                    found[path] = (folder / path).read_bytes().decode(errors="replace")
    except (OSError, UnicodeError) as error:
        raise InputError(f"The program's files cannot be read in {folder}: {error}") from None
    files |= {path: it for path, it in found.items() if task.original(path) not in (None, it)}
    new = {path: it for path, it in found.items() if task.original(path) is None}
    while needed := {path: new.pop(path) for path in list(new) if is_needed(path, files)}:
        files |= needed
    return files


def is_needed(path: str, others: Mapping[str, str]) -> bool:
    """Tell whether a new file is more than a scratch script: some other file names it."""
    name = PurePosixPath(path)
    stem = name.parent.name if name.stem in ("__init__", "mod", "index") else name.stem
    if path.endswith(_BY_FOLDER):
        return any(PurePosixPath(it).parent == name.parent for it in others)
    naming = re.compile(
        rf"\b(?:import|from|include|require|mod|use)\b(?:[^\n]*|[^\n]*\([^)]*)\b{re.escape(stem)}\b"
    )
    return any(map(naming.search, others.values()))


def changed_files(task: Task, files: Mapping[str, str]) -> dict[str, str]:
    """Return a program's files that differ from the snapshot's, as they are saved."""
    return {path: it for path, it in task.as_saved(files).items() if it != task.original(path)}


def imports_of(text: str) -> set[str]:
    """Return the top-level names that a Python file imports."""
    names = set()
    with suppress(SyntaxError, ValueError, RecursionError), catch_warnings(action="ignore"):
        for node in ast.walk(ast.parse(text.removeprefix(BOM))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module)
    return {name.partition(".")[0] for name in names}


def objections(task: Task, files: Mapping[str, str]) -> Iterator[str]:
    """Yield what a maintainer would not merge, however fast it is."""
    assert task.checkout
    manifest = task.checkout.manifest
    paths = (PurePosixPath(it).with_suffix("") for it in (*manifest.sources, *files))
    known = {*sys.stdlib_module_names, *manifest.libraries, *(it for p in paths for it in p.parts)}
    for path, text in changed_files(task, files).items():
        before = task.original(path) or ""
        if path not in task.files and not may_change(task, path):
            yield f"{path} is frozen, as tests, benchmarks and the settings of builds are."
        if path.endswith(".py") and manifest.sources:
            for name in sorted(imports_of(text) - imports_of(before) - known):
                yield f"{path} imports {name}, which the repository does not depend on."
        tests = re.search(rf"{re.escape(_RUST_TESTS)}\s*mod \w+ *\{{.*?^\}}", before, re.S | re.M)
        if path.endswith(".rs") and tests and tests[0] not in text:
            yield f"The tests in {path} are frozen, and have been changed."
