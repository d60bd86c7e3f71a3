"""The entry point. A command's module is imported only when that command runs."""

import errno
import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError, UnusedCliTokensError

from cladist.cli import output
from cladist.cli.context import context
from cladist.cli.terminal import open_closed_streams, patient_stderr
from cladist.core.errors import CladistError

_ALLOCATIONS_PER_COLLECTION = 20_000  # by default, imports set off hundreds that find nothing
_WINDOWS = (
    "Cladist runs on Linux and macOS. On Windows, run `wsl --install`, and install Cladist "
    "inside WSL 2: https://learn.microsoft.com/windows/wsl/install"
)
_TAKE_COMMANDS = ("--test", "--benchmark", "--build", "--holdout")

_COMMANDS = {
    "run": ("run:run", "Evolve a task, a built-in problem or a repository."),
    "sweep": ("sweep:sweep", "Evolve one solver over a range of sizes."),
    "profile": ("profile:profile", "Show where a repository's benchmark spends its time."),
    "check": ("check:check", "Try a task and its models before a run."),
    "compare": ("compare:compare", "Compare settings and baselines over several seeds."),
    "init": ("init:init", "Write a new task from a template."),
    "problems": ("problems:app", "List, copy and verify the built-in problems."),
    "experiment": ("experiment:app", "List, resume, steer, stop and delete experiments."),
    "program": ("program:app", "Look at programs, or evaluate one."),
    "results": ("results:app", "Get the best programs, the history and the patch."),
    "dashboard": ("dashboard:dashboard", "See the experiments in a browser."),
    "serve": ("serve:serve", "Serve the AlphaEvolve API to a team's workers."),
    "token": ("token:app", "Create, list and revoke a server's tokens."),
    "worker": ("worker:worker", "Evaluate a server's candidates on this machine."),
    "mcp": ("mcp:mcp", "Serve Cladist's tools to your own coding agent."),
    "skills": ("mcp:skills", "Install the skill that teaches a coding agent to use Cladist."),
    "config": ("config:app", "Save the server to work with."),
    "completion": ("google:completion", "Complete commands and flags in a shell."),
}
_NESTED = {
    word: f"{group} {word}"
    for group, words in {
        "experiment": ("resume", "stop", "list", "describe", "hint", "delete"),
        "results": ("best", "history", "patch", "apply", "report", "plot", "export"),
    }.items()
    for word in words
}


def _version() -> str:
    from importlib.metadata import version

    return version("cladist")


app = App(
    name="ae",
    help="Evolve programs with language models, and verify the gain. Try: ae run circle-packing",
    help_format="plaintext",
    version=_version,
    default_parameter=Parameter(negative=(), show_default=lambda value: value or None),
    exit_on_error=False,
    print_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_int_as_exit_code_else_zero",
)
for _place, (_name, (_path, _help)) in enumerate(_COMMANDS.items()):
    app.command(f"cladist.cli.{_path}", name=_name, help=_help, sort_key=_place)
for _name in ("engine", "version"):  # for those who come from Google's ae
    app.command(f"cladist.cli.google:{_name}", name=_name, show=False)


@app.meta.default
def _with_global_flags(
    *tokens: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    json: Annotated[bool, Parameter(help="Print one JSON value, and nothing else.")] = False,
    store: Annotated[str | None, Parameter(help="A SQLite file or a postgresql:// URL.")] = None,
    server: Annotated[str | None, Parameter(help="A server's URL, or none.")] = None,
    project: Annotated[str | None, Parameter(help="The project, on a server.")] = None,
    location: Annotated[str | None, Parameter(show=False)] = None,
    verbose: Annotated[bool, Parameter(show=False)] = False,
    compact: Annotated[bool, Parameter(show=False)] = False,  # Google's; our tables always are
) -> int:
    context.json, context.store, context.verbose = json, store, verbose
    context.server, context.project, context.location = server, project, location
    code: int | None = app(tokens)
    return code or 0


def _about_quotes(error: CycloptsError, arguments: Sequence[str]) -> str:
    """Spot a command whose words the shell has split, as in ``--test pytest -q``."""
    if isinstance(error, UnknownOptionError | UnusedCliTokensError):
        for flag, value, after in zip(arguments, arguments[1:], arguments[2:], strict=False):
            if flag in _TAKE_COMMANDS and " " not in value and not after.startswith("--"):
                return f'\nPut a command of several words in quotes: {flag} "{value} {after}"'
    return ""


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    context.json = "--json" in arguments
    if sys.platform == "win32":
        return output.fail(_WINDOWS, 2)
    try:
        code: int = app.meta(arguments) or 0
        sys.stdout.flush()
    except CycloptsError as error:
        command = " ".join(["ae", *(error.command_chain or ())])
        error.verbose = False
        if not error.command_chain and (meant := _NESTED.get((error.unused_tokens or [""])[0])):
            return output.fail(f"There is no such command. Did you mean: ae {meant}", 2)
        return output.fail(f"{error}{_about_quotes(error, arguments)}\nSee: {command} --help", 2)
    except CladistError as error:
        return output.fail(str(error), error.exit_code, error.status)
    except KeyboardInterrupt:
        return output.fail("Interrupted.", output.INTERRUPTED)
    except BrokenPipeError:  # the reader has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        if error.errno == errno.EIO and not sys.stdout.isatty():  # its terminal has gone
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return output.fail(str(error), 1)
    return code


def _hang_up(*_: object) -> None:
    """Act as on SIGTERM, but once: a closing terminal and its shell each send this."""
    signal.signal(signal.SIGHUP, lambda *_: None)
    signal.raise_signal(signal.SIGTERM)


def main() -> None:
    if sys.platform == "win32":
        sys.exit(run(sys.argv[1:]))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as nohup has it
        signal.signal(signal.SIGHUP, _hang_up)
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    open_closed_streams()
    with patient_stderr():
        code = run(sys.argv[1:])
    gc.freeze()  # or the exit would search every object for cycles
    sys.exit(code)
