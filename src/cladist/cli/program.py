"""``ae program``."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from cladist.cli import output
from cladist.cli.describe import insights_text, program_text, programs_text
from cladist.cli.options import ExperimentName, ProgramName
from cladist.cli.sources import open_catalog, open_store
from cladist.core.errors import InputError
from cladist.report.folder import write_program

app = App(name="program", help="Look at programs, or evaluate one.")
app.command("cladist.cli.check:evaluate", name="evaluate", help="Score a task's initial program.")


@app.command(name="list")
def list_programs(
    experiment: ExperimentName,
    /,
    *,
    state: Annotated[str | None, Parameter(help="Such as COMPLETED or EVALUATING.")] = None,
    order_by: Annotated[
        str, Parameter(alias="--order_by", help='Such as "score desc".', show_default=False)
    ] = "",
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
) -> None:
    """Show a program with its scores, its insights and its code."""
    with open_catalog() as catalog:
        found = catalog.program(program)
        if prompt:
            found["calls"] = catalog.calls(program)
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
    if prompt and not found["calls"]:
        parts.append("No model was called for this program.")
    output.result(found, "\n\n".join(filter(None, parts)))


@app.command
def diff(program: ProgramName, /) -> None:
    """Show the change from a program's parent to it."""
    with open_catalog() as catalog:
        output.exact("diff", catalog.diff(program))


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
    from cladist.api.starts import add_program

    with open_store() as store, open_catalog() as catalog:
        ledger = store.find(experiment)
        found = catalog.program(f"{ledger.id}-{add_program(ledger, path)}")
    output.result(found, f"{found['nickname']} is queued for evaluation.")
