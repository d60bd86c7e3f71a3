"""``ae program acquire`` and ``submit``: a worker's steps, one at a time."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from cladist.cli import output
from cladist.cli.options import ExperimentName
from cladist.cli.sources import connect
from cladist.client.bodies import files_of, number_of, program_body, submission_body
from cladist.client.catalog import RemoteCatalog
from cladist.client.connection import ServerConnection
from cladist.client.profiles import write_secret
from cladist.compat.flags import Score, program_reference
from cladist.compat.formats.google_script import program_files
from cladist.core.errors import InputError
from cladist.core.home import home
from cladist.report.folder import write_program
from cladist.wire.resources import Json, score_list


def acquire(
    experiment: ExperimentName,
    /,
    *,
    count: Annotated[int, Parameter(help="At most.", validator=validators.Number(gt=0))] = 1,
    program_dir: Annotated[Path | None, Parameter(help="Write the programs here.")] = None,
) -> None:
    """Lease a server's candidates, to score them yourself. It does not wait for any."""
    if program_dir:
        program_dir.mkdir(parents=True, exist_ok=True)  # before anything is leased
    with connect() as server:
        found = RemoteCatalog(server).experiment(experiment)
        wanted = {"desiredProgramsCount": count}
        leased = server.api("POST", f"{found['name']}:acquirePrograms", wanted).get("programs", [])
    for program in leased:
        program["nickname"] = f"{found['nickname']}-{number_of(program)}"
        write_secret(_token_path(server, program), program["lockToken"])
        if program_dir:
            write_program(program_dir, _laid_out(program), {})
    rows = [(each["nickname"], each["content"].get("description", "")) for each in leased]
    empty = f"No candidate is ready. {found['nickname']} is {found['state']}."
    output.result({"programs": leased}, lambda: output.table(("PROGRAM", "CHANGE"), rows, empty))


def submit(
    experiment: ExperimentName,
    /,
    *,
    score: Score,
    program: Annotated[str | None, Parameter(help="A program that you have acquired.")] = None,
    lock_token: Annotated[str | None, Parameter(help="Default: the one from acquire.")] = None,
    program_dir: Annotated[Path | None, Parameter(help="A new program of your own.")] = None,
) -> None:
    """Give a server the score of an acquired program, or a new program with its score."""
    with connect() as server:
        catalog = RemoteCatalog(server)
        found = catalog.experiment(experiment)
        evaluation = scored(found, score)
        if program:
            leased = catalog.program(program_reference(program, experiment))
            path = _token_path(server, leased)
            body = submission_body(leased["name"], lock_token or _kept_token(path), evaluation)
            server.api("POST", f"{found['name']}:submitProgramsEvaluations", body)
            path.unlink(missing_ok=True)
            output.result({}, f"Submitted the score of {leased['nickname']}.")
        elif program_dir and not lock_token:
            body = program_body(script_program(program_dir), evaluation)
            name = server.api("POST", f"{found['name']}/alphaEvolvePrograms", body)["name"]
            added = catalog.program(name)
            output.result(added, f"Added {added['nickname']}.")
        else:
            raise InputError("Name an acquired --program, or give a new one with --program-dir.")


def scored(experiment: Json, score: float) -> Json:
    objective = experiment["summary"]["objective"] or "score"
    return {"scores": {"scores": score_list({objective: score})}}


def script_program(folder: Path) -> dict[str, str]:
    folder = folder.resolve()
    if not folder.is_dir() or not (files := program_files(folder, folder / "evaluator.py")):
        raise InputError(f"{folder} is not a folder with an initial_program.py.")
    return files


def _laid_out(program: Json) -> dict[str, str]:
    """Name a lone file after its program, and give several files a folder of that name."""
    name, files = program["nickname"], files_of(program)
    laid = {
        f"{name}/{path}" if len(files) > 1 else name + Path(path).suffix: text
        for path, text in files.items()
    }
    return laid | {f"{name}.lock": program["lockToken"]}


def _token_path(server: ServerConnection, program: Json) -> Path:
    return home() / "leases" / sha256(f"{server.url} {program['name']}".encode()).hexdigest()


def _kept_token(path: Path) -> str:
    with suppress(FileNotFoundError):
        return path.read_text(encoding="utf-8")
    raise InputError("This machine holds no lease on that program. Add its --lock-token.")
