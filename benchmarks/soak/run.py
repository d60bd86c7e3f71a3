"""One long experiment through the real command, with everything going wrong along the way.

The first and the last quarter of the programs meet the night's accidents. The middle half runs in
one undisturbed process, where a leak would show. It needs Linux with user namespaces.
"""

import argparse
import json
import os
import resource
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from random import Random
from statistics import median

import machine
from audit import audit
from machine import Disk, Usage
from model import Model, faulty_model
from services import Services

TASK = Path(__file__).parent / "task"
CONCURRENCY = 4
WORKERS = 3
_PATIENCE_S = 120
_LONGER_THAN_A_CANDIDATE_S = 13
_WARM_UP_S = 5
_SAMPLE_S = 0.25
# What a median may gain. Descriptors, processes and files get the share of one evaluation.
_SLACK = Usage(engine_mb=5, sandbox_mb=5, descriptors=30, processes=2, temporary_files=3)


class Soak:
    """Runs ``ae``, harms it, and starts it again."""

    def __init__(
        self, folder: Path, home: Disk, temporary: Disk, model: Model, rng: Random, served: bool
    ) -> None:
        self.faults: list[str] = []
        self.harms: Counter[str] = Counter()
        self.starts = self.kills = 0
        self.task = shutil.copytree(TASK, folder / "task")
        self._services = Services(folder, model.url) if served else None
        self.store = self._services.store if served else str(home.folder / "cladist.db")
        self._out, self._err = folder / "stdout", folder / "stderr"
        self._home, self._temporary, self._model, self._rng = home, temporary, model, rng
        self._pid, self._code = 0, None

    def run(self, programs: int, harms: int) -> tuple[dict, list[Usage]]:
        """Return the summary, and the samples of the undisturbed stretch."""
        quarter = programs // 4
        ways = cycle(self._ways())
        model = [] if self._services else ["--model=openai:mock", "--base-url", self._model.url]
        self._start(
            *("run", str(self.task), "--name=soak", *model),
            *(f"--max-programs={programs}", f"--concurrency={CONCURRENCY}", f"--workers={WORKERS}"),
        )
        self._storm(ways, range(5, quarter), harms // 2)
        samples = self._calm(3 * quarter)
        self._storm(ways, range(3 * quarter, programs - 50), harms - harms // 2)
        self._until_programs(programs - 1)
        self._expect_exit("the end", 0)
        return json.loads(self._out.read_text()), samples

    def _ways(self) -> list[tuple[str, Callable[[], None]]]:
        goal, services = self.task / "goal.txt", self._services
        ways = [
            ("SIGKILL", self._kill),
            ("the evaluator's data is deleted", partial(self._spoil, goal.unlink)),
            ("the database is away", self._take_database_away),
            ("SIGHUP", self._hang_up),
            ("every process sleeps past the timeout", self._sleep),
            ("the evaluator's data changes", partial(self._spoil, lambda: goal.write_text("2"))),
            ("SIGKILL of a sandbox's process", self._kill_sandbox),
            ("full disk under TMPDIR", partial(self._fill, self._temporary)),
        ]
        if services:
            ways.append(("SIGTERM of the server", partial(services.restart_server, signal.SIGTERM)))
            return [*ways, ("SIGKILL of the server", self._kill_server)]
        ways.append(("full disk under the store", partial(self._fill, self._home)))
        return [*ways, ("SIGKILL, and again while starting", self._kill_twice)]

    def _storm(self, ways: Iterator[tuple[str, Callable[[], None]]], span: range, count: int):
        for at in sorted(self._rng.sample(span, count)):
            self._until_programs(max(at, self._model.programs + 5))
            if self._model.programs >= span.stop:  # the last harm took up the rest of the span
                return
            time.sleep(self._rng.uniform(0, 0.05))
            name, harm = next(ways)
            print(f"{self._model.programs:>7,} {name}", file=sys.stderr)
            self.harms[name] += 1
            harm()

    def _calm(self, until: int) -> list[Usage]:
        samples, engine = [], self._services.server.pid if self._services else self._pid
        began = time.monotonic() + _WARM_UP_S
        while self._model.programs < until:
            self._until_programs(self._model.programs + 1)
            samples.append(machine.usage(engine, self._temporary, time.monotonic() - began))
            time.sleep(_SAMPLE_S)
        return samples

    def _kill(self) -> None:
        self.kills += not self._services
        os.kill(self._pid, signal.SIGKILL)
        self._expect_exit("a kill", -signal.SIGKILL)
        self._resume()

    def _kill_server(self) -> None:
        self.kills += 1
        self._services.restart_server(signal.SIGKILL)

    def _hang_up(self) -> None:
        os.kill(self._pid, signal.SIGHUP)
        self._expect_exit("a hang-up", 130)
        self._resume()

    def _sleep(self) -> None:
        for how in (signal.SIGSTOP, signal.SIGCONT):
            os.kill(-1, how)  # all of this PID namespace but its first process
            time.sleep(_LONGER_THAN_A_CANDIDATE_S * (how is signal.SIGSTOP))

    def _spoil(self, accident: Callable[[], object]) -> None:
        accident()
        self._expect_exit("a change to the task", 1, "ae experiment resume soak")
        shutil.copy(TASK / "goal.txt", self.task)
        self._resume()

    def _take_database_away(self) -> None:
        if self._services:
            self._services.stop_postgres()
            time.sleep(3)
            self._services.start_postgres()
            return
        with closing(sqlite3.connect(self.store, timeout=_PATIENCE_S)) as other:
            other.execute("BEGIN IMMEDIATE")
            time.sleep(3)

    def _own(self, pids: list[int]) -> list[int]:
        return [pid for pid in pids if not (self._services and self._services.owns(pid))]

    def _kill_twice(self) -> None:
        self._kill()
        time.sleep(self._rng.uniform(0, 4))
        self._kill()

    def _kill_sandbox(self) -> None:
        """Kill one of the processes that supervise candidates. The run must go on by itself."""

        def lasting() -> list[int]:
            return [*set(self._own(machine.older_than(_LONGER_THAN_A_CANDIDATE_S))) - {self._pid}]

        self._wait(
            "the sandbox to come of age", lambda: self._has_ended() or len(lasting()) > 3 * WORKERS
        )
        if self._has_ended():
            print("        The run ended before that could be done.", file=sys.stderr)
            return
        with suppress(ProcessLookupError):
            os.kill(self._rng.choice(lasting()), signal.SIGKILL)

    def _fill(self, disk: Disk) -> None:
        def is_stuck() -> bool:
            disk.fill()
            return self._has_ended() or "A paid reply waits" in self._last_words()

        self._wait("a pause on a full disk", is_stuck)
        if not self._has_ended():  # it holds a reply that it cannot even put aside
            disk.free()
            before = self._model.programs + 2 * CONCURRENCY
            self._wait(
                "room to be used", lambda: self._has_ended() or self._model.programs > before
            )
            if not self._has_ended() or self._code == 0:
                return
        self._expect_exit("a full disk", 1, "ae experiment resume soak")
        if disk is self._home:  # with a full TMPDIR, Python would turn to the real /tmp
            disk.fill()
            self._resume()
            self._expect_exit("a resume on a full disk", 1, "space")
        disk.free()
        self._resume()

    def _resume(self) -> None:
        self._start("experiment", "resume", "soak")

    def _start(self, *arguments: str) -> None:
        kept = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        folders = {"CLADIST_HOME": str(self._home.folder), "TMPDIR": str(self._temporary.folder)}
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        self._pid = os.posix_spawn(
            sys.executable,
            [sys.executable, "-m", "cladist", *arguments, "--json"],
            kept | folders | ({"CLADIST_SERVER": self._services.url} if self._services else {}),
            file_actions=[
                (os.POSIX_SPAWN_OPEN, fd, path, flags, 0o600)
                for fd, path in ((1, self._out), (2, self._err))
            ],
        )
        self._code = None
        self.starts += 1

    def _has_ended(self) -> bool:
        self._code = machine.reap().get(self._pid, self._code)
        return self._code is not None

    def _until_programs(self, count: int) -> None:
        while (before := self._model.programs) < count:
            self._wait("a program", lambda: self._has_ended() or self._model.programs > before)
            if self._code is not None:
                if self._code == 0:
                    return
                raise SystemExit(f"It ended by itself, with {self._code}:\n{self._last_words()}")

    def _expect_exit(self, after: str, code: int, words: str = "") -> None:
        self._wait(f"the exit after {after}", self._has_ended)
        said = self._last_words()
        if self._code != code or words not in said or "Traceback" in said:
            self._fault(f"After {after}, it exited with {self._code}:\n{said}")
        self._wait(
            f"its processes to end after {after}",
            lambda: self._has_ended() and not self._own(machine.processes()),
        )
        if left := self._temporary.entries():
            self._fault(f"After {after}, {left} temporary files are left.")

    def _fault(self, text: str) -> None:
        print(text, file=sys.stderr)
        self.faults.append(text)

    def _wait(self, what: str, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while not condition():
            if time.monotonic() > deadline:
                raise SystemExit(f"Waited in vain for {what}:\n{self._last_words()}")
            time.sleep(0.02)

    def _last_words(self) -> str:
        return self._err.read_text()[-1500:] + self._out.read_text()


def growth(samples: list[Usage]) -> Iterator[str]:
    """Print the medians of the second and the last fifth, and yield what has grown."""
    fifth = len(samples) // 5
    for name, slack in _SLACK._asdict().items():
        early, late = (
            median(getattr(sample, name) for sample in part)
            for part in (samples[fifth : 2 * fifth], samples[-fifth:])
        )
        print(f"{name:<16} {early:8.1f} -> {late:8.1f}")
        if late > early + slack:
            yield f"{name} grew from {early:.1f} to {late:.1f}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=8_000)
    parser.add_argument("--harms", type=int, default=20, help="in all")
    parser.add_argument("--served", action="store_true", help="through a server on PostgreSQL")
    parser.add_argument("--construction", action="store_true", help="the result is an object")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    machine.enter()
    started = time.monotonic()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="soak-")))
        home = stack.enter_context(closing(Disk(folder / "home", 32 + options.programs // 150)))
        temporary = stack.enter_context(closing(Disk(folder / "tmp", 32)))
        model = stack.enter_context(faulty_model(options.seed))
        soak = Soak(folder, home, temporary, model, Random(options.seed), options.served)
        if options.construction:
            with (soak.task / "evaluator.py").open("a") as evaluator:
                evaluator.write(TASK.with_name("construction.py").read_text())
        summary, samples = soak.run(options.programs, options.harms)
        may_lose = CONCURRENCY * soak.kills
        wrong = audit(soak.store, summary, model.sent, options.programs, may_lose)
        faults = [*soak.faults, *wrong, *growth(samples)]
    shown = ("sandbox", "programs", "failed", "rejected", "trials", "model_calls")
    print(", ".join(f"{name} {summary[name]}" for name in shown))
    print(f"replies lost in flight: {len(model.sent) - summary['model_calls']}")
    print(f"model errors: {dict(model.errors)}\nharms: {dict(soak.harms)}, starts: {soak.starts}")
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"{time.monotonic() - started:.0f} s, and {cpu_s:.0f} s of CPU")
    if faults:
        raise SystemExit("\n".join([f"{len(faults)} faults:", *faults[:30]]))
    print("The soak ended clean.")


if __name__ == "__main__":
    main()
