"""Print a sweep's table, and copy each object that matches or beats its record to records/.

python benchmarks/keep_records.py EXP
"""

import json
import sys
from pathlib import Path

from cladist.core.constructions import DOCUMENT, label_of
from cladist.core.home import store_location
from cladist.problems.records import best_known
from cladist.problems.verifiers.files import verify_document
from cladist.report.catalog import Catalog
from cladist.store.store import Store

KEPT = Path(__file__).parents[1] / "records"


def keep(text: str) -> None:
    document = json.loads(text)
    name, params = document["problem"], document["parameters"]
    record, value = best_known(name, params), verify_document(document).value
    if record is None or value is None or record.lead(value) < 0:
        return
    path = KEPT / name / f"{label_of(dict(sorted(params.items()))) or 'best'}.json"
    before = verify_document(json.loads(path.read_bytes())).value if path.exists() else None
    if before is None or (value < before if record.minimised else value > before):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")


def main(experiment: str) -> None:
    with Store(store_location()) as store:
        rows = Catalog(store).constructions(experiment)
    print("| Size | Best score | Table | |\n| --- | --- | --- | --- |")
    for row in rows:
        score = "none" if row["best_score"] is None else f"{row['best_score']:.10g}"
        cells = label_of(row["params"]), score, row["record"] or "", row["against"] or ""
        print(f"| {' | '.join(map(str, cells))} |")
        if DOCUMENT in row["files"]:
            keep(row["files"][DOCUMENT])


if __name__ == "__main__":
    main(*sys.argv[1:])
