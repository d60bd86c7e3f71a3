"""``ae problems``."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from cladist.cli import output
from cladist.core.errors import InputError
from cladist.problems import catalog, records

app = App(name="problems", help="List, copy and verify the built-in problems.")
Name = Annotated[str, Parameter(help="A built-in problem's name.")]


@app.command(name="list")
def list_problems() -> None:
    """List the built-in problems, with the best known score at their default size."""
    entries = [catalog.entry(name) for name in catalog.names()]
    rows = []
    for entry in entries:
        record = records.best_known(entry.name, entry.params)
        rows.append((entry.name, entry.objective, record.score if record else "", entry.title))
    lines = [output.table(("NAME", "OBJECTIVE", "BEST KNOWN", "PROBLEM"), rows), ""]
    lines += [f"{entry.name}: {message}" for entry in entries for message in entry.missing]
    lines.append("Read one with `ae problems show NAME`, and run it with `ae run NAME`.")
    output.result([_as_json(entry) for entry in entries], "\n".join(lines))


@app.command
def show(name: Name, /) -> None:
    """Show a problem's statement, settings and records."""
    entry = _entry(name)
    statement = catalog.read(name, "problem.md").strip()
    parts = [
        statement,
        "## Settings (change a parameter with --param NAME=VALUE)",
        catalog.read(name, "cladist.toml").strip(),
    ]
    if known := records.records(name):
        parts += ["## Best known", "\n".join(map(_record_line, known))]
    output.result(
        {**_as_json(entry), "statement": statement}, "\n\n".join([*parts, *entry.missing])
    )


@app.command
def copy(
    name: Name,
    folder: Annotated[Path | None, Parameter(help="A new folder (default: ./NAME).")] = None,
    /,
) -> None:
    """Copy a problem to a folder of your own, to edit."""
    entry = _entry(name)
    folder = (folder or Path(name)).expanduser()
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder.")
        catalog.copy(name, folder)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another.") from None
    done = f"Copied {name}. Run it with: ae run {shlex.quote(str(folder))}"
    output.result({"folder": str(folder.resolve())}, "\n".join([done, *entry.missing]))


@app.command
def verify(file: Annotated[Path, Parameter(help="A .json or .json.gz file.")], /) -> int:
    """Check a construction exactly, and print its value. Exit with 1 if it is invalid."""
    from cladist.problems.verifiers import files  # NumPy is slow to import

    try:
        document = files.read_document(file)
    except files.Unreadable as error:
        raise InputError(str(error)) from None
    verdict = files.verify_document(document)
    if verdict.value is None:
        output.result(asdict(verdict), f"Invalid. {verdict.reason}")
        return 1
    name, params = document["problem"], document.get("parameters", {})
    lines = [f"Valid {name}, with the value {verdict.value!r}."]
    if record := records.best_known(name, params):
        lines.append(record.beside(verdict.value))
    output.result(asdict(verdict), "\n".join(lines))
    return 0


@app.command
def export(
    experiment: Annotated[str, Parameter(help="An experiment's nickname, id or full name.")],
    folder: Annotated[Path, Parameter(help="A new folder.")],
    /,
) -> None:
    """Write an experiment's best constructions, a verifier that runs alone, and their origin."""
    from cladist.cli.sources import open_catalog
    from cladist.runner.bundle import write_bundle

    folder = folder.expanduser()
    with open_catalog() as experiments:
        names = write_bundle(experiments, experiment, folder)
    check = f"python3 {shlex.quote(str(folder / 'verify.py'))}"
    output.result(
        {"folder": str(folder.resolve()), "constructions": names},
        f"Wrote {', '.join(names)} to {folder}, with a verifier and the provenance.\n"
        f"Anyone can check it with: {check}",
    )


def _entry(name: str) -> catalog.BuiltInProblem:
    try:
        return catalog.entry(name)
    except LookupError as error:
        raise InputError(str(error)) from None


def _as_json(entry: catalog.BuiltInProblem) -> dict[str, Any]:
    known = [
        asdict(record) | {"value": float(record.value)} for record in records.records(entry.name)
    ]
    return {**asdict(entry), "records": known}


def _record_line(record: records.Record) -> str:
    size = ", ".join(f"{name}={value}" for name, value in record.params.items())
    return f"{size}: {record}" if size else str(record)
