"""Files from an experiment. None of them is ever sent as a page."""

from io import BytesIO
from pathlib import PurePosixPath
from urllib.parse import quote
from zipfile import ZIP_DEFLATED, ZipFile

from starlette.responses import Response

from cladist.core.errors import NotFound
from cladist.dashboard.digest import Digest
from cladist.dashboard.views import entry
from cladist.dashboard.visit import Visit
from cladist.report.answer import PICTURE
from cladist.report.catalog import Catalog
from cladist.report.document import html_report

# In an <img> a picture can do nothing anyway. This holds for one that is opened by itself.
_PICTURE_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def patch(visit: Visit) -> Response:
    experiment = visit.subject.experiment
    text = Catalog(visit.store).patch(experiment.id)
    return _attachment(f"{experiment.nickname}.patch", text.encode(errors="replace"))


def report(visit: Visit, digest: Digest) -> Response:
    subject = visit.subject
    text = html_report(subject.records, tallies=digest)
    return _attachment(f"{subject.experiment.nickname}.html", text.encode())


def program(visit: Visit) -> Response:
    """Send a program's only file, or a zip of its files."""
    subject, found = visit.subject, entry(visit)
    saved = subject.task.as_saved(found.files)
    files = {path: text.encode(errors="replace") for path, text in saved.items()}
    if not files:
        raise NotFound(f"Attempt {found.number} gave no program.")
    if len(files) == 1:
        return _attachment(*files.popitem())
    packed = BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return _attachment(f"{subject.experiment.nickname}-{found.number}.zip", packed.getvalue())


def artifact(visit: Visit) -> Response:
    name, number = visit.text("name"), entry(visit).number
    data = visit.subject.records.history.artifacts(number).get(name)
    if data is None:
        raise NotFound(f"Program {number} has no artifact {name}.")
    if name == PICTURE:
        return Response(data, 200, {"content-security-policy": _PICTURE_POLICY}, "image/svg+xml")
    return _attachment(name, data)


def _attachment(path: str, data: bytes) -> Response:
    name = quote(PurePosixPath(path).name, errors="replace")
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(data, 200, headers, "application/octet-stream")
