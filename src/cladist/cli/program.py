"""``ae program``."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from cladist.cli import output
from cladist.cli.describe import insights_text, program_text, programs_text, transcript_text
from cladist.cli.options import ExperimentName, ProgramName
from cladist.cli.sources import open_catalog
from cladist.compat.flags import ON_A_SERVER, ListFlags, Parent, program_reference
from cladist.core.errors import InputError
from cladist.report.folder import write_program

app = App(name="program", help="Look at programs, or evaluate one.")
app.command("cladist.cli.evaluate:evaluate", name="evaluate", help="Score a program.")
for _name, _help in {"acquire": "Lease candidates.", "submit": "Send a score."}.items():
    app.command(f"cladist.cli.leases:{_name}", name=_name, help=_help, group=ON_A_SERVER)


@app.command(name="list")
def list_programs(
    experiment: ExperimentName,
    /,
    *,
    state: Annotated[str | None, Parameter(help="Such as COMPLETED or EVALUATING.")] = None,
    order_by: Annotated[
        str, Parameter(alias="--order_by", help='Such as "score desc".', show_default=False)
    ] = "",
    unused: ListFlags | None = None,
) -> None:
    """List an experiment's programs, tuning trials included."""
    with open_catalog() as catalog:
        found = catalog.programs(experiment, state, order_by)
    output.result(found, lambda: programs_text(found))


@app.command
def show(
    program: ProgramName,
    /,
    *,
    code: Annotated[bool, Parameter(help="Show the code alone.")] = False,
    insights: Annotated[bool, Parameter(help="Show the insights alone.")] = False,
    prompt: Annotated[bool, Parameter(help="Show the prompts and replies behind it.")] = False,
    output_file: Annotated[Path | None, Parameter(help="Also write its main file here.")] = None,
    experiment: Parent = None,
) -> None:
    """Show a program with its scores, its insights and its code."""
    program = program_reference(program, experiment)
    with open_catalog() as catalog:
        found = catalog.program(program)
        if transcript := found["origin"] == "agent" and catalog.transcript(program):
            found["transcript"] = transcript
        elif prompt:
            found["calls"] = catalog.calls(program)
        if output_file:
            _write_main_file(output_file, catalog.files(program)[0])
    everything = not (code or insights or prompt)
    parts = [program_text(found)] if everything else []
    if insights or everything:
        parts.append(
            insights_text(found.get("evaluation", {}).get("insights", {}).get("insights", []))
        )
    if code or everything:
        files = found["content"].get("files", [])
        titled = everything or len(files) > 1
        parts += [f"--- {each['path']}\n" * titled + each["content"].rstrip("\n") for each in files]
    for call in found.get("calls", []):
        parts.append(f"--- prompt ({call['purpose']}, {call['model']})\n{call['prompt']}")
        parts.append(f"--- reply\n{call['reply']}")
    if transcript and (prompt or everything):
        parts += [f"--- prompt\n{transcript['prompt']}"] * prompt + [transcript_text(transcript)]
    elif prompt and not found["calls"]:
        parts.append("No model was called for this program.")
    output.result(found, "\n\n".join(filter(None, parts)))


def _write_main_file(path: Path, files: dict[str, str]) -> None:
    if not files:
        raise InputError("This attempt gave no program, so there is no file to write.")
    name, text = next(iter(files.items()))
    path.write_bytes(text.encode(errors="replace"))
    output.note(f"Wrote {name} to {path}." + " For every file: ae program save" * (len(files) > 1))


@app.command
def diff(program: ProgramName, /, *, experiment: Parent = None) -> None:
    """Show the change from a program's parent to it."""
    with open_catalog() as catalog:
        output.exact("diff", catalog.diff(program_reference(program, experiment)))


@app.command
def save(program: ProgramName, folder: Path, /) -> None:
    """Write a program's files and artifacts into a new folder."""
    with open_catalog() as catalog:
        files, artifacts = catalog.files(program)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new one.")
    write_program(folder, files, artifacts)
    output.result({"output": str(folder)}, f"Wrote {folder}")


@app.command
def add(experiment: ExperimentName, path: Path, /) -> None:
    """Add a program of your own, as a file or a folder, even while the experiment runs."""
    from cladist.runner.starts import add_program

    with open_catalog() as catalog:
        found = add_program(catalog, experiment, path)
    output.result(found, f"{found['nickname']} is queued for evaluation.")
