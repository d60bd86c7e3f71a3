"""From a task to its proposers."""

from cladist.core.attempts import AGENT
from cladist.core.protocols import Proposer
from cladist.core.task import Task
from cladist.propose.agent import AgentProposer
from cladist.propose.model_edit import EditProposer
from cladist.propose.mutate import MutationProposer
from cladist.propose.planning import Planner
from cladist.propose.tune import TuningProposer


def build_proposers(task: Task) -> dict[str, Proposer]:
    """Return the proposers by the name that plans use."""
    proposers: dict[str, Proposer] = {
        "tune": TuningProposer(),
        "mutate": MutationProposer(),
        "crossover": MutationProposer(),
    }
    if task.settings.models:
        edit = EditProposer(task)
        proposers |= {"edit": edit, "plan": Planner(edit.prompts)}
        proposers[AGENT] = AgentProposer(task, edit)
    return proposers
