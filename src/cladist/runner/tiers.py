"""The one-time step that brings a machine the ``full`` tier."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from cladist.core.task import Task

_GAIN = "The full tier adds a loopback, terminals, /tmp and the project at its own path."
_SWITCHES = {
    "kernel.unprivileged_userns_clone": "1",
    "user.max_user_namespaces": "15000",
}


def step_to_full_tier(task: Task, tier: str, machine: Path = Path("/")) -> str | None:
    """Return what to do, if the tier is a lesser one that nobody asked for."""
    asked = os.environ.get("CLADIST_SANDBOX", "").strip().lower() or task.settings.sandbox.tier
    if tier != "base" or asked != "auto":
        return None

    def setting(name: str) -> str:
        with suppress(OSError):
            return (machine / "proc/sys" / name.replace(".", "/")).read_text().strip()
        return ""

    if (machine / ".dockerenv").exists() or (machine / "run/.containerenv").exists():
        return (
            f"{_GAIN} Start this container with --security-opt seccomp=unconfined --security-opt "
            "apparmor=unconfined --security-opt systempaths=unconfined, which loosens the "
            "container's own confinement, and with TMPDIR on a volume."
        )
    if setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
        python = Path(task.settings.evaluation.python or sys.executable).resolve()
        profile = f'abi <abi/4.0>, profile cladist "{python}" flags=(unconfined) {{ userns, }}'
        return (
            f"{_GAIN} To let this Python make user namespaces, run once:\n"
            f"echo '{profile}' | sudo tee /etc/apparmor.d/cladist && "
            "sudo apparmor_parser -r /etc/apparmor.d/cladist"
        )
    for name, value in _SWITCHES.items():
        if setting(name) == "0":
            return (
                f"{_GAIN} To allow user namespaces, run once:\n"
                f"echo {name}={value} | sudo tee /etc/sysctl.d/60-cladist.conf && "
                "sudo sysctl --system"
            )
    return f"{_GAIN} It needs user namespaces. CLADIST_SANDBOX=full shows how they are refused."
