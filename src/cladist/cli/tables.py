"""The table that a sweep ends with."""

from pathlib import Path
from typing import TYPE_CHECKING

from cladist.cli import output
from cladist.core.constructions import DOCUMENT, label_of
from cladist.runner.catalogs import size_folder
from cladist.wire.resources import Json

if TYPE_CHECKING:
    from cladist.runner.catalogs import AnyCatalog


def with_table(catalog: "AnyCatalog", experiment: Json, folder: Path | None) -> Json:
    """Return a run's summary, to which a sweep adds its results."""
    summary: Json = experiment["summary"]
    if not experiment.get("sizes"):
        return summary
    results = []
    for row in catalog.constructions(experiment["id"]):
        path = folder / size_folder(row["params"]) / DOCUMENT if folder and row["files"] else None
        results.append({**row, "construction": path and str(path)})
        del results[-1]["files"]
    return {**summary, "results": results}


def table_text(results: list[Json]) -> str:
    def figure(value: float | None) -> str:
        return "" if value is None else f"{value:.12g}"

    rows = [
        (
            label_of(row["params"]),
            figure(row["best_score"]) or "none",
            figure(row["record"]),
            row["against"] or "",
        )
        for row in results
    ]
    return output.table(("SIZE", "BEST SCORE", "RECORD", ""), rows)
