"""``ae results``."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators

from cladist.cli import output
from cladist.cli.describe import programs_text
from cladist.cli.options import ExperimentName
from cladist.cli.sources import open_catalog
from cladist.core.errors import InputError
from cladist.report.apply import apply_change
from cladist.report.branch import Commit, make_branch, messages
from cladist.report.words import dollars

app = App(name="results", help="Get the best programs, the history and the patch.")
app.command("cladist.cli.reports:report", name="report", help="Write an HTML or Markdown report.")
app.command("cladist.cli.reports:plot", name="plot", help="Draw the best score so far.")
app.command("cladist.cli.reports:export", name="export", help="Write CSV or JSON Lines.")


@app.command
def best(
    experiment: ExperimentName,
    /,
    *,
    top: Annotated[int, Parameter(help="How many.", validator=validators.Number(gt=0))] = 5,
) -> None:
    """List the best correct programs, starting with the one to use."""
    with open_catalog() as catalog:
        found = catalog.best(experiment, top)
    output.result(found, lambda: programs_text(found))


@app.command
def history(experiment: ExperimentName, /) -> None:
    """List the evaluated programs, oldest first."""
    with open_catalog() as catalog:
        found = catalog.programs(experiment, "COMPLETED")
    output.result(found, lambda: programs_text(found))


@app.command
def failed(experiment: ExperimentName, /) -> None:
    """List the programs that failed a gate."""
    with open_catalog() as catalog:
        found = catalog.failed(experiment)
    output.result(found, lambda: programs_text(found))


@app.command
def rejected(experiment: ExperimentName, /) -> None:
    """List the refused replies and the duplicates, with their cost."""
    with open_catalog() as catalog:
        found = catalog.rejected(experiment)
    rows = [(it["nickname"], it["reason"], dollars(it["cost_usd"]), it["error"]) for it in found]
    output.result(found, lambda: output.table(("ATTEMPT", "REASON", "COST", "WHY"), rows))


@app.command
def patch(experiment: ExperimentName, /) -> None:
    """Print the change from the initial program to the best, for git apply."""
    with open_catalog() as catalog:
        text = catalog.patch(experiment)
        summary = catalog.experiment(experiment)["summary"]
    if not text:
        so_far = "" if summary["state"] == "COMPLETED" else "so far, "
        output.note(f"The patch is empty: {so_far}no program proved better than the initial one.")
    elif summary["verdict"] == "unconfirmed":
        output.note("The gain is unconfirmed: this program has not been measured again.")
    output.exact("patch", text)


@app.command
def apply(
    experiment: ExperimentName,
    /,
    *,
    task: Annotated[Path | None, Parameter(help="The task's folder, if it is elsewhere.")] = None,
    branch: Annotated[
        str | None, Parameter(help="Make this Git branch instead, with a commit for each gain.")
    ] = None,
) -> None:
    """Make that change in your files, and merge it with your later edits."""
    with open_catalog() as catalog:
        found = catalog.experiment(experiment)
        summary, initial = found["summary"], f"{found['id']}-0"
        if summary["best_program"] in (None, initial):
            raise InputError(
                "There is nothing to apply: no program proved better than the initial one."
            )
        folder = task or catalog.layout(experiment)["folder"]
        if folder is None:
            raise InputError(
                f"{experiment} was not started on this machine. Say where its files are: "
                f"ae results apply {experiment} --task FOLDER"
            )
        best, root = summary["best_program"], Path(folder).resolve()
        before = catalog.originals(best)
        steps = [(f"{found['id']}-{at}", text) for at, text in messages(summary)] if branch else []
        commits, files = [], before
        for program, message in steps or [(best, f"Apply the result of {found['nickname']}")]:
            commits.append(Commit(message, files, files := before | catalog.files(program)[0]))
    if branch:
        made = make_branch(root, branch, commits)
        lines = [
            f"{sha[:8]} {it.message.splitlines()[0]}" for sha, it in zip(made, commits, strict=True)
        ]
        text = "\n".join([f"Made the branch {branch}:", *lines])
        output.result({"branch": branch, "commits": made}, text)
        return
    paths = list(map(str, apply_change(root, before, files, found["nickname"])))
    if summary["verdict"] == "unconfirmed":
        output.note(f"The gain is unconfirmed. To confirm it: ae experiment resume {experiment}")
    lines = [f"Changed {path}" for path in paths] or ["The change has already been made."]
    output.result({"changed": paths}, "\n".join(lines))
