"""What is done alike with the experiments of a store and with those of a server."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from cladist.core.constructions import Size, label_of
from cladist.report.folder import ARTIFACTS, contents_of
from cladist.report.results_folder import ResultsFolder

if TYPE_CHECKING:  # a command needs the database's library or the HTTP client, and seldom both
    from cladist.client.catalog import RemoteCatalog
    from cladist.report.catalog import Catalog

    AnyCatalog = Catalog | RemoteCatalog


def save_best(catalog: "AnyCatalog", reference: str) -> Path | None:
    """Write the best program and its artifacts to the results folder, and return that."""
    found = catalog.experiment(reference)
    best = found["summary"]["best_program"]
    contents = contents_of(*catalog.files(best)) if best else {}
    for row in catalog.constructions(reference) if found.get("sizes") else ():
        folder = size_folder(row["params"])
        contents |= {f"{folder}/{name}": text.encode() for name, text in row["files"].items()}
    return ResultsFolder(found["id"], found["nickname"]).write(contents) if contents else None


def size_folder(size: Size) -> str:
    """Return where a sweep's results folder has one size's object."""
    return f"{ARTIFACTS}/" + re.sub(r"[^\w=,-]", "_", label_of(size))
