"""Joining a Ray cluster, and what fits on it."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from unittest.mock import patch
from urllib.parse import urlsplit

import ray

from cladist.core.errors import InputError
from cladist.core.settings import Settings
from cladist.sandbox.policy import MB

_CONNECT_S = 10
_FORMS = "Give HOST:PORT, ray://HOST:PORT, or auto for the cluster that this machine is part of."


@asynccontextmanager
async def joined(address: str) -> AsyncIterator[None]:
    """Connect to a running cluster, unless this process has done so. Never start one."""
    if ray.is_initialized():
        yield
        return
    with (
        # Ray prints the cluster's faults on stdout, where --json allows nothing, and has no switch.
        patch("ray._private.worker.print_to_stdstream", lambda *_, **__: None, create=True),
        # Under `uv run`, Ray would send the working folder, keys included, to every node.
        patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False, create=True),
    ):
        await asyncio.to_thread(_join, address)
        try:
            yield
        finally:
            ray.shutdown()


def _join(address: str) -> None:
    try:
        if address != "auto":
            _knock(address)
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join Ray at {address}: {error}\n{_FORMS}") from None


def _knock(address: str) -> None:
    """Fail at once on a wrong address, which Ray would try for minutes."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if not (parts.hostname and parts.port):
        raise ValueError("that is not an address")
    socket.create_connection((parts.hostname, parts.port), _CONNECT_S).close()


def needs(settings: Settings) -> dict[str, float]:
    """Return what one evaluation reserves, by Ray's names for it."""
    wanted = settings.ray
    gpus = settings.sandbox.gpu if wanted.gpus is None else wanted.gpus
    return {"CPU": wanted.cpus, "GPU": float(gpus), "memory": (wanted.memory_mb or 0) * MB}


def room(each: Mapping[str, float], nodes: Iterable[Mapping[str, float]]) -> int:
    """Return how many evaluations fit on nodes with these resources."""
    return sum(
        min(_fit(name, amount, node.get(name, 0)) for name, amount in each.items() if amount)
        for node in nodes
    )


def _fit(name: str, amount: float, total: float) -> int:
    if name == "GPU" and amount < 1:  # Ray never makes one share from the remains of two devices
        return int(total) * int(round(1 / amount, 6))
    return int(round(total / amount, 6))


def workers_on_cluster(settings: Settings) -> int:
    each = needs(settings)
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    found = room(each, (node["Resources"] for node in nodes if node["Alive"]))
    if not found:
        raise InputError(
            f"No Ray node has {each['CPU']:g} CPUs, {each['GPU']:g} GPUs and "
            f"{each['memory'] / MB:g} MB for one evaluation. Lower ray.cpus, ray.gpus or "
            "ray.memory_mb. If the cluster adds nodes on demand, give --workers N."
        )
    return found
