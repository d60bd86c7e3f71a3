"""Which files a confined process may read and write."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cladist.sandbox.policy import Policy

PACKAGE = Path(__file__).resolve().parents[1]

_SYSTEM = """bin sbin lib lib32 lib64 usr nix/store gnu/store snap sys/devices/system
    sys/fs/cgroup sys/kernel/mm dev/random dev/urandom opt/homebrew opt/local opt/rh
    home/linuxbrew/.linuxbrew System/Library System/Cryptexes System/Volumes/Preboot
    Library/Apple Library/Developer Library/Frameworks Library/Java Applications/Xcode*.app
    private/var/db/dyld private/var/db/timezone private/var/select"""
# The rest of /etc holds secrets that root could read.
_ETC = """alternatives ld.so.* ld-musl* passwd group nsswitch.conf hosts host.conf resolv.conf
    gai.conf services localtime timezone locale.alias os-release debian_version
    mime.types ssl/certs ssl/cert.pem ssl/openssl.cnf pki/ca-trust pki/tls/certs crypto-policies
    fonts java* maven gradle groovy ld.so.conf.d magic terminfo shells protocols
    python* perl R clang matplotlibrc OpenCL"""
_DEVICES = "null zero full"
_GPU_DEVICES = "nvidia* dri kfd dxg accel*"
_BESIDE_BIN = "lib lib64 libexec include share conf targets nvvm pkg pyvenv.cfg boot go"
_BESIDE_SHIMS = "versions installs libexec plugins pyenv.d version"
TOOLCHAIN_VARIABLES = ("RUSTUP_HOME", "JAVA_HOME", "GOROOT", "CUDA_HOME", "CONDA_PREFIX")
_SEARCH_PATHS = ("LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH", "PKG_CONFIG_PATH", "CPATH", "LIBRARY_PATH")


@dataclass(frozen=True)
class AllowedPaths:
    read: list[Path]
    listed: list[Path]
    """Folders that hold something private: their names can be listed, as imports need."""
    write: list[Path]
    private: list[Path] = field(default_factory=list)
    """What stays closed inside the open folders."""


def plan_access(policy: Policy, *, sees_task: bool) -> AllowedPaths:
    """Return what is open to the evaluator, or else to a candidate that is kept from it."""
    home = Path(policy.home).resolve()
    task = _existing([policy.root, Path(policy.script).parent, *policy.import_paths])
    private = _existing([*policy.private, home, *home.glob(".*")])
    tools = {path for path in _existing(_tools(home)) if not home.is_relative_to(path)}
    wanted = tools - task
    if policy.origin:  # the user's own tree has ignored and held-out files
        origin = Path(policy.origin)
        in_place = _existing(origin / name for name in policy.in_place)
        wanted = {path for path in wanted if not path.is_relative_to(origin)} | in_place
        wanted |= _existing([PACKAGE / "evaluate", PACKAGE / "sandbox"])
        private.add(origin)
    wanted |= _existing(policy.packages.values())
    if sees_task:
        links = (entry for entry in Path(policy.root).iterdir() if entry.is_symlink())
        wanted |= task | _existing([PACKAGE, *links])
    else:
        copies = [Path(policy.script).with_name("__pycache__"), *(f / ".git" for f in tools | task)]
        private |= task | _existing([policy.script, *copies, PACKAGE / "problems"])
    secrets = (
        file for folder in wanted | task for file in folder.glob(".env*") if is_env_file(file.name)
    )
    private |= {file for file in _existing(secrets) if file.is_file()}
    wanted |= _existing([*policy.read, *(["/sys"] if policy.gpu else [])])

    devices = _matches(Path("/dev"), f"{_DEVICES} {_GPU_DEVICES if policy.gpu else ''}")
    access = AllowedPaths([], [], [*devices, *_existing(policy.write)])
    access.private.extend({*private, *map(Path, policy.private)})
    for path in wanted:
        if str(path) not in policy.private:
            grant(path, private, access)
    return access


def is_env_file(name: str) -> bool:
    """Tell whether it is a file of variables that may hold keys, and no mere pattern for one."""
    return name.startswith(".env") and not name.endswith((".example", ".sample", ".template"))


def grant(path: Path, private: Collection[Path], access: AllowedPaths) -> None:
    """Open a path, around whatever is private inside it."""
    inside = [hidden for hidden in private if str(hidden).startswith(f"{path}/".replace("//", "/"))]
    if not inside:
        access.read.append(path)
        return
    access.listed.append(path)
    with suppress(PermissionError):
        for entry in path.iterdir():
            if entry not in inside and not entry.is_symlink():
                grant(entry, inside, access)


def _tools(home: Path) -> Iterator[Path | str]:
    """Yield the system's files, the interpreter's, and those of the programs on the PATH."""
    yield from _matches(Path("/"), _SYSTEM)
    yield from _matches(Path("/etc"), _ETC)
    yield from (sys.prefix, sys.base_prefix, *sys.path, *_editable_packages())
    yield from (os.environ.get(name, "") for name in TOOLCHAIN_VARIABLES)
    for name in _SEARCH_PATHS:
        yield from os.environ.get(name, "").split(os.pathsep)
    if conda := os.environ.get("CONDA_EXE"):
        yield from _matches(Path(conda).parents[1], f"bin condabin envs conda-meta {_BESIDE_BIN}")
    for folder in _existing(os.environ.get("PATH", "").split(os.pathsep)):
        yield folder
        if folder.name == "shims":
            yield from _matches(folder.parent, f"bin {_BESIDE_SHIMS}")
        elif folder.name == "bin" and folder.parent not in (home, home / ".local"):
            yield from _matches(folder.parent, f"{_BESIDE_BIN} conda-meta *-conda-*")
            if os.access(folder.parent / "conda-meta", os.R_OK):
                yield from _linked_from(folder)


def _linked_from(programs: Path) -> Iterator[Path]:
    """Yield the folders of an environment that its programs lead into, as Go's and Java's do."""
    prefix = programs.parent
    for target in (path.resolve() for path in programs.iterdir() if path.is_symlink()):
        if prefix in target.parents:
            yield prefix / target.relative_to(prefix).parts[0]


def _editable_packages() -> Iterator[str]:
    """Yield the folders that setuptools' editable installs map outside ``sys.path``."""
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            yield from getattr(module, "MAPPING", {}).values()


def _matches(folder: Path, patterns: str) -> Iterator[Path]:
    for pattern in patterns.split():
        yield from folder.glob(pattern) if "*" in pattern else [folder / pattern]


def _existing(paths: Iterable[Path | str]) -> set[Path]:
    there = (Path(path) for path in paths if os.access(path, os.F_OK))
    return {path.resolve() for path in there if path.is_absolute()}
