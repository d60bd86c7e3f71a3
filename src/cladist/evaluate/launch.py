"""From a task's settings to the command, environment and set-up of its warm parent."""

import os
import re
import shutil
import site
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from cladist.core.errors import InputError
from cladist.core.home import home, store_location
from cladist.core.manifest import Manifest
from cladist.core.settings.evaluation import SandboxSettings, TierChoice
from cladist.core.task import Scorer, Task
from cladist.evaluate.child.messages import Setup
from cladist.evaluate.container import container_command
from cladist.evaluate.sanitizer import looks_secret
from cladist.sandbox import toolchains
from cladist.sandbox.access import PACKAGE, TOOLCHAIN_VARIABLES
from cladist.source.editable import is_interpreted

_BOOT = str(PACKAGE / "evaluate" / "child" / "boot.py")
_PASSED_ON = (
    *("PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "VIRTUAL_ENV"),
    *("PYENV_ROOT", "PYENV_VERSION", "RUSTUP_TOOLCHAIN", "CUDA_VISIBLE_DEVICES", "SDKROOT"),
    *TOOLCHAIN_VARIABLES,
)
_FIXED = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMEXPR")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "GIT_CONFIG_NOSYSTEM": "1",
    "MPLBACKEND": "Agg",
}
# Credentials by other names, and what leads to the user's own folders, session or network.
_WITHHELD = re.compile(
    r"(CLADIST|AWS|AZURE|GOOGLE|SSH|GPG|XDG|DBUS|DOCKER|KUBE).*|(.*_)?(PASS|PWD|PAT|DSN|PROXY)"
    r"|.*(AUTH(?!OR)|COOKIE|SESSION|PRIVATE|WEBHOOK|CACHE_?(DIR|PREFIX)).*|OLDPWD|PYTEST_(XD|CU).*",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Launch:
    command: list[str]
    env: dict[str, str]
    setup: Setup
    in_container: bool

    def opening(self, paths: Collection[str]) -> "Launch":
        """Return it with these paths no longer private."""
        return self.with_setup(private=[path for path in self.setup.private if path not in paths])

    def with_setup(self, **changes: Any) -> "Launch":
        return replace(self, setup=replace(self.setup, **changes))


def plan_launch(task: Task, private: Sequence[Path]) -> Launch:
    if task.scorer is None:
        raise InputError(f"{task.name} has no evaluator here. Only its workers can evaluate it.")
    sandbox, python = task.settings.sandbox, task.settings.evaluation.python
    _check_folder(task, task.scorer)
    tier = _tier(sandbox)
    setup = _setup(task, task.scorer, _tiers_to_try(tier), _private_paths(private))
    variables = _FIXED | _requested_variables(sandbox)
    if tier == "container":
        command = container_command(sandbox, setup, variables, [python or "python3", _BOOT])
        return Launch(command, {**os.environ, **variables}, setup, in_container=True)
    interpreter = _interpreter(python or _own_python(task.scorer.root))
    own = _users_variables(task) if task.checkout else {}
    own = {name: value for name, value in own.items() if name not in toolchains.MOVED_BY}
    offline = {} if sandbox.network else toolchains.OFFLINE
    env = _FIXED | offline | own | _host_variables(interpreter) | _requested_variables(sandbox)
    return Launch([interpreter, _BOOT], env, setup, in_container=False)


def _check_folder(task: Task, scorer: Scorer) -> None:
    if task.checkout and not scorer.root.is_dir():
        raise InputError(f"The snapshot {scorer.root} is gone. Begin again, with --start-from EXP.")
    needed = [scorer.root, scorer.script]
    if task.checkout and task.checkout.manifest.in_place:
        needed.append(task.checkout.root)
    for path in (path for path in needed if not path.exists()):
        raise InputError(
            f"{path} has been moved or deleted. Put it back, or name the task's new folder: "
            "ae experiment resume EXP --task FOLDER"
        )


def _own_python(root: Path) -> str | None:
    """Return the interpreter of the task folder's own environment, if it has one."""
    paths = (str(root / name / "bin/python") for name in (".venv", "venv"))
    return next(filter(shutil.which, paths), None)


def _tier(sandbox: SandboxSettings) -> str:
    tier = os.environ.get("CLADIST_SANDBOX", "").strip().lower() or sandbox.tier
    if tier not in get_args(TierChoice):
        raise InputError(
            f"CLADIST_SANDBOX is {tier!r}. Use one of: {', '.join(get_args(TierChoice))}."
        )
    return "container" if tier == "auto" and sandbox.image else tier


def _tiers_to_try(tier: str) -> list[str]:
    if tier == "container":
        return ["base", "none"]
    if tier == "auto":
        return ["macos", "none"] if sys.platform == "darwin" else ["full", "base", "none"]
    return [tier]


def _interpreter(python: str | None) -> str:
    found = (
        shutil.which(Path(python).expanduser() if "/" in python else python)
        if python
        else sys.executable
    )
    if found is None:
        raise InputError(f"There is no Python at {python}. Give --python an interpreter's path.")
    return str(Path(found).absolute())  # resolving it would leave its virtual environment


def _host_variables(interpreter: str) -> dict[str, str]:
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    env["PATH"] = os.pathsep.join([str(Path(interpreter).parent), env.get("PATH", os.defpath)])
    if paths := os.environ.get("PYTHONPATH"):
        env["PYTHONPATH"] = os.pathsep.join(
            str(Path(p).absolute()) for p in paths.split(os.pathsep) if p
        )
    # These are found through HOME, and candidates get a HOME of their own.
    env["PYTHONUSERBASE"] = site.getuserbase()
    if os.access(rustup := Path.home() / ".rustup", os.F_OK):
        env.setdefault("RUSTUP_HOME", str(rustup))
    return env


def _users_variables(task: Task) -> dict[str, str]:
    """Return the environment that a repository's commands are used to, less the secrets."""
    keys = {model.key_env for model in task.settings.models}
    return {"UV_NO_SYNC": "1"} | {
        name: value
        for name, value in os.environ.items()
        if not (name in keys or looks_secret(name, value) or _WITHHELD.fullmatch(name))
    }


def _requested_variables(sandbox: SandboxSettings) -> dict[str, str]:
    entries = [entry.partition("=") for entry in sandbox.env]
    return {
        name: value if given else os.environ[name]
        for name, given, value in entries
        if given or name in os.environ
    }


def _paths(root: Path, setting: str, entries: tuple[str, ...]) -> list[str]:
    paths = [(root / Path(entry).expanduser()).resolve() for entry in entries]
    for path in paths:
        if not path.exists():
            raise InputError(f"{setting} names {path}, which does not exist. Create or remove it.")
    return [str(path) for path in paths]


def _private_paths(given: Sequence[Path]) -> list[str]:
    store = store_location().removeprefix("sqlite:///")
    named = [*given, home(), os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")]
    named += [] if "://" in store else [store]  # a server's URL may hold a password
    paths = [Path(path).expanduser() for path in named if path]
    return [f"{path.absolute()}{ending}" for path in paths for ending in ("", "-wal", "-backups")]


def _setup(task: Task, scorer: Scorer, tiers: list[str], private: list[str]) -> Setup:
    evaluation, sandbox = task.settings.evaluation, task.settings.sandbox
    root = scorer.root.resolve()
    checkout = task.checkout
    manifest = checkout.manifest if checkout else Manifest()
    read = _paths(root, "sandbox.read", sandbox.read)
    _paths(root, "evaluation.pytest", evaluation.pytest)
    return Setup(
        root=str(root),
        script=str(scorer.script.parent.resolve() / scorer.script.name),
        import_paths=[str(path.resolve()) for path in scorer.import_paths],
        initial=task.files,
        tiers=tiers,
        private=[*private, *manifest.held_out_elsewhere],
        home=str(Path.home()),
        read=[*read, *manifest.outside],
        write=_paths(root, "sandbox.write", sandbox.write),
        network=sandbox.network,
        gpu=sandbox.gpu,
        timeout_s=evaluation.timeout,
        memory_mb=evaluation.memory_mb,
        processes=sandbox.processes,
        output_mb=sandbox.output_mb,
        file_mb=sandbox.file_mb,
        disk_mb=sandbox.disk_mb,
        preload=evaluation.preload or checkout is not None,
        forbidden=list(evaluation.forbidden_names),
        cascade=evaluation.cascade,
        thresholds=list(evaluation.thresholds or ()),
        pytest=list(evaluation.pytest),
        test_command=evaluation.test_command,
        junit=evaluation.junit,
        origin=str(checkout.root) if checkout else None,
        import_roots=list(checkout.imports) if checkout else [],
        in_place=list(dict.fromkeys([*manifest.in_place, *_linked(task, root, read)])),
        held_out=list(manifest.held_out),
        packages=toolchains.package_folders() if checkout else {},
        tool_settings=toolchains.settings_files() if checkout else {},
        builds=task.settings.repository.build is not None,
        first_build=_first_build(task) if checkout else [],
    )


def _linked(task: Task, snapshot: Path, read: list[str]) -> list[str]:
    """Return what the snapshot links to in the user's tree, and ``sandbox.read`` opens there."""
    if task.checkout is None:
        return []
    names = (os.path.relpath(path, task.checkout.root) for path in read)
    return [name for name in names if not name.startswith("..") and (snapshot / name).is_symlink()]


def _first_build(task: Task) -> list[str]:
    """In a compiled language, the tests and the benchmark may each build what they need."""
    given = task.settings.repository
    compiled = not all(map(is_interpreted, task.files))
    others = [given.test, given.benchmark] if compiled and not given.build else []
    return list(filter(None, [given.build, *others]))
