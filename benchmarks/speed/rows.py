"""What is measured. Each row runs its tools back to back, and yields lines of the table."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from meter import Reading, measure
from mock_model import mock_model
from tools import AE, Result, Work, race, tune, write_task

_PROGRAMS = {
    "OpenEvolve": "openevolve-run",
    "SkyDiscover": "skydiscover-run",
    "ShinkaEvolve": "shinka_run",
}
_LONG_RUN = Path(__file__).resolve().with_name("long_run.py")
_AGENT_RUN = _LONG_RUN.with_name("agent_run.py")
_HELP_REPEATS = 11
_CPUS_PER_NODE = 2


@dataclass(frozen=True)
class Line:
    """Our figure over another, which should be at most the target, or at least the ``floor``."""

    work: str
    unit: str
    ours: float
    other: str
    theirs: float | None
    target: float
    floor: bool = False

    def __str__(self) -> str:
        start = f"{self.work} | {_shown(self.ours)} {self.unit}"
        target = f"{'at least' if self.floor else 'at most'} {self.target:.3g}"
        if self.theirs is None:
            return f"{start} | {self.other} is not installed | | {target}"
        ratio = self.ours / self.theirs
        met = ratio >= self.target if self.floor else 0 < ratio <= self.target
        compared = f"{self.other}: {_shown(self.theirs)} {self.unit}"
        return f"{start} | {compared} | {ratio:.3g} | {target}: {'met' if met else 'missed'}"


def _shown(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Bench:
    peers: Path | None
    release: Path | None
    scale: float

    def count(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def find(self, peer: str) -> Path | None:
        found = [*self.peers.glob(f"*/bin/{_PROGRAMS[peer]}")] if self.peers else []
        return next(map(Path, filter(None, [*found, shutil.which(_PROGRAMS[peer])])), None)

    def race(self, peer: str, work: Work) -> Result | None:
        program = self.find(peer)
        return program and race(program, work)


def isolated(bench: Bench) -> Iterator[Line]:
    work = Work(bench.count(1000), "with_scipy")
    ours = race(AE, work)
    theirs = bench.race("ShinkaEvolve", replace(work, candidates=max(20, bench.count(60))))
    ours_ms, theirs_ms = (it and it.reading.steady(work.in_flight).cpu_ms for it in (ours, theirs))
    what = "An isolated evaluation that imports SciPy, CPU per candidate after start-up"
    yield Line(what, "ms", ours_ms, "ShinkaEvolve", theirs_ms, 1 / 30)


def candidate(bench: Bench) -> Iterator[Line]:
    work = Work(bench.count(3000), "with_scipy")
    ours, forking = race(AE, work), bench.race("OpenEvolve", work)
    serial = bench.race("SkyDiscover", work)
    what = f"{work.candidates:,} candidates, CPU per candidate"
    yield Line(what, "ms", ours.cpu_ms, "OpenEvolve", forking and forking.cpu_ms, 1 / 2)
    what = "The same, the engine's process alone"
    yield Line(what, "ms", ours.own_cpu_ms, "SkyDiscover", serial and serial.cpu_ms, 1)
    what = "The same, disk per candidate"
    yield Line(what, "KB", ours.disk_kb, "OpenEvolve", forking and forking.disk_kb, 1 / 5)


def prompts(bench: Bench) -> Iterator[Line]:
    work = Work(bench.count(200))
    ours, theirs = race(AE, work), bench.race("OpenEvolve", work)
    what = "A prompt's part that no earlier prompt's prefix covers"
    uncached = theirs and theirs.uncached_chars
    yield Line(what, "characters", ours.uncached_chars, "OpenEvolve", uncached, 1 / 2)


def in_flight(bench: Bench) -> Iterator[Line]:
    work = Work(max(1000, bench.count(3000)), in_flight=128, latency_s=2.0)
    ours = race(AE, work).reading
    theirs = bench.race("OpenEvolve", replace(work, candidates=max(300, bench.count(500))))
    rate, ideal = ours.steady(work.in_flight).per_s, work.in_flight / work.latency_s
    yield Line("128 calls in flight, 2 s each", "a second", rate, "Ideal", ideal, 0.95, floor=True)
    memory = theirs and theirs.reading.pss_mb
    yield Line("The same, peak memory (PSS)", "MB", ours.pss_mb, "OpenEvolve", memory, 1 / 10)


def tuning(bench: Bench) -> Iterator[Line]:
    def per_s(program: Path) -> float:
        """A short run's time is taken off, which leaves out the start and the verdict."""
        (few, short), (many, long) = tune(program, 30), tune(program, 30 + bench.count(3000))
        return (many - few) / (long.wall_s - short.wall_s)

    ours, theirs = per_s(AE), bench.release and per_s(bench.release)
    yield Line("Tuning trials", "a second", ours, "The release", theirs, 5, floor=True)


