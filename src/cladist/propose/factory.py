"""From a task to its proposers."""

from cladist.core.protocols import Proposer
from cladist.core.task import Task
from cladist.propose.model_edit import ModelEdit
from cladist.propose.mutate import Mutate
from cladist.propose.planning import Planner
from cladist.propose.tune import Tune


def build_proposers(task: Task) -> dict[str, Proposer]:
    """Return the proposers by the name that plans use."""
    proposers: dict[str, Proposer] = {"tune": Tune(), "mutate": Mutate(), "crossover": Mutate()}
    if task.settings.models:
        edit = ModelEdit(task)
        proposers |= {"edit": edit, "plan": Planner(edit.prompts)}
    return proposers
