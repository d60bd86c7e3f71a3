"""Load a server, kill it three times, and check that every count is exact.

    python benchmarks/server_load.py [--store postgresql://...] [--servers 2]

The model-free search proposes, and the clients score at once, so all the time is the server's.
"""

import argparse
import json
import os
import random
import secrets
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection, HTTPException
from itertools import pairwise

from cladist.core.cores import usable_cores

SEED = (
    "# EVOLVE-BLOCK-START\ndef f(x):\n    return 0.5 * x * x + 0.25 * x + 2.0\n# EVOLVE-BLOCK-END\n"
)
LEASE_S = 10
KILLS = 3
PATIENCE_S = 900


class Server:
    def __init__(self, home: str, store: str, token: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        flags = ["--store", store, "--port", str(self.port), "--lease-seconds", str(LEASE_S)]
        self._command = [sys.executable, "-m", "cladist", "serve", *flags]
        self._environment = os.environ | {"CLADIST_HOME": home, "CLADIST_ADMIN_TOKEN": token}
        self.start()

    def start(self) -> None:
        self._process = subprocess.Popen(
            self._command, env=self._environment, stdout=subprocess.PIPE
        )
        if not self._process.stdout.readline():
            sys.exit("The server did not start.")

    def kill(self) -> None:
        self._process.kill()
        self._process.communicate()


class Client:
    """Keeps one connection, and repeats a request until some server has answered it."""

    def __init__(self, ports: list[int], token: str, deadline: float) -> None:
        self.times_s: dict[str, list[float]] = defaultdict(list)
        self.sent_at = 0.0
        self.repeated = False
        self._ports = ports
        self._headers = {"Authorization": f"Bearer {token}"}
        self._deadline = deadline
        self._connection = self._connect()

    def _connect(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", random.choice(self._ports), timeout=120)

    def call(self, verb: str, path: str, body: dict | None = None) -> dict:
        self.repeated = False
        while time.monotonic() < self._deadline:
            self.sent_at = time.monotonic()
            try:
                self._connection.request(verb, f"/v1alpha/{path}", json.dumps(body), self._headers)
                response = self._connection.getresponse()
                answer = json.loads(response.read() or "{}")
                if response.status != 503:
                    self.times_s[path.partition(":")[2]].append(time.monotonic() - self.sent_at)
                    return answer
            except (OSError, HTTPException):
                self._connection.close()
                self._connection = self._connect()
            self.repeated = True
            time.sleep(random.uniform(0.1, 0.5))
        raise TimeoutError("The run did not end in time.")


class Tally:
    """What the clients were told, to compare with what the store holds in the end."""

    def __init__(self) -> None:
        self.leases: list[tuple[str, float, float]] = []
        """The program, when it was asked for, and when it came."""
        self.accepted: list[tuple[str, float]] = []
        self.unanswered: list[tuple[str, float]] = []
        """Submissions whose first answer was lost with the server."""


def scored(score: float) -> dict:
    return {"scores": {"scores": [{"metric": "q", "score": score}]}}


def begin(client: Client, session: str, programs: int) -> str:
    config = {"runSettings": {"maxPrograms": programs, "concurrency": 4}}
    name = client.call("POST", f"{session}/alphaEvolveExperiments", {"config": config})["name"]
    seed = {"content": {"files": [{"path": "main.py", "content": SEED}]}, "evaluation": scored(0)}
    client.call("POST", f"{name}/alphaEvolvePrograms", seed)
    client.call("POST", f"{name}:start")
    return name


def work(client: Client, name: str, tally: Tally) -> None:
    while True:
        leased = client.call("POST", f"{name}:acquirePrograms").get("programs", [])
        for program in leased:
            tally.leases.append((program["name"], client.sent_at, time.monotonic()))
            submit(client, name, program, tally)
        if not leased:
            if client.call("GET", name)["state"] != "RUNNING":
                return
            time.sleep(random.uniform(0.25, 0.75))


def submit(client: Client, name: str, program: dict, tally: Tally) -> None:
    score = random.random()
    one = {
        "program": program["name"],
        "lockToken": program["lockToken"],
        "evaluation": scored(score),
    }
    answer = client.call(
        "POST", f"{name}:submitProgramsEvaluations", {"evaluationSubmissions": [one]}
    )
    if answer == {}:
        tally.accepted.append((program["name"], score))
    elif answer["error"]["status"] != "FAILED_PRECONDITION":
        raise RuntimeError(answer)
    elif client.repeated:
        tally.unanswered.append((program["name"], score))


def audit(client: Client, names: list[str], programs: int, tally: Tally) -> dict[str, int]:
    """Count each kind of breach."""
    stored, wrong_counts = set(), 0
    for name in names:
        experiment = client.call("GET", name)
        listed = client.call("GET", f"{name}/alphaEvolvePrograms")["alphaEvolvePrograms"]
        stats = experiment["stats"]
        counts = {stats["candidatesCount"], stats["evaluatedCandidatesCount"], len(listed)}
        wrong_counts += experiment["state"] != "COMPLETED" or counts != {programs}
        stored |= {
            (each["name"], each["evaluation"]["scores"]["scores"][0]["score"])
            for each in listed
            if "parentPrograms" in each
        }
    leases = sorted(tally.leases, key=lambda lease: (lease[0], lease[2]))
    completions = Counter(name for name, _ in tally.accepted)
    return {
        "experiments with a wrong count": wrong_counts,
        "accepted evaluations lost": len(set(tally.accepted) - stored),
        "stored evaluations never accepted": len(stored - {*tally.accepted, *tally.unanswered}),
        "programs completed twice": sum(count > 1 for count in completions.values()),
        "programs leased twice at once": sum(
            first[0] == second[0] and second[2] < first[1] + LEASE_S
            for first, second in pairwise(leases)
        ),
    }


def report(clients: list[Client], wall_s: float, tally: Tally) -> None:
    requests = sum(len(times) for client in clients for times in client.times_s.values())
    evaluations = len(tally.accepted) + len(tally.unanswered)
    print(
        f"{requests} requests in {wall_s:.1f} s with the restarts: {requests / wall_s:.0f} a second"
    )
    print(f"{evaluations / wall_s:.0f} evaluations a second; {len(tally.unanswered)} answers lost")
    for kind in ("acquirePrograms", "submitProgramsEvaluations"):
        times = [each for client in clients for each in client.times_s[kind]]
        cuts = statistics.quantiles(times, n=100)
        print(f"{kind}:", ", ".join(f"p{p} {cuts[p - 1] * 1000:.0f} ms" for p in (50, 95, 99)))
    print(f"{usable_cores()} cores, load average {os.getloadavg()[0]:.1f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--store", help="by default, a new SQLite file")
    for flag, default in (("servers", 1), ("experiments", 30), ("clients", 100), ("programs", 50)):
        parser.add_argument(f"--{flag}", type=int, default=default)
    options = parser.parse_args()
    token, tally, deadline = secrets.token_hex(), Tally(), time.monotonic() + PATIENCE_S
    session = f"projects/{token[:8]}/locations/global/collections/c/engines/e/sessions/load"

    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        servers = []
        for _ in range(options.servers):
            servers.append(Server(home, options.store or f"{home}/load.db", token))
            stack.callback(servers[-1].kill)
        ports = [server.port for server in servers]
        auditor, *clients = (Client(ports, token, deadline) for _ in range(options.clients + 1))
        names = [begin(auditor, session, options.programs) for _ in range(options.experiments)]

        started, total = time.monotonic(), len(names) * (options.programs - 1)
        with ThreadPoolExecutor(len(clients)) as pool:
            working = [
                pool.submit(work, client, names[index % len(names)], tally)
                for index, client in enumerate(clients)
            ]
            for kill in range(1, KILLS + 1):
                while len(tally.accepted) < total * kill / (KILLS + 1):
                    if all(each.done() for each in working):
                        break
                    time.sleep(0.01)
                servers[kill % len(servers)].kill()
                servers[kill % len(servers)].start()
            for each in working:
                each.result()
        report(clients, time.monotonic() - started, tally)
        breaches = audit(auditor, names, options.programs, tally)
        auditor.call("DELETE", session)
    print(f"{sum(os.times()[2:4]):.0f} CPU seconds in the servers, their starts included")
    for what, count in breaches.items():
        print(f"{what}: {count}")
    return int(any(breaches.values()))


if __name__ == "__main__":
    sys.exit(main())