def agent(bench: Bench) -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [sys.executable, _AGENT_RUN, write_task(folder, "trivial"), bench.count(1000)]
        measure(command, folder, {"CLADIST_HOME": str(folder / "out")})
        ours, bare = map(float, (folder / "stdout.log").read_text().split())
    yield Line("An agent's `run` of `true`", "ms", ours, "A bare subprocess", bare, 3)


def start_up(bench: Bench) -> Iterator[Line]:
    programs = list(filter(None, [AE, bench.find("OpenEvolve")]))
    with tempfile.TemporaryDirectory() as folder:
        rounds = [
            [1000 * measure([program, "--help"], Path(folder)).cpu_s for program in programs]
            for _ in range(_HELP_REPEATS)
        ]
    ours, theirs, *_ = *map(median, zip(*rounds, strict=True)), None
    yield Line("`--help`, CPU", "ms", ours, "OpenEvolve", theirs, 1 / 4)


def long_run(bench: Bench) -> Iterator[Line]:
    programs = bench.count(100_000)
    with tempfile.TemporaryDirectory() as name, mock_model(replies=2 * programs) as model:
        folder = Path(name)
        task = write_task(folder, "trivial")

        def run(home: str, *command: object) -> Reading:
            return measure(command, folder, {"CLADIST_HOME": str(folder / home)})

        def printed() -> tuple[int, float]:
            count, cpu_ms = (folder / "stdout.log").read_text().split()
            return int(count), float(cpu_ms)

        whole = run("long", sys.executable, _LONG_RUN, task, programs)
        programs, late_ms = printed()
        run("short", sys.executable, _LONG_RUN, task, min(2000, programs // 4))
        few, early_ms = printed()
        resume = [AE, "experiment", "resume", "long", f"--base-url={model.url}"]
        resumed = run("long", *resume, f"--max-programs={programs + 1}")
        started = run("short", *resume, f"--max-programs={few + 1}")
        listed = run("long", AE, "results", "best", "long", "--json")
    what = f"The engine at {programs:,} programs, CPU per candidate"
    yield Line(what, "ms", late_ms, f"At {few:,}", early_ms, 1.2)
    yield Line("The same, peak memory (PSS)", "MB", whole.pss_mb, "Limit", 500, 1)
    yield Line("Resuming that run, CPU", "s", resumed.cpu_s, "The run", whole.cpu_s, 0.005)
    replay_ms = 1000 * (resumed.cpu_s - started.cpu_s) / (programs - few)
    what = "The same for each program, without the start"
    yield Line(what, "ms", replay_ms, "The run", 1000 * whole.cpu_s / programs, 0.005)
    yield Line("Listing its best, CPU", "s", listed.cpu_s, "The run", whole.cpu_s, 0.01)


def ray_nodes(bench: Bench) -> Iterator[Line]:
    from ray.cluster_utils import Cluster

    cluster, rates = Cluster(enable_token_auth=False), []
    local = {"node_ip_address": "127.0.0.1", "include_dashboard": False}
    cluster.add_node(num_cpus=0, **local)
    try:
        for nodes in (1, 3):
            while len(cluster.worker_nodes) < nodes:
                cluster.add_node(num_cpus=_CPUS_PER_NODE, **local)
            candidates = nodes * max(60, bench.count(100))
            work = Work(candidates, "waiting", flags=[f"--ray={cluster.address}"])
            backlog = work.in_flight + 2 * nodes * _CPUS_PER_NODE
            rates.append(race(AE, work).reading.steady(backlog).per_s)
    finally:
        cluster.shutdown()
    what = "Three Ray nodes, with an evaluator that waits 0.5 s"
    yield Line(what, "a second", rates[1], "Three times one node", 3 * rates[0], 0.85, floor=True)


ROWS: dict[str, Callable[[Bench], Iterator[Line]]] = {
    "candidate": candidate,
    "in-flight": in_flight,
    "tuning": tuning,
    "long-run": long_run,
    "agent": agent,
    "isolated": isolated,
    "prompts": prompts,
    "start-up": start_up,
    "ray": ray_nodes,
}
