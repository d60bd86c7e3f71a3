"""The command that runs the warm parent in a Docker or Podman container."""

import csv
import io
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from cladist.core.errors import InputError
from cladist.core.settings.evaluation import SandboxSettings
from cladist.evaluate.child.messages import Setup
from cladist.sandbox.access import PACKAGE


def container_command(
    sandbox: SandboxSettings, setup: Setup, variables: Iterable[str], inside: list[str]
) -> list[str]:
    """Return the engine's command line. Variables go by name, to keep their values out of it."""
    if sandbox.image is None:
        raise InputError('The container sandbox needs sandbox.image, such as "python:3.12".')
    names = [sandbox.engine] if sandbox.engine else ["docker", "podman"]
    engine = next(filter(None, map(shutil.which, names)), None)
    if engine is None:
        raise InputError(f"The container sandbox needs {' or '.join(names)}, which was not found.")
    podman = "podman" in Path(engine).name

    options = ["--rm", "--interactive", "--read-only", "--tmpfs=/tmp:rw,exec,mode=1777"]
    options += ["--cap-drop=ALL", "--security-opt=no-new-privileges", "--log-driver=none"]
    options.append(f"--user={os.getuid()}:{os.getgid()}")
    if podman:  # it looks for its detach keys in any input, and SELinux would close the mounts
        options += ["--detach-keys=", "--security-opt=label=disable"]
        options += ["--userns=keep-id"] if os.getuid() else []
    if not setup.network:
        options.append("--network=none")
    if setup.gpu:
        options.append("--device=nvidia.com/gpu=all" if podman else "--gpus=all")
    installed = [*setup.packages.values(), *(f"{setup.origin}/{it}" for it in setup.in_place)]
    readable = [str(PACKAGE), setup.root, str(Path(setup.script).parent), *setup.import_paths]
    mounts = dict.fromkeys([*readable, *setup.read, *installed], False) | dict.fromkeys(
        setup.write, True
    )
    options += [_mount(path, writable) for path, writable in mounts.items()]
    options += [f"--env={name}" for name in variables]
    return [engine, "run", *options, f"--entrypoint={inside[0]}", "--", sandbox.image, *inside[1:]]


def _mount(path: str, writable: bool) -> str:
    fields = ["type=bind", f"source={path}", f"target={path}", *([] if writable else ["readonly"])]
    row = io.StringIO()
    csv.writer(row, lineterminator="").writerow(fields)
    return f"--mount={row.getvalue()}"
