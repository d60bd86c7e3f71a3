"""Files from an experiment. None of them is ever sent as a page."""

from collections.abc import Iterator
from io import BytesIO, StringIO
from pathlib import PurePosixPath
from urllib.parse import quote
from zipfile import ZIP_DEFLATED, ZipFile

from starlette.responses import Response, StreamingResponse

from cladist.core.constructions import DOCUMENT, PICTURE
from cladist.core.errors import NotFound
from cladist.core.experiment import Entry
from cladist.dashboard.digest import Digest
from cladist.dashboard.views import entry
from cladist.dashboard.visit import Subject, Visit
from cladist.report.catalog import Catalog
from cladist.report.constructions import table_of
from cladist.report.document import html_report, markdown_report
from cladist.report.export import export_rows, json_lines, write_csv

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


def markdown(visit: Visit) -> Response:
    subject = visit.subject
    return _attachment(
        f"{subject.experiment.nickname}.md", markdown_report(subject.records).encode()
    )


def csv(visit: Visit) -> Response:
    """Starlette runs a streamed body on a thread of its own, so no page waits for an export."""

    def body() -> Iterator[bytes]:
        text = StringIO(newline="")
        write_csv(export_rows(visit.subject.records, code=False), text)
        yield text.getvalue().encode(errors="replace")

    return StreamingResponse(body(), headers=_headers(f"{visit.subject.experiment.nickname}.csv"))


def jsonl(visit: Visit) -> Response:
    lines = json_lines(export_rows(visit.subject.records))
    return StreamingResponse(lines, headers=_headers(f"{visit.subject.experiment.nickname}.jsonl"))


def best(visit: Visit) -> Response:
    return _program(visit.subject, _best(visit.subject), "best")


def construction(visit: Visit) -> Response:
    """Send the best construction, or the one of a sweep that has this number."""
    subject, number = visit.subject, visit.whole_number("number")
    records, parts = subject.records, [subject.experiment.nickname]
    if number is None:
        files = records.history.artifacts(_best(subject).number)
    else:
        files = records.constructions.files(number)
        rows = (it for it in table_of(records) if it.standing and it.standing.number == number)
        parts += [row.label for row in rows]
    if DOCUMENT not in files:
        raise NotFound("There is no such construction. A better one may have replaced it.")
    return _attachment("-".join(filter(None, [*parts, DOCUMENT])), files[DOCUMENT])


def program(visit: Visit) -> Response:
    found = entry(visit)
    return _program(visit.subject, found, str(found.number))


def _best(subject: Subject) -> Entry:
    if found := subject.records.history.best(subject.experiment):
        return found
    raise NotFound(f"No program of {subject.experiment.nickname} is correct.")


def _program(subject: Subject, found: Entry, which: str) -> Response:
    """Send a program's only file, or a zip of its files, under a name that says which it is."""
    saved, stem = subject.task.as_saved(found.files), f"{subject.experiment.nickname}-{which}"
    files = {path: text.encode(errors="replace") for path, text in saved.items()}
    if not files:
        raise NotFound(f"Attempt {found.number} gave no program.")
    if len(files) == 1:
        path, data = files.popitem()
        return _attachment(stem + PurePosixPath(path).suffix, data)
    packed = BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return _attachment(f"{stem}.zip", packed.getvalue())


def artifact(visit: Visit) -> Response:
    name, number = visit.text("name"), entry(visit).number
    data = visit.subject.records.history.artifacts(number).get(name)
    if data is None:
        raise NotFound(f"Program {number} has no artifact {name}.")
    if name == PICTURE:
        return Response(data, 200, {"content-security-policy": _PICTURE_POLICY}, "image/svg+xml")
    return _attachment(name, data)


def _attachment(path: str, data: bytes) -> Response:
    return Response(data, 200, _headers(path))


def _headers(path: str) -> dict[str, str]:
    name = quote(PurePosixPath(path).name, errors="replace")
    return {
        "content-disposition": f"attachment; filename*=UTF-8''{name}",
        "content-type": "application/octet-stream",
    }
