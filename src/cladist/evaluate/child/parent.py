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

from cladist.evaluate.child import imports
from cladist.evaluate.child.evaluator import LoadedEvaluator, Unusable
from cladist.evaluate.child.launcher import Launcher
from cladist.evaluate.child.messages import Setup
from cladist.evaluate.child.watchdog import BUILT, Watchdog
from cladist.sandbox import confinement, folders, frames, linux, processes
from cladist.sandbox.access import AllowedPaths, plan_access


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
        while not poll.poll():
            pass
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
    tier = next((tier for tier in setup.tiers if confinement.works(setup, tier, work)), None)
    frames.send(replies, {"tier": tier, "work": str(work)})
    if tier is None:
        return
    fork_server, far_end = processes.socket_pair()
    processes.fork(partial(_serve_forks, far_end, setup, tier))
    os.close(far_end)

    # Only now does anything that is hidden from candidates enter this process.
    os.environ.update(CLADIST_TASK=setup.root, CLADIST_PARAMS=json.dumps(frames.receive(orders)))
    (loading := work / "loading").mkdir()
    os.environ["TMPDIR"] = tempfile.tempdir = str(loading)
    try:
        evaluator = LoadedEvaluator(setup)
    except Unusable as error:
        frames.send(replies, {"error": str(error)})
        return
    frames.send(fork_server, evaluator.takes_path)
    if setup.preload:
        imports.warm_up(setup.initial if evaluator.takes_path else {})
    access = plan_access(setup, sees_task=True)
    (access.read if evaluator.takes_path else access.write).append(loading)
    frames.receive(fork_server)  # its imports must not run on a candidate's clock
    inherited = processes.open_descriptors() - {orders, replies, fork_server}
    gc.freeze()  # or each child's first collection would copy every page
    frames.send(replies, {"has_holdout": evaluator.has_holdout, "takes_path": evaluator.takes_path})
    _relay(
        orders,
        replies,
        partial(_start_watchdog, evaluator, tier, access, fork_server, inherited, work),
    )


def _serve_forks(parent: int, setup: Setup, tier: str) -> None:
    processes.close_others([parent])
    takes_path = frames.receive(parent)
    access = plan_access(setup, sees_task=takes_path and setup.has_suites)
    os.chdir("/")
    if setup.preload and not takes_path:
        imports.warm_up(setup.initial)
    gc.freeze()
    frames.send(parent, "warm")

    def launcher(slot: Path, link: int) -> None:
        os.close(parent)
        confinement.start(
            setup, tier, access, slot, "candidate", lambda it: Launcher(it, link).serve()
        )

    while True:
        slot, (link,) = processes.take_over(parent)
        processes.fork(partial(launcher, Path(slot), link))
        os.close(link)


def _start_watchdog(
    evaluator: LoadedEvaluator,
    tier: str,
    access: AllowedPaths,
    fork_server: int,
    inherited: set[int],
    work: Path,
    number: int,
) -> int:
    setup, slot = evaluator.setup, work / str(number)
    ours, link = processes.socket_pair()
    launcher, far_end = processes.socket_pair()
    processes.hand_over(fork_server, str(slot), [far_end])

    if setup.builds:
        (slot / BUILT).mkdir(parents=True)
        access = replace(access, write=[*access.write, slot / BUILT])

    def serve(own: confinement.Sandbox) -> None:
        Watchdog(own, evaluator, link, launcher, inherited).serve()

    def watchdog() -> None:
        processes.close_others({*inherited, link, launcher})
        confinement.start(setup, tier, access, slot, "evaluator", serve)

    processes.fork(watchdog)
    processes.close(link, launcher, far_end)
    return ours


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
