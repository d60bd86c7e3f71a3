"""``ae results report``, ``plot`` and ``export``."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, Any, Literal, cast

from cyclopts import Parameter

from cladist.cli import output
from cladist.cli.context import context
from cladist.cli.options import ExperimentName
from cladist.cli.sources import open_catalog
from cladist.core.errors import InputError
from cladist.report.curve import Against
from cladist.report.export import write_csv, write_json_lines

File = Annotated[Path | None, Parameter(name=("--output", "-o"))]


def report(
    experiment: ExperimentName,
    notes: Path | None = None,
    /,
    *,
    file: File = None,
    markdown: bool = False,
) -> None:
    """Write one self-contained HTML file, or Markdown for a pull request.

    Args:
        notes: A text file of your own to include.
        file: Where to write (default: NICKNAME.html or NICKNAME.md).
        markdown: Write Markdown. So does a name that ends in .md.
    """
    try:
        text = notes.read_text(encoding="utf-8-sig") if notes else ""
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the notes in {notes} as UTF-8: {error}.") from None
    # In Google's command, --markdown NOTES puts those notes into the HTML.
    if markdown and notes and not file:
        output.note("With notes, --markdown writes HTML. For Markdown, add -o FILE.md")
    markdown = (markdown and notes is None) or _suffix(file) in ("md", "markdown")
    with open_catalog() as catalog:
        file = file or _named_after(catalog.experiment(experiment), "md" if markdown else "html")
        document = catalog.report(experiment, text, markdown=markdown)
    with _writing(file, "wb") as stream:
        stream.write(document.encode())


def plot(
    experiment: ExperimentName,
    /,
    *others: str,
    file: File = None,
    title: str | None = None,
    against: Against | None = None,
) -> None:
    """Draw the best score so far, of one experiment or of several.

    Args:
        others: More experiments for the same chart.
        file: A .svg, .png, .pdf or .jpg (default: NICKNAME.svg).
        title: The chart's title (default: the nicknames).
        against: The horizontal axis (default: calls, or programs without a model).
    """
    with open_catalog() as catalog:
        file = file or _named_after(catalog.experiment(experiment), "svg")
        image = catalog.plot([experiment, *others], _suffix(file), against, title)
    with _writing(file, "wb") as stream:
        stream.write(image)


def export(
    experiment: ExperimentName,
    /,
    *,
    file: File = None,
    format: Literal["csv", "jsonl"] | None = None,
) -> None:
    """Write every attempt as CSV, or as JSON Lines with its code and insights.

    Args:
        file: Where to write (default: the standard output).
        format: The default is jsonl for a name that ends in .jsonl, and otherwise csv.
    """
    as_json = format == "jsonl" or (not format and _suffix(file) in ("jsonl", "ndjson", "json"))
    write = write_json_lines if as_json else write_csv
    with open_catalog() as catalog:
        found = catalog.records(experiment, code=as_json or (context.json and not file))
        if file:
            with _writing(file, "w", encoding="utf-8", newline="") as stream:
                write(found, stream)
        elif context.json:
            output.result(list(found), "")
        else:
            cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")  # as in a file
            write(found, sys.stdout)


def _named_after(experiment: dict[str, Any], suffix: str) -> Path:
    """Return a file in this folder, whatever nickname a server gives."""
    return Path(Path(f"{experiment['nickname']}.{suffix}").name)


def _suffix(file: Path | None) -> str:
    return file.suffix[1:].lower() if file else ""


@contextmanager
def _writing(file: Path, mode: str, **options: Any) -> Iterator[IO[Any]]:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        stream = file.open(mode, **options)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Choose another -o.") from None
    with stream:
        yield stream
    output.result({"output": str(file)}, f"Wrote {file}")
