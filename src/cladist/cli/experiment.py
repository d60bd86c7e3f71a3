"""``ae experiment``."""

from typing import Annotated

from cyclopts import App, Parameter

from cladist.cli import output
from cladist.cli.describe import experiments_text, summary_text
from cladist.cli.options import ExperimentName
from cladist.cli.sources import open_catalog
from cladist.compat.flags import ON_A_SERVER, ListFlags
from cladist.core.errors import InputError

app = App(name="experiment", help="List, resume, steer, stop and delete experiments.")
app.command("cladist.cli.run:resume", name="resume", help="Continue an experiment.")
for _path, _help in {
    "remote:create": "Create an experiment, with no program yet.",
    "remote:start": "Give it its initial program, and start it.",
    "worker:run": "Evaluate with a script, by default with --workers 1 --timeout 60.",
}.items():
    app.command(f"cladist.cli.{_path}", name=_path.partition(":")[2], help=_help, group=ON_A_SERVER)


@app.command(name="list")
def list_experiments(*, unused: ListFlags | None = None) -> None:
    """List the experiments, newest first."""
    with open_catalog() as catalog:
        found = catalog.experiments()
    output.result(found, lambda: experiments_text(found))


@app.command
def describe(experiment: ExperimentName, /) -> None:
    """Show an experiment's state and summary."""
    with open_catalog() as catalog:
        found = catalog.experiment(experiment)
    hints = [f"  Hint: {hint}" for hint in found["hints"]]
    output.result(found, "\n".join([summary_text(found["summary"]), *hints]))


@app.command
def hint(experiment: ExperimentName, text: str, /) -> None:
    """Add a hint to every later prompt, even while the experiment runs."""
    with open_catalog() as catalog:
        found = catalog.hint(experiment, text)
    output.result(found, f"Later prompts of {found['nickname']} will carry the hint.")


@app.command
def hints(
    experiment: ExperimentName,
    /,
    *,
    withdraw: Annotated[int | None, Parameter(help="Take back the hint with this number.")] = None,
) -> None:
    """List the hints that later prompts carry, or withdraw one."""
    with open_catalog() as catalog:
        found = catalog.experiment(experiment)["hints"]
        if withdraw is not None:
            if not 1 <= withdraw <= len(found):
                raise InputError(f"There is no hint {withdraw}: ae experiment hints {experiment}")
            found = catalog.withdraw_hint(experiment, found[withdraw - 1])["hints"]
    output.result(found, lambda: output.table(("NUMBER", "HINT"), enumerate(found, 1), "No hints."))


@app.command
def stop(experiment: ExperimentName, /) -> None:
    """Pause a running experiment. Its work in flight is finished and kept."""
    with open_catalog() as catalog:
        found = catalog.stop(experiment)
    name = found["nickname"]
    output.result(found, f"{name} is PAUSED. Continue with: ae experiment resume {name}")


@app.command
def delete(
    experiment: ExperimentName, /, *, force: Annotated[bool, Parameter(help="Do not ask.")] = False
) -> int:
    """Delete an experiment, with its programs, its replies and the results that it wrote."""
    with open_catalog() as catalog:
        name = catalog.experiment(experiment)["nickname"]
        if not force and not output.agreed(f"Delete {name} for good?"):
            return 1
        found = catalog.delete(experiment)
    output.result(found, f"Deleted {name}.")
    return 0
