"""What is done alike with the experiments of a store and with those of a server."""

from pathlib import Path
from typing import TYPE_CHECKING

from cladist.report.folder import contents_of
from cladist.report.results_folder import ResultsFolder

if TYPE_CHECKING:  # a command needs the database's library or the HTTP client, and seldom both
    from cladist.client.catalog import RemoteCatalog
    from cladist.report.catalog import Catalog

    AnyCatalog = Catalog | RemoteCatalog


def save_best(catalog: "AnyCatalog", reference: str) -> Path | None:
    """Write the best program and its artifacts to the results folder, and return that."""
    found = catalog.experiment(reference)
    if (best := found["summary"]["best_program"]) is None:
        return None
    return ResultsFolder(found["id"], found["nickname"]).write(contents_of(*catalog.files(best)))
