"""From a task to its proposers."""

from cladist.core import entry_points
from cladist.core.attempts import AGENT
from cladist.core.constructions import POLISH, RERUN
from cladist.core.protocols import Proposer
from cladist.core.task import Task
from cladist.propose.agent import AgentProposer
from cladist.propose.model_edit import EditProposer
from cladist.propose.mutate import MutationProposer
from cladist.propose.outside import CheckedProposer
from cladist.propose.planning import Planner
from cladist.propose.rerun import RerunProposer
from cladist.propose.tune import TuningProposer


def build_proposers(task: Task, given: Proposer | None = None) -> dict[str, Proposer]:
    """Return the proposers by the name that plans use. A plug-in takes the place of ``edit``."""
    proposers: dict[str, Proposer] = {
        "tune": TuningProposer(),
        "mutate": MutationProposer(),
        "crossover": MutationProposer(),
        **dict.fromkeys((RERUN, POLISH), RerunProposer()),
    }
    if task.settings.models:
        edit = EditProposer(task)
        proposers |= {"edit": edit, "plan": Planner(edit.prompts)}
        proposers[AGENT] = AgentProposer(task, edit)
    if name := task.settings.search.proposer:
        own = entry_points.load("proposer", name)(task.settings) if given is None else given
        proposers["edit"] = CheckedProposer(task, own, name)
    return proposers
