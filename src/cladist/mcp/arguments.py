"""The tools of ``ae mcp``. Each is a class of its arguments, whose docstring the agent reads."""

import inspect
import re
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from cladist.core.models import Tool


def _text(description: str) -> Any:
    return Field(default="", description=description)


class ToolArguments(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @classmethod
    def tool(cls) -> Tool:
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__.removesuffix("Tool")).lower()
        schema = cls.model_json_schema()
        properties = {
            key: {word: it for word, it in each.items() if word not in ("title", "default")}
            for key, each in schema["properties"].items()
        }
        parameters = {"type": "object", "properties": properties, "required": schema["required"]}
        return Tool(name, " ".join((inspect.getdoc(cls) or "").split()), parameters)


class OnTask(ToolArguments):
    task: str = Field(description="A task's folder, a repository, or a built-in problem's name.")
    benchmark: str = _text("For a repository: the shell command that is to get faster.")
    test: str = _text("For a repository: the shell command that must still pass.")
    build: str = _text("For a repository: the shell command that builds it.")
    holdout: str = _text("For a repository: a benchmark on other inputs, for the verdict alone.")
    evolve: list[str] = Field([], description="Only these may change: PATH or PATH:FUNCTION.")
    objective: str = _text("The metric to maximise, if the evaluator gives several.")
    python: str = _text("The interpreter that has the task's packages.")
    timeout: float = Field(0, ge=0, description="Seconds for one evaluation.")
    params: dict[str, Any] = Field({}, description="The task's parameters, such as its size.")

    def options(self) -> dict[str, Any]:
        """Return those that were given, under the names that ``evolve`` takes."""
        return self.model_dump(exclude={"task"}, exclude_defaults=True)


class OnExperiment(ToolArguments):
    experiment: Annotated[str, Field(description="The experiment's name.")]


class CheckTaskTool(OnTask):
    """Try a task before working on it: its initial score, its noise, and whether its gates catch
    wrong programs. Nothing is stored or spent."""


class OpenExperimentTool(OnTask):
    """Open an experiment to which you submit programs yourself. It costs nothing. An existing name
    continues. A repository is copied now, so open it before you edit anything."""

    name: str = _text("A name for the experiment: lower-case letters, digits and hyphens.")
    max_programs: int = Field(0, ge=0, description="A limit on the evaluated programs.")


class AskTool(OnExperiment):
    """Get the program to build on: its files, its score, and a prompt that has the problem, the
    rules and the evaluator's feedback."""

    parent: str = _text("A program's id. By default the search chooses.")


class SubmitTool(OnExperiment):
    """Have a program scored in the sandbox, and stored. Give files, reply or folder. It changes
    the program of the last `ask`, or else the one that the search chooses."""

    files: dict[str, str] = Field({}, description="The whole new text of each changed file.")
    description: str = _text("One line on what it changes.")
    reply: str = _text("SEARCH/REPLACE edits, in the form that the prompt shows.")
    folder: str = _text("A folder in which you have edited the program's files.")
    parent: str = _text("The id of the program that this one changes.")


class HistoryTool(OnExperiment):
    """List an experiment's programs and rejected attempts, oldest first."""

    last: int = Field(50, ge=1, description="How many of the latest to list.")


class FinishTool(OnExperiment):
    """End an open experiment. The best programs are measured again, on held-out inputs if there
    are any. Gives the summary, whose verdict is `improved` only if the gain held."""


class StartRunTool(OnTask):
    """Start a search in the background, which goes on after this conversation. With a model it
    spends the user's money, so ask them for the model and for max_cost or max_calls."""

    name: str = _text("A name for the experiment.")
    model: list[str] | str = Field([], description="provider:name. With none, nothing is spent.")
    base_url: str = _text("The address of a compatible server, for openai: models.")
    max_cost: float = Field(0, ge=0, description="A limit in dollars.")
    max_calls: int = Field(0, ge=0, description="A limit on the model's replies.")
    max_programs: int = Field(0, ge=0, description="A limit on the evaluated programs.")
    max_duration: float = Field(0, ge=0, description="A limit in seconds.")


class StatusTool(OnExperiment):
    """Give an experiment's summary: its state, its best score, its spend and its verdict."""

    wait: bool = Field(False, description="Wait a while for a running one to end.")


class StopRunTool(OnExperiment):
    """Pause a search that runs in the background. Nothing is lost."""


class PatchTool(OnExperiment):
    """Give the diff from the initial program to the best one, for `git apply`, and the verdict."""
