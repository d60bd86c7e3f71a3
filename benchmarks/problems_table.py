"""Give every built-in problem a short run with no model, and rewrite the table in the docs."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from cladist.problems import catalog, records

PAGE = Path(__file__).parents[1] / "docs" / "problems.md"
AE = Path(sys.executable).with_name("ae")
FLAGS = ["--seed", "1", "--workers", "1", "--max-duration", "8s"]
HEADER = ["Problem", "Objective", "Initial", "Keyless", "Programs", "Verdict", "Best known"]


def cells(name: str, home: str) -> list[str]:
    entry = catalog.entry(name)
    if entry.missing:
        return [f"`{name}`", f"`{entry.objective}`", "", "", "", "not run: a tool is missing", ""]
    command = [AE, "run", name, *FLAGS, "--json"]
    # An empty home has no settings, and so no models.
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
    with tempfile.TemporaryDirectory() as home:
        rows = [cells(name, home) for name in catalog.names()]
    table = "".join(f"| {' | '.join(row)} |\n" for row in [HEADER, ["---"] * len(HEADER), *rows])
    old_table = re.compile(r"^\| Problem \| Objective \|.*\n(?:\|.*\n)*", re.MULTILINE)
    PAGE.write_text(old_table.sub(lambda _: table, PAGE.read_text("utf-8")), "utf-8")
    print(table)


if __name__ == "__main__":
    main()
