"""Give every built-in problem a short run with no model, and print a table."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cladist.problems import catalog, records

AE = Path(sys.executable).with_name("ae")
SERIAL = ["--seed", "1", "--workers", "1", "--concurrency", "1"]
PROGRAMS = 150
FEWER_PROGRAMS = {  # where one evaluation takes a tenth of a second or more
    "attention-kernel": 5,
    "bin-packing": 50,
    "cluster-scheduling": 40,
    "matmul": 50,
    "matmul-tiling": 10,
    "verilog-circuit": 10,
}
HEADER = ["Problem", "Objective", "Initial", "Keyless", "Programs", "Verdict", "Best known"]


def cells(name: str) -> list[str]:
    entry = catalog.entry(name)
    if entry.missing:
        return [f"`{name}`", f"`{entry.objective}`", "", "", "", "not run: a tool is missing", ""]
    programs = str(FEWER_PROGRAMS.get(name, PROGRAMS))
    command = [AE, "run", name, *SERIAL, "--max-programs", programs, "--json"]
    if name not in FEWER_PROGRAMS:
        command += ["--timeout", "5"]  # a mutant that never ends would take most of the time
    with tempfile.TemporaryDirectory() as home:  # with no settings, and so no models
        environment = {**os.environ, "CLADIST_HOME": home, "CLADIST_STORE": ""}
        summary = json.loads(subprocess.check_output(command, env=environment))
    record = records.best_known(name, entry.params)
    sign = "-" if record and record.minimised else ""
    return [
        f"`{name}`",
        f"`{entry.objective}`",
        f"{summary['initial_score']:.5g}",
        f"{summary['best_score']:.5g}",
        str(summary["programs"]),
        summary["verdict"].replace("_", " "),
        f"{sign}{record}" if record else "",
    ]


def main() -> None:
    with ThreadPoolExecutor(3) as pool:
        rows = list(pool.map(cells, catalog.names()))
    table = "".join(f"| {' | '.join(row)} |\n" for row in [HEADER, ["---"] * len(HEADER), *rows])
    print(table)


if __name__ == "__main__":
    main()
