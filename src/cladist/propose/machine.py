"""What the model is told of the machine that evaluates its programs.

This runs where the task is evaluated, once for each start. Prompts read only its text.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from cladist.core.cores import usable_cores
from cladist.core.task import Task
from cladist.propose.prompt_parts import bullet, one_line

# Models import these unasked, and each such miss wastes a call.
_POPULAR = ("numpy", "scipy", "numba", "sklearn", "pandas", "sympy", "networkx", "jax", "torch")
_ALSO_USEFUL = (
    *("Cython", "cffi", "mpmath", "gmpy2", "cvxpy", "ortools", "highspy", "pulp", "z3", "pysat"),
    *("cma", "nlopt", "optax", "pywt", "shapely", "skimage", "statsmodels", "triton", "cupy"),
)
_PROBE = """
import importlib.util, json, platform, sys
found = [name for name in sys.argv[1:] if importlib.util.find_spec(name)]
print(json.dumps([platform.python_version(), found]))
"""
_C, _CXX = ("cc", "--version"), ("c++", "--version")
_COMPILERS = {
    **dict.fromkeys((".py", ".pyx", ".c", ".h"), _C),
    **dict.fromkeys((".cc", ".cpp", ".cxx", ".hpp"), _CXX),
    ".cu": ("nvcc", "--version"),
    ".go": ("go", "version"),
    ".java": ("javac", "-version"),
    ".js": ("node", "--version"),
    ".rs": ("rustc", "--version"),
    ".ts": ("node", "--version"),
}
_VECTOR_UNITS = ("sse4_2", "avx2", "fma", "bmi2", "avx512f", "asimd", "sve")
_BUILD_FILES = ("Makefile", "CMakeLists.txt", "meson.build", "Cargo.toml", "setup.py", "build.sh")
_FLAGS = re.compile(r"FLAGS\b|-O[0-3sf]|-march|-std=|_STANDARD|BUILD_TYPE|_std=|opt-level|\blto\b")
_FLAG_LINES = 6
_DATA_FILE = re.compile(r"[\w./-]{1,200}\.(?:csv|tsv|txt|jsonl?|xml|log|dat|bin|in|npy|parquet)\b")
_DATA_FILES = 4
_READ_BYTES = 200_000


def describe_machine(task: Task) -> str:
    """Return a list of facts, for ``Task.machine``. What cannot be found out is left out."""
    if task.scorer is None:
        return ""
    facts = [_processor()]
    if task.settings.sandbox.image is None:  # An image has tools of its own.
        suffixes = {PurePosixPath(path).suffix for path in task.files}
        facts += [_python(task) if ".py" in suffixes else "", *_compilers(suffixes)]
    if task.checkout:
        facts += [*_build_flags(task.checkout.root), *_inputs(task, task.checkout.root)]
    return "\n".join(map(bullet, filter(None, facts)))


def _processor() -> str:
    info = _read(Path("/proc/cpuinfo"))
    name = re.search(r"^model name\s*: (.*)", info, re.MULTILINE)
    units = [unit for unit in _VECTOR_UNITS if re.search(rf" {unit}\b", info)]
    cores = usable_cores()
    details = ", ".join([platform.machine(), *units])
    return (
        f"CPU: {one_line(name[1], 80) if name else platform.system()} ({details}), with {cores} "
        "cores that evaluations share."
    )


def _python(task: Task) -> str:
    python = os.path.expanduser(task.settings.evaluation.python or sys.executable)  # noqa: PTH111
    try:
        printed = _output(python, "-c", _PROBE, *_POPULAR, *_ALSO_USEFUL)
        version, found = json.loads(printed.rpartition("\n")[2])
    except ValueError:
        return ""
    absent = [name for name in _POPULAR if name not in found]
    installed = f" Installed: {', '.join(found)}." if found else ""
    return f"Python {version}.{installed}" + (
        f" Not installed: {', '.join(absent)}." * bool(absent)
    )


def _compilers(suffixes: set[str]) -> Iterator[str]:
    for command in sorted({_COMPILERS[suffix] for suffix in suffixes & _COMPILERS.keys()}):
        if version := re.search(r".*\d+\.\d.*", _output(*command)):
            yield f"`{command[0]}` is {one_line(version[0], 100)}"
        elif command == _C and not shutil.which("gcc"):
            yield "There is no C compiler."


def _build_flags(root: Path) -> Iterator[str]:
    for name in _BUILD_FILES:
        lines = [one_line(it, 160) for it in _read(root / name).splitlines() if _FLAGS.search(it)]
        if lines := [line for line in lines if not line.startswith("#")]:
            yield "\n".join([f"Flags in {name}:", *lines[:_FLAG_LINES]])


def _inputs(task: Task, root: Path) -> list[str]:
    """Describe the data files that the benchmark names. Only their shape goes to the model."""
    commands = task.settings.repository
    benchmark = commands.benchmark or ""
    scripts = [text for title, text in task.context.items() if title.endswith("(the benchmark)")]
    # A script can name held-out files too, and choose among them by a flag.
    named = _DATA_FILE.findall("\n".join([benchmark, *([] if commands.holdout else scripts)]))
    paths = {name: (root / name).resolve() for name in named}
    return [
        f"The benchmark's input {name} has {path.stat().st_size:,} bytes{_layout(path)}"
        for name, path in paths.items()
        if path.is_relative_to(root.resolve()) and path.is_file()
    ][:_DATA_FILES]


def _layout(path: Path) -> str:
    text = _read(path)
    if not text or "\0" in text:
        return "."
    lines = (one_line(line, 100) for line in text.splitlines()[:3])
    masked = (re.sub(r"\d", "9", re.sub(r"[^\W\d]", "a", line)) for line in lines)
    return "\n".join([". It starts like this, with a for a letter and 9 for a digit:", *masked])


def _read(path: Path) -> str:
    with suppress(OSError), path.open(errors="replace") as file:
        return file.read(_READ_BYTES)
    return ""


def _output(program: str, *arguments: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        if found := shutil.which(program):
            # Away from the user's folders, so that no file of theirs is imported or obeyed.
            words = [str(Path(found).absolute()), *arguments]
            return (
                subprocess.run(
                    words,
                    cwd="/",
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=10,
                    check=True,
                )
                .stdout.decode(errors="replace")
                .strip()
            )
    return ""
