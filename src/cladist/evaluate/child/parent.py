"""The reaper, the warm parent and the fork server."""

from __future__ import annotations

import gc
import json
import os
import select
import signal
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import cast

from cladist.evaluate.child import imports, shell
from cladist.evaluate.child.evaluator import LoadedEvaluator, Unusable
from cladist.evaluate.child.launcher import Launcher
from cladist.evaluate.child.messages import Setup
from cladist.evaluate.child.watchdog import Watchdog
from cladist.sandbox import confinement, folders, frames, linux, processes
from cladist.sandbox.access import plan_access
from cladist.sandbox.mounts import Overlay, plan_overlays


def main() -> None:
    """Start the warm parent, and clean up when it or the harness has gone."""
    orders, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    cast(TextIOWrapper, sys.stdout).reconfigure(line_buffering=True)  # a crash loses no line
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "linux":
        linux.adopt_orphans()
    exits = processes.watch_exits()
    work = Path(tempfile.mkdtemp(prefix="cladist-")).resolve()
    try:
        parent = processes.fork(partial(_warm_parent, orders, replies, work))
        signal.signal(signal.SIGTERM, lambda *_: None)  # wakes the poll below
        poll = select.poll()
        poll.register(orders, select.POLLHUP)
        poll.register(exits, select.POLLIN)
        while orders not in dict(poll.poll()):
            # A child that is merely stopped or continued sends SIGCHLD too.
            if signal.SIGTERM in os.read(exits, 4096) or processes.reap():
                break
        processes.kill_group(parent)
        processes.sweep()
    finally:
        folders.remove(work)
    os._exit(0)


def _warm_parent(orders: int, replies: int, work: Path) -> None:
    processes.unwatch_exits()
    processes.close_others([orders, replies])
    setup = Setup(**frames.receive(orders))
    setup = replace(setup, private=[*setup.private, str(work)])
    os.chdir(setup.root)
    imports.spare_from_bytecode(Path(setup.root))
    tier, overlaid = _choose_tier(setup, work)
    frames.send(replies, {"tier": tier, "work": str(work)})
    if tier is None:
        return
    if setup.shell:
        frames.receive(orders)
        frames.send(replies, {"has_holdout": False, "takes_path": False})
        _relay(orders, replies, partial(shell.start, setup, tier, overlaid, work))
    fork_server, far_end = processes.socket_pair()
    if not setup.origin:
        processes.fork(partial(_serve_forks, far_end, setup, tier))
    os.close(far_end)

    # Only now does anything that is hidden from candidates enter this process.
    os.environ.update(CLADIST_TASK=setup.root, CLADIST_PARAMS=json.dumps(frames.receive(orders)))
    (loading := work / "loading").mkdir()
    (caches := work / "caches").mkdir()
    os.environ["TMPDIR"] = tempfile.tempdir = str(loading)
    if not setup.origin:  # Numba chooses its folder as a function is defined
        os.environ["NUMBA_CACHE_DIR"] = str(caches)
    try:
        # A repository's scorer has no folder of its own: the snapshot is closed to it.
        evaluator = LoadedEvaluator(replace(setup, root="/") if setup.origin else setup)
    except Unusable as error:
        frames.send(replies, {"error": str(error)})
        return
    forkable = True
    if not setup.origin:
        frames.send(fork_server, evaluator.takes_path)
        if setup.preload:
            imports.warm_up(setup.initial if evaluator.takes_path else {})
        forkable = frames.receive(fork_server)  # its imports must not run on a candidate's clock
    access = plan_access(setup, sees_task=not setup.origin)
    (access.read if evaluator.takes_path else access.write).append(loading)
    overlays = plan_overlays(setup, access, work) if overlaid else []
    if setup.preload and any(caches.iterdir()):
        if not evaluator.takes_path:
            access.write.append(caches)
        elif overlaid:  # candidates run there too, and must not leave code for each other
            overlays.append(Overlay(caches, caches))
        else:
            forkable = False
    if setup.preload and (not forkable or processes.has_native_threads()):
        frames.send(replies, {"unforkable": True})
        return
    inherited = processes.open_descriptors() - {orders, replies, fork_server}
    gc.freeze()  # or each child's first collection would copy every page
    frames.send(replies, {"has_holdout": evaluator.has_holdout, "takes_path": evaluator.takes_path})

    def start_watchdog(number: int) -> int:
        slot = work / str(number)
        ours, link = processes.socket_pair()
        launcher, far_end = processes.socket_pair()
        if not setup.origin:
            processes.hand_over(fork_server, str(slot), [far_end])

        def serve(sandbox: confinement.Sandbox) -> None:
            Watchdog(sandbox, evaluator, link, launcher, inherited).serve()

        def watchdog() -> None:
            processes.close_others({*inherited, link, launcher})
            confinement.start(setup, tier, access, slot / "evaluator", serve, overlays)

        processes.fork(watchdog)
        processes.close(link, launcher, far_end)
        return ours

    _relay(orders, replies, start_watchdog)


def _choose_tier(setup: Setup, work: Path) -> tuple[str | None, bool]:
    """Return the best tier that works, and whether it has overlays, which some disks refuse."""
    for tier in setup.tiers:
        for overlaid in (True, False) if tier == "full" else (False,):
            if confinement.works(setup, tier, work, with_overlay=overlaid):
                return tier, overlaid
    return None, False


def _serve_forks(parent: int, setup: Setup, tier: str) -> None:
    processes.close_others([parent])
    takes_path = frames.receive(parent)
    access = plan_access(setup, sees_task=takes_path and setup.has_suites)
    os.chdir("/")
    if setup.preload and not takes_path:
        imports.warm_up(setup.initial)
    gc.freeze()
    frames.send(parent, not processes.has_native_threads())

    def launcher(slot: Path, link: int) -> None:
        os.close(parent)
        confinement.start(
            setup, tier, access, slot / "candidate", lambda it: Launcher(it, link).serve()
        )

    while True:
        slot, (link,) = processes.take_over(parent)
        processes.fork(partial(launcher, Path(slot), link))
        os.close(link)


def _relay(orders: int, replies: int, start_watchdog: Callable[[int], int]) -> None:
    """Pass frames between the harness and the watchdogs, until any of them has gone."""
    watchdogs: dict[int, int] = {}
    while True:
        for fd in processes.ready([orders, *watchdogs.values()]):
            if fd == orders:
                number = frames.receive(orders)
                if number not in watchdogs:
                    watchdogs[number] = start_watchdog(number)
                frames.write(watchdogs[number], frames.read(orders))
            else:
                number = next(number for number, link in watchdogs.items() if link == fd)
                frames.write(replies, frames.encode(number) + frames.read(fd))
