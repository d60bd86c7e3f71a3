"""Serves a workspace to the harness, in processes that have never read the evaluator."""

from __future__ import annotations

from pathlib import Path

from cladist.evaluate.child.messages import Setup
from cladist.sandbox import confinement, frames, processes
from cladist.sandbox.access import plan_access
from cladist.sandbox.mounts import plan_overlays
from cladist.sandbox.workspace import Workspace


def start(setup: Setup, tier: str, overlaid: bool, work: Path, number: int) -> int:
    """Return a socket that takes the name and the arguments of a method of ``Workspace``."""
    ours, link = processes.socket_pair()

    def serve(sandbox: confinement.Sandbox) -> None:
        workspace = Workspace(sandbox)
        while True:
            method, arguments = frames.receive(link)
            try:
                reply = {"value": getattr(workspace, method)(**arguments)}
            except (OSError, ValueError) as error:
                reply = {"error": str(error).replace(f"{workspace.folder}/", "")}
            frames.send(link, reply)

    def own() -> None:
        processes.close_others({link})
        access = plan_access(setup, sees_task=False)
        overlays = plan_overlays(setup, access, work) if overlaid and setup.origin else []
        confinement.start(setup, tier, access, work / str(number) / "shell", serve, overlays)

    processes.fork(own)
    processes.close(link)
    return ours
